#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/state.h"

#define BPFFS "/sys/fs/bpf"

enum { F_PATH_FD = 1 << 14 }; /* older headers lack BPF_F_PATH_FD */

/* What follows @folder in @path, or NULL if it is not in there. Slashes may repeat. */
static const char *after_folder(const char *path, const char *folder)
{
	for (; *folder; folder++) {
		if (*path++ != *folder)
			return NULL;
		while (*folder == '/' && *path == '/')
			path++;
	}
	return !*path || *path == '/' ? path : NULL;
}

bool path_is_served(const char *path)
{
	return after_folder(path, BPFFS) || path_is_trace_pipe(path);
}

int server_mount(struct server *server, const char *found)
{
	char *real = realpath(found, NULL);

	if (real && list_add(&server->pins.mounts, real))
		return 0;
	free(real);
	return -errno;
}

static int make_folder(struct server *server)
{
	struct pins *pins = &server->pins;
	char path[PATH_BYTES];

	snprintf(path, sizeof(path), "%s/kelp-pins-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	if (!mkdtemp(path) || server_mount(server, path))
		return server_say(server, -errno, "cannot make a folder for pins, %s: %m", path);
	pins->folder = pins->mounts.at[pins->mounts.count - 1];
	return 0;
}

int server_find_path(struct server *server, const struct caller *caller, int folder,
		     const char *path, char found[PATH_BYTES])
{
	const char *rest = after_folder(path, BPFFS);
	const int pipe = path_is_trace_pipe(path) ? trace_pipe_open(&server->trace_pipe) : 0;
	const int err = rest && !server->pins.folder ? make_folder(server) : MIN(pipe, 0);
	int length;

	if (err || !*path)
		return err ?: -ENOENT;
	if (rest)
		length = snprintf(found, PATH_BYTES, "%s%s", server->pins.folder, rest);
	else if (path_is_trace_pipe(path))
		length = snprintf(found, PATH_BYTES, "/proc/self/fd/%d", pipe);
	else if (*path == '/')
		length = snprintf(found, PATH_BYTES, "%s", path);
	else if (folder == AT_FDCWD)
		length = snprintf(found, PATH_BYTES, "/proc/%d/cwd/%s", caller->pid, path);
	else
		length =
			snprintf(found, PATH_BYTES, "/proc/%d/fd/%d/%s", caller->pid, folder, path);
	return length < PATH_BYTES ? 0 : -ENAMETOOLONG;
}

bool server_is_bpffs(const struct server *server, const char *found)
{
	char real[PATH_BYTES];

	if (!server->pins.mounts.count || !realpath(found, real))
		return false;
	list_for_each(mount, &server->pins.mounts)
		if (after_folder(real, mount))
			return true;
	return false;
}

static int find_asked_path(const struct bpf_call *call, char found[PATH_BYTES])
{
	const int folder = (int)call->words[offsetof(union bpf_attr, file_flags) / sizeof(u32) + 1];
	const bool has_folder = call->attr.file_flags & F_PATH_FD;
	char path[PATH_BYTES];

	if (folder && !has_folder)
		return -EINVAL;
	return caller_read_text(call->caller, call->attr.pathname, path, sizeof(path)) ?:
		       server_find_path(call->server, call->caller, has_folder ? folder : AT_FDCWD,
					path, found);
}

/* Linux keeps names with a dot for itself. */
static int check_place(const struct server *server, const char *found)
{
	char folder[PATH_BYTES];

	snprintf(folder, sizeof(folder), "%s", found);
	if (!access(found, F_OK))
		return -EEXIST;
	if (access(dirname(folder), F_OK))
		return -errno;
	return server_is_bpffs(server, folder) && !strchr(strrchr(found, '/'), '.') ? 0 : -EPERM;
}

static int create(struct pins *pins, const char *found, struct asset *asset)
{
	struct pin *pin = calloc(1, sizeof(*pin));
	struct stat status;

	if (!pin || !list_add(&pins->all, pin)) {
		free(pin);
		return -ENOMEM;
	}
	pin->fd = open(found, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
	if (pin->fd < 0 || fstat(pin->fd, &status))
		return -errno;
	asset->was_pinned = true;
	pin->face = (struct face){ status.st_dev, status.st_ino, asset };
	return 0;
}

long pin_add(struct bpf_call *call)
{
	const struct face *face = face_of(call->server, call->caller->pid, (int)call->attr.bpf_fd);
	char found[PATH_BYTES];
	int err;

	if (call->attr.file_flags & ~F_PATH_FD || !face ||
	    (face->asset->kind != ASSET_MAP && face->asset->kind != ASSET_PROGRAM))
		return -EINVAL;
	err = find_asked_path(call, found) ?: check_place(call->server, found);
	return err ?: create(&call->server->pins, found, face->asset);
}

long pin_get(struct bpf_call *call)
{
	const u32 flags = call->attr.file_flags;
	const enum access access = access_of_flags(flags);
	char found[PATH_BYTES];
	struct stat status;
	int err;

	if (call->attr.bpf_fd || flags & ~(F_PATH_FD | BPF_F_RDONLY | BPF_F_WRONLY) || !access)
		return -EINVAL;
	err = find_asked_path(call, found);
	if (err || stat(found, &status))
		return err ?: -errno;
	list_for_each(pin, &call->server->pins.all) {
		struct asset *asset = pin->face.asset;

		if (asset && pin->face.inode == status.st_ino && pin->face.device == status.st_dev)
			return asset_give(call->caller, asset,
					  asset->kind == ASSET_MAP ? access : MAY_DO_ALL,
					  ANY_NUMBER);
	}
	return -EACCES;
}

static bool has_name(const struct pin *pin)
{
	struct stat status;

	return !fstat(pin->fd, &status) && status.st_nlink;
}

bool pins_hold(const struct pins *pins, const struct asset *asset)
{
	if (!asset->was_pinned)
		return false;
	list_for_each(pin, &pins->all)
		if (pin->face.asset == asset && has_name(pin))
			return true;
	return false;
}

void pins_forget_removed(struct pins *pins)
{
	u32 kept = 0;

	list_for_each(pin, &pins->all) {
		if (has_name(pin)) {
			pins->all.at[kept++] = pin;
			continue;
		}
		if (pin->fd >= 0)
			close(pin->fd);
		free(pin);
	}
	pins->all.count = kept;
}

/* It may have been renamed, and another file may have its first name. */
static void remove_file(const struct pin *pin)
{
	char link[32], path[PATH_BYTES];
	struct stat status;

	snprintf(link, sizeof(link), "/proc/self/fd/%d", pin->fd);
	if (realpath(link, path) && !lstat(path, &status) && status.st_ino == pin->face.inode &&
	    !status.st_size)
		unlink(path);
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
			struct FTW *place UNUSED)
{
	remove(path);
	return 0;
}

void pins_release(struct pins *pins)
{
	enum { OPEN_FOLDERS = 8 };

	pins_forget_removed(pins);
	list_for_each(pin, &pins->all) {
		remove_file(pin);
		close(pin->fd);
		free(pin);
	}
	if (pins->folder)
		nftw(pins->folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
	list_for_each(mount, &pins->mounts)
		free(mount);
	free((void *)pins->all.at);
	free((void *)pins->mounts.at);
	*pins = (struct pins){ 0 };
}
