#include "cli/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/report.h"
#include "cli/watch.h"

#define DRAFT_NAME ".kelp-XXXXXX"
#define ACCESS_LIST "system.posix_acl_access"

static mode_t mode_of_new_file(void)
{
	const mode_t mask = umask(0);

	umask(mask);
	return DEFFILEMODE & ~mask;
}

/* Says whether the draft is then like @model to every user. If not, it stays private. */
static bool imitate(int draft, const char *model)
{
	struct stat wanted, own;

	if (stat(model, &wanted))
		return !fchmod(draft, mode_of_new_file());
	if (fstat(draft, &own) || getxattr(model, ACCESS_LIST, NULL, 0) > 0 ||
	    fgetxattr(draft, ACCESS_LIST, NULL, 0) > 0)
		return false;
	if ((own.st_uid != wanted.st_uid || own.st_gid != wanted.st_gid) &&
	    fchown(draft, wanted.st_uid, wanted.st_gid))
		return false;
	return !fchmod(draft, wanted.st_mode & ALLPERMS);
}

static void forget_draft(struct replacement *replacement)
{
	watch_draft(NULL);
	replacement->draft[0] = '\0';
}

int replacement_open(struct replacement *replacement)
{
	struct text_file *file = &replacement->file;
	struct stat old;
	const bool exists = !stat(file->path, &old);
	const char *model = exists ? file->path : replacement->model ?: file->path;
	int fd;

	if (is_standard(file->path) || (exists && !S_ISREG(old.st_mode)))
		return text_file_open(file);
	if (watch_start())
		return STATUS_BAD_INPUT;
	files_follow_links(file->path, replacement->target);
	snprintf(replacement->draft, sizeof(replacement->draft), "%.*s" DRAFT_NAME,
		 folder_length(replacement->target), replacement->target);
	fd = mkostemp(replacement->draft, O_CLOEXEC);
	if (fd < 0) {
		forget_draft(replacement);
		return files_report_unwritable(file->path,
					       "cannot make its draft in that folder: ");
	}
	watch_draft(replacement->draft);
	replacement->is_copied = !imitate(fd, model) || (exists && old.st_nlink > 1);
	file->stream = fdopen(fd, "w");
	if (file->stream)
		return STATUS_DONE;
	close(fd);
	return report_errno(file->path);
}

/* The room is claimed first, so that a full disk leaves the old bytes. */
static bool copy_bytes(int from, int to)
{
	const off_t size = lseek(from, 0, SEEK_END);

	if (size > 0 && fallocate(to, FALLOC_FL_KEEP_SIZE, 0, size) && errno != EOPNOTSUPP)
		return false;
	for (off_t done = 0; done < size;)
		if (sendfile(to, from, &done, size - done) <= 0)
			return false;
	return !ftruncate(to, size);
}

static bool copy_draft(const struct replacement *replacement)
{
	const int from = open(replacement->draft, O_RDONLY | O_CLOEXEC);
	int to = open(replacement->target, O_WRONLY | O_CLOEXEC);
	bool is_copied;

	if (to < 0 && errno == ENOENT)
		to = open(replacement->target, O_WRONLY | O_CREAT | O_CLOEXEC,
			  replacement->model ? S_IRUSR | S_IWUSR : DEFFILEMODE);
	is_copied = from >= 0 && to >= 0 && copy_bytes(from, to);
	if (from >= 0)
		close(from);
	return to >= 0 && !close(to) && is_copied;
}

int replacement_close(struct replacement *replacement, int status)
{
	const char *path = replacement->file.path;

	status = text_file_close(&replacement->file, status);
	if (!replacement->draft[0])
		return status;
	/* A file that is mounted on its own, as in a container, cannot be renamed over either. */
	if (status || replacement->is_copied || rename(replacement->draft, replacement->target)) {
		if (!status && !copy_draft(replacement))
			status = report_errno(path);
		unlink(replacement->draft);
	}
	forget_draft(replacement);
	return status;
}

int replacement_try(const char *path)
{
	struct replacement trial = { .file.path = path };
	struct stat old;
	int status;

	if (is_standard(path) || stat(path, &old) || !S_ISREG(old.st_mode))
		return STATUS_DONE;
	status = replacement_open(&trial);
	replacement_close(&trial, STATUS_BAD_INPUT);
	return status;
}

bool partial_path(const char *path, char partial[PARTIAL_PATH_SIZE])
{
	struct stat old;

	snprintf(partial, PARTIAL_PATH_SIZE, "%s" PARTIAL_SUFFIX, path);
	return !is_standard(path) && !stat(path, &old) && S_ISREG(old.st_mode);
}

void report_partial(const char *path, const char *partial)
{
	report("%s is as it was; the state so far is in %s", path, partial);
}
