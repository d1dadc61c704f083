#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "server/state.h"
#include "server/streams.h"

enum { FEW = 32 };

static const struct asset_class *const classes[ASSET_KINDS] = {
	[ASSET_TYPES] = &types_class,	  [ASSET_MAP] = &map_class,
	[ASSET_PROGRAM] = &program_class, [ASSET_PERF] = &perf_class,
	[ASSET_STATS] = &stats_class,
};

struct fd_path {
	char text[sizeof("/proc/-2147483648/fd/-2147483648")];
};

static struct fd_path path_of(pid_t pid, int fd)
{
	struct fd_path path;

	if (pid)
		snprintf(path.text, sizeof(path.text), "/proc/%d/fd/%d", pid, fd);
	else
		snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

static int by_file(const void *left, const void *right)
{
	const struct face *a = left, *b = right;

	return ORDER(a->inode, b->inode) ?: ORDER(a->device, b->device);
}

int face_add(struct server *server, struct face *face, struct asset *asset, int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return -errno;
	*face = (struct face){ status.st_dev, status.st_ino, asset };
	return tsearch(face, &server->assets.faces, by_file) ? 0 : -ENOMEM;
}

void face_remove(struct server *server, struct face *face)
{
	tdelete(face, &server->assets.faces, by_file);
}

const struct face *face_of(const struct server *server, pid_t pid, int fd)
{
	struct face *const *found;
	struct stat status;

	if (stat(path_of(pid, fd).text, &status)) {
		errno = errno == ENOENT ? EBADF : errno;
		return NULL;
	}
	found = (struct face *const *)tfind(&(struct face){ status.st_dev, status.st_ino, NULL },
					    &server->assets.faces, by_file);
	errno = EINVAL;
	return found && (*found)->asset->openings ? *found : NULL;
}

enum descriptor_guess descriptor_guess(pid_t pid, int fd)
{
	static const char file[] = "/memfd:anon_inode:", pipe[] = "pipe:";
	char link[sizeof(file)] = "";

	if (readlink(path_of(pid, fd).text, link, sizeof(link) - 1) > 0 && !strcmp(link, file))
		return GUESS_FILE;
	return strncmp(link, pipe, strlen(pipe)) ? GUESS_OTHER : GUESS_PIPE;
}

void *asset_of(const struct server *server, const struct caller *caller, int fd,
	       enum asset_kind kind)
{
	const struct face *face = face_of(server, caller->pid, fd);

	return face && face->asset->kind == kind ? face->asset : NULL;
}

/* The mode of a link in /proc is that of its descriptor. */
enum access access_of(const struct caller *caller, int fd, const struct asset *asset)
{
	struct stat status;

