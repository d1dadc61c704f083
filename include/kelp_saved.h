/* SPDX-License-Identifier: MIT */
/* Part of kelp.h: saving a handle's state, and going on from it later. */
#ifndef KELP_SAVED_H
#define KELP_SAVED_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KELP_MAX_SAVED (1U << 30) /* bytes */

struct kelp;
struct kelp_buffer;

/*
 * Writes the maps, globals, timers, heap, flows, clocks and random state to @path, and changes none
 * of them. Flows stay asleep. The file is on the disk when this returns, and until then the old one
 * is whole. A new file is readable only by its owner.
 */
int kelp_save(struct kelp *kelp, const char *path);

/*
 * Replaces all that state with the file's, which need not be trusted. It fails with -EBADMSG for a
 * file that is damaged, -ESTALE for one from other code, constants or map sizes, -EOPNOTSUPP for a
 * later version, -E2BIG past the handle's limits on heap and flows, and -ENOMEM past that on
 * memory. A failure leaves the state as it was, unless there is no memory to put that back: then
 * it is empty.
 */
int kelp_restore(struct kelp *kelp, const char *path);

/*
 * The same for several handles in one file, such as a handle and its clones, whose shared maps are
 * then written once. Give them in the same order both times. The first reports any failure.
 */
int kelp_save_all(struct kelp *const *handles, size_t count, const char *path);
int kelp_restore_all(struct kelp *const *handles, size_t count, const char *path);

/* The same with the file's bytes. Release state->data with free(). */
int kelp_save_bytes(struct kelp *const *handles, size_t count, struct kelp_buffer *state);
int kelp_restore_bytes(struct kelp *const *handles, size_t count, const void *bytes, size_t size);

/*
 * For running many tests from one state. kelp_mark() keeps a copy of what the programs can change,
 * and kelp_rewind() goes back to it, any number of times and far faster than a restore.
 * Any change that the host makes to the state ends the mark, and a rewind without one is -ENOENT.
 * A handle that shares state can have none: -EOPNOTSUPP. A rewind that fails ends the mark too.
 */
int kelp_mark(struct kelp *kelp);
int kelp_rewind(struct kelp *kelp);

#ifdef __cplusplus
}
#endif

#endif
