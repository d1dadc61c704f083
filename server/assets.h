/*
 * Assets: what descriptors stand for, with their ids and their lives.
 *
 * Each descriptor that a caller gets is a new opening of the asset's file, which bears a lock. The
 * lock goes with the last copy or mapping of that opening, so the server need watch no close(2).
 * An asset lives while it has a lock or a pin, or while one that lives refers to it.
 */
#pragma once

#include "server/list.h"
#include "server/server.h"

enum asset_kind { ASSET_TYPES, ASSET_MAP, ASSET_PROGRAM, ASSET_PERF, ASSET_STATS, ASSET_KINDS };
enum { SWEEP_MS = 1000 };
enum access { MAY_READ = 1 << 0, MAY_WRITE = 1 << 1, MAY_DO_ALL = MAY_READ | MAY_WRITE };

/* One of the files by which an asset is known. */
struct face {
	dev_t device;
	ino_t inode;
	struct asset *asset;
};

struct asset {
	enum asset_kind kind;
	u32 id;
	int fd;
	struct face face;
	u64 openings;	       /* 0 until it is whole */
	struct stream *stream; /* of a ring buffer or a perf event */
	bool is_marked, was_pinned;
	bool has_limited_descriptors; /* which may not both read and write */
};

struct asset_class {
	const char *link; /* in /proc */
	size_t size;	  /* of its structure, which starts with a struct asset */
	void (*mark_others)(struct server *, struct asset *);
	void (*release)(struct server *, struct asset *);
};

extern const struct asset_class types_class, map_class, program_class, perf_class, stats_class;

struct assets {
	LIST(struct asset) of[ASSET_KINDS]; /* in the order of their ids */
	u32 last_id[ASSET_KINDS], last_listed[ASSET_KINDS];
	void *faces; /* for tsearch() */
	u32 made_since_sweep;
	u64 swept_at;
};

/* A zeroed asset with a file of no size, or NULL with errno set. Unless given out, it soon goes. */
void *asset_create(struct server *server, enum asset_kind kind);

/* Returns the caller's new descriptor, which is @number unless that is ANY_NUMBER. */
int asset_give(const struct caller *caller, struct asset *asset, enum access access, int number);

/* From BPF_F_RDONLY and BPF_F_WRONLY; 0 for both. */
enum access access_of_flags(u32 flags);

int face_add(struct server *server, struct face *face, struct asset *asset, int fd);
void face_remove(struct server *server, struct face *face);

/* The face behind a descriptor, or NULL. errno is then EBADF if there is none, or else EINVAL. */
const struct face *face_of(const struct server *server, pid_t pid, int fd);

/* Likewise, for an asset of one @kind. */
void *asset_of(const struct server *server, const struct caller *caller, int fd,
	       enum asset_kind kind);
enum access access_of(const struct caller *caller, int fd, const struct asset *asset);

/* The first with an id of at least @id, or NULL. */
void *asset_from_id(const struct server *server, enum asset_kind kind, u32 id);

/* Whether a caller has a descriptor, a mapping or a pin of it. */
bool asset_is_held(const struct server *server, const struct asset *asset);

/* NULL is allowed. */
void asset_mark(struct server *server, void *given);

/* Frees those that no longer live, or all. Only between calls can it know which. */
void assets_sweep(struct server *server);
void assets_release(struct server *server);

/* Sweeps if enough has been made, or enough time has passed, to be worth it. */
void assets_tidy(struct server *server);

const char *asset_link(const struct asset *asset);