	if (!asset->has_limited_descriptors || lstat(path_of(caller->pid, fd).text, &status))
		return MAY_DO_ALL;
	return (status.st_mode & S_IRUSR ? MAY_READ : 0) |
	       (status.st_mode & S_IWUSR ? MAY_WRITE : 0);
}

enum access access_of_flags(u32 flags)
{
	return (flags & BPF_F_WRONLY ? 0 : MAY_READ) | (flags & BPF_F_RDONLY ? 0 : MAY_WRITE);
}

const char *asset_link(const struct asset *asset)
{
	return classes[asset->kind]->link;
}

static void destroy(struct server *server, struct asset *asset)
{
	if (classes[asset->kind]->release)
		classes[asset->kind]->release(server, asset);
	stream_destroy(server, asset->stream);
	face_remove(server, &asset->face);
	if (asset->fd >= 0)
		close(asset->fd);
	free(asset);
}

void *asset_create(struct server *server, enum asset_kind kind)
{
	struct assets *assets = &server->assets;
	struct asset *asset = calloc(1, classes[kind]->size);
	int err;

	if (!asset)
		return NULL;
	asset->kind = kind;
	asset->fd = memfd_create(classes[kind]->link, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	err = asset->fd < 0 ? -errno : face_add(server, &asset->face, asset, asset->fd);
	if (err || !list_add(&assets->of[kind], asset)) {
		destroy(server, asset);
		errno = -err ?: ENOMEM;
		return NULL;
	}
	asset->id = ++assets->last_id[kind];
	assets->made_since_sweep++;
	return asset;
}

/* A descriptor that cannot read cannot take a shared lock, so each opening has a byte to itself. */
int asset_give(const struct caller *caller, struct asset *asset, enum access access, int number)
{
	static const int modes[] = {
		[MAY_READ] = O_RDONLY, [MAY_WRITE] = O_WRONLY, [MAY_DO_ALL] = O_RDWR
	};
	const struct flock lock = { .l_type = access & MAY_READ ? F_RDLCK : F_WRLCK,
				    .l_start = (off_t)asset->openings++,
				    .l_len = 1 };
	const int fd = open(path_of(0, asset->fd).text, modes[access] | O_CLOEXEC);
	int result;

	if (fd < 0)
		return -errno;
	asset->has_limited_descriptors |= access != MAY_DO_ALL;
	result = fcntl(fd, F_OFD_SETLK, &lock) ? -errno : caller->give(caller, fd, number);
	close(fd);
	return result;
}

void *asset_from_id(const struct server *server, enum asset_kind kind, u32 id)
{
	const __auto_type list = &server->assets.of[kind];
	const u32 at = vec_partition(asset, list, (*asset)->id < id);

	return at < list->count ? list->at[at] : NULL;
}

bool asset_is_held(const struct server *server, const struct asset *asset)
{
	struct flock lock = { .l_type = F_WRLCK };

	return fcntl(asset->fd, F_OFD_GETLK, &lock) || lock.l_type != F_UNLCK ||
	       pins_hold(&server->pins, asset) || stream_is_polled(server, asset->stream);
}

void asset_mark(struct server *server, void *given)
{
	struct asset *asset = given;

	if (!asset || asset->is_marked)
		return;
	asset->is_marked = true;
	if (classes[asset->kind]->mark_others)
		classes[asset->kind]->mark_others(server, asset);
}

static void free_unmarked(struct server *server, enum asset_kind kind)
{
	const __auto_type list = &server->assets.of[kind];
	u32 kept = 0;

	list_for_each(asset, list) {
		if (asset->is_marked)
			list->at[kept++] = asset;
		else
			destroy(server, asset);
	}
	list->count = kept;
	list_for_each(asset, list)
		asset->is_marked = false;
}

static void free_all_unmarked(struct server *server)
{
	runners_forget_unmarked(server);
	for (enum asset_kind kind = 0; kind < ASSET_KINDS; kind++)
		free_unmarked(server, kind);
}

void assets_sweep(struct server *server)
{
	pins_forget_removed(&server->pins);
	list_for_each(pin, &server->pins.all)
		asset_mark(server, pin->face.asset);
	timers_mark_programs(server);
	for (enum asset_kind kind = 0; kind < ASSET_KINDS; kind++)
		list_for_each(asset, &server->assets.of[kind])
			if (!asset->is_marked && asset_is_held(server, asset))
				asset_mark(server, asset);
	free_all_unmarked(server);
	server->assets.made_since_sweep = 0;
	server->assets.swept_at = monotonic_ns();
}

void assets_tidy(struct server *server)
{
	const struct assets *assets = &server->assets;
	u32 count = 0;

	for (enum asset_kind kind = 0; kind < ASSET_KINDS; kind++)
		count += assets->of[kind].count;
	if (assets->made_since_sweep > MAX(count / 2, FEW) ||
	    (count && monotonic_ns() - assets->swept_at >= (u64)SWEEP_MS * NS_PER_MS))
		assets_sweep(server);
}

void assets_release(struct server *server)
{
	free_all_unmarked(server);
	for (enum asset_kind kind = 0; kind < ASSET_KINDS; kind++)
		free((void *)server->assets.of[kind].at);
}
