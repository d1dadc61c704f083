#include "cli/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/privileges.h"
#include "cli/report.h"

enum { MAX_LINKS = 40, PIPE_SIZE = 1 << 20 };

/* A file that exists, or else its folder and the name that it will have there. */
struct identity {
	struct stat stat;
	char new_name[NAME_MAX + 1];
};

struct inode {
	dev_t device;
	ino_t number;
	const char *role;
};

static void *inputs; /* a tree of the inodes that are read */

void files_follow_links(const char *name, char path[FOLLOWED_PATH_SIZE])
{
	char target[PATH_MAX];
	ssize_t len;

	snprintf(path, PATH_MAX, "%s", name);
	for (int i = 0; i < MAX_LINKS && (len = readlink(path, target, sizeof(target) - 1)) > 0;
	     i++)
		snprintf(path + (*target == '/' ? 0 : folder_length(path)), PATH_MAX, "%.*s",
			 (int)len, target);
}

static bool identify_new(const char *name, struct identity *identity)
{
	char path[FOLLOWED_PATH_SIZE];
	int folder;

	files_follow_links(name, path);
	folder = folder_length(path);
	snprintf(identity->new_name, sizeof(identity->new_name), "%.*s", NAME_MAX, path + folder);
	memcpy(path + folder, ".", sizeof("."));
	return !stat(path, &identity->stat) && !access(path, W_OK);
}

static bool identify(const struct file_use *use, struct identity *identity)
{
	identity->new_name[0] = '\0';
	if (is_standard(use->path))
		return !fstat(use->is_output ? STDOUT_FILENO : STDIN_FILENO, &identity->stat);
	if (stat(use->path, &identity->stat))
		return errno == ENOENT && use->is_output && *use->path &&
		       identify_new(use->path, identity);
	errno = EISDIR;
	return !S_ISDIR(identity->stat.st_mode) && !access(use->path, use->is_output ? W_OK : R_OK);
}

static bool collide(const struct file_use *a, const struct file_use *b)
{
	struct identity first, second;

	if (!(a->is_output || b->is_output) || !identify(a, &first) || !identify(b, &second))
		return false;
	if (first.stat.st_dev != second.stat.st_dev || first.stat.st_ino != second.stat.st_ino)
		return false;
	if (S_ISDIR(first.stat.st_mode))
		return !strcmp(first.new_name, second.new_name);
	/* Terminals and /dev/null may be shared, and a socket has two directions. */
	return !S_ISCHR(first.stat.st_mode) &&
	       (!S_ISSOCK(first.stat.st_mode) || a->is_output == b->is_output);
}

static int report_shared(const struct file_use *use, const char *other_kind, const char *other_role)
{
	return report_usage("%s is also an %s (%s); give %s another file",
			    is_standard(use->path) ? "standard output" : use->path, other_kind,
			    other_role, use->role);
}

static int check_pair(const struct file_use *earlier, const struct file_use *later)
{
	if (earlier->is_output == later->is_output && is_standard(earlier->path) &&
	    is_standard(later->path))
		return report_usage("%s and %s cannot both use standard %s", earlier->role,
				    later->role, earlier->is_output ? "output" : "input");
	if (!collide(earlier, later))
		return STATUS_DONE;
	return report_shared(later, earlier->is_output ? "output" : "input", earlier->role);
}

static int by_inode(const void *left, const void *right)
{
	const struct inode *a = left, *b = right;

	return ORDER(a->device, b->device) ?: ORDER(a->number, b->number);
}

void files_note_input(const struct stat *file, const char *role)
{
	struct inode *inode = must_resize(NULL, 1, sizeof(*inode));
	struct inode *const *found;

	*inode = (struct inode){ file->st_dev, file->st_ino, role };
	found = (struct inode *const *)tsearch(inode, &inputs, by_inode);
	if (!found)
		exit(report_usage("out of memory"));
	if (*found != inode)
		free(inode);
}

const char *files_input_role(const struct stat *file)
{
	struct inode *const *found = (struct inode *const *)tfind(
		&(struct inode){ file->st_dev, .number = file->st_ino }, &inputs, by_inode);

	return found && !S_ISCHR(file->st_mode) && !S_ISSOCK(file->st_mode) ? (*found)->role : NULL;
}

int files_check_new_output(const char *path)
{
	struct stat file;

	if (!stat(path, &file) && files_input_role(&file))
		return report_usage("%s is also an input, so it is not written", path);
	return STATUS_DONE;
}

int files_check(const struct file_use *uses, size_t count)
{
	struct identity identity;

	for (size_t i = 0; i < count; i++) {
		if (!uses[i].path)
			continue;
		if (!identify(&uses[i], &identity))
			return report_errno(uses[i].path);
		if (!uses[i].is_output)
			files_note_input(&identity.stat, uses[i].role);
		else if (!identity.new_name[0] && files_input_role(&identity.stat))
			return report_shared(&uses[i], "input", files_input_role(&identity.stat));
		for (size_t j = 0; j < i; j++) {
			if (uses[j].path && check_pair(&uses[j], &uses[i]))
				return STATUS_BAD_INPUT;
		}
	}
	return STATUS_DONE;
}

static bool can_write_stdout(void)
{
	const int flags = fcntl(STDOUT_FILENO, F_GETFL);

	errno = EBADF;
	return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY;
}

/* Leaves a file as it is, and none where there was none. Opening a pipe or a device would show. */
static bool can_write(const char *name)
{
	char path[FOLLOWED_PATH_SIZE];
	struct stat file;
	int fd;

	if (is_standard(name))
		return can_write_stdout();
	if (!stat(name, &file)) {
		if (!S_ISREG(file.st_mode))
			return !access(name, W_OK);
		fd = open(name, O_WRONLY | O_CLOEXEC);
		return fd >= 0 && !close(fd);
	}
	files_follow_links(name, path);
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
	return fd >= 0 && !close(fd) && !unlink(path);
}

int files_report_unwritable(const char *path, const char *detail)
{
	const char *user = errno == EACCES ? privileges_user() : NULL;

	if (user)
		return report_usage(
			"%s: %s%s, to %s: after sudo, kelp writes as the user who ran it", path,
			detail, strerror(errno), user);
	return report_usage("%s: %s%s", is_standard(path) ? "standard output" : path, detail,
			    strerror(errno));
}

int files_try_outputs(const struct file_use *uses, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (uses[i].path && uses[i].is_output && !can_write(uses[i].path))
			return files_report_unwritable(uses[i].path, "");
	return STATUS_DONE;
}

bool files_take_stdout(const struct file_use *uses, size_t count)
{
	static const struct file_use standard = { .path = "-", .is_output = true };

	for (size_t i = 0; i < count; i++) {
		if (uses[i].path &&
		    (is_standard(uses[i].path) ? uses[i].is_output : collide(&uses[i], &standard)))
			return true;
	}
	return false;
}

void widen_pipe(int fd)
{
	fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
}
