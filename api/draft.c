#include "api/draft.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

static int fail(const struct draft *draft, struct kelp_error *error)
{
	return error_errno(error, "cannot save to %s", draft->path);
}

/* Makes @path name something else in the same folder, unless that @name is absolute. */
static bool rename_within(char path[PATH_MAX], const char *name)
{
	const char *slash = strrchr(path, '/');
	const size_t kept = slash && *name != '/' ? (size_t)(slash + 1 - path) : 0;

	errno = ENAMETOOLONG;
	return (size_t)snprintf(path + kept, PATH_MAX - kept, "%s", name) < PATH_MAX - kept;
}

/* realpath() would not follow a link to a file that is still to be made. */
static bool choose_names(struct draft *draft)
{
	bool fits = rename_within(draft->target, draft->path);

	for (u32 i = 0; fits && i < MOST_LINKS; i++) {
		char link[PATH_MAX] = "";

		if (readlink(draft->target, link, sizeof(link) - 1) < 0)
			break;
		fits = rename_within(draft->target, link);
	}
	memcpy(draft->name, draft->target, sizeof(draft->name));
	return fits && rename_within(draft->name, ".kelp-XXXXXX");
}

/* Without the old file's group, its mode would let others in, so the draft stays private. */
static void imitate(int fd, const struct stat *old)
{
	if (!fchown(fd, old->st_uid, old->st_gid) || !fchown(fd, (uid_t)-1, old->st_gid))
		fchmod(fd, old->st_mode & ACCESSPERMS);
}

int draft_open(struct draft *draft, const char *path, struct kelp_error *error)
{
	struct stat old;
	const bool exists = !stat(path, &old);
	int fd, err;

	*draft = (struct draft){ .path = path };
	if (exists && !S_ISREG(old.st_mode))
		return error_input(error, "cannot save to %s: only a plain file can be replaced",
				   path);
	if ((!exists && errno != ENOENT) || !choose_names(draft))
		return fail(draft, error);
	fd = mkostemp(draft->name, O_CLOEXEC);
	if (fd < 0)
		return fail(draft, error);
	if (exists)
		imitate(fd, &old);
	draft->file = fdopen(fd, "w");
	if (draft->file)
		return 0;
	err = fail(draft, error);
	unlink(draft->name);
	close(fd);
	return err;
}

/* Makes the new name last. A folder that may be written and not read cannot be asked to. */
static void sync_folder(char path[PATH_MAX])
{
	const int fd = rename_within(path, ".") ? open(path, O_RDONLY | O_CLOEXEC) : -1;

	if (fd < 0)
		return;
	fsync(fd);
	close(fd);
}

int draft_close(struct draft *draft, struct kelp_error *error)
{
	FILE *file = draft->file;
	int err = 0;

	if (ferror(file) || fflush(file) || fsync(fileno(file)) ||
	    rename(draft->name, draft->target))
		err = fail(draft, error);
	fclose(file);
	if (err)
		unlink(draft->name);
	else
		sync_folder(draft->name);
	return err;
}
