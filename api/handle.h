/* A handle: an engine here or one in the sandbox, behind one way of asking. */
#pragma once

#include <string.h>

#include "api/batches.h"
#include "api/compile_thread.h"
#include "api/coverage.h"
#include "api/events.h"
#include "api/sharing.h"
#include "api/slices.h"
#include "engine/engine.h"
#include "sandbox/host/sandbox.h"

struct kelp {
	bool is_sandboxed, has_batches, is_frozen;
	const void *_Atomic user; /* see api/turn.h */
	struct engine engine;
	struct sandbox sandbox;		   /* in process, only its list of blocks is used */
	struct helper_table *helpers;	   /* or NULL */
	void *registered[KELP_MAX_ALLOCS]; /* for blocks of the host's, the address that it gave */
	struct kelp_info info;
	struct reply reply; /* to the last request */
	struct event_backlog events;
	struct told_coverage coverage;
	_Atomic u32 *pause;	  /* the run's, which a worker can write */
	_Atomic u64 pauses_asked; /* less those that have kept a run from its first packet */
	bool pauses_for_events, has_contexts;
	struct sharing sharing;
	bool has_joined; /* its worker, a commons */
	struct batch_queue batches;
	struct slicing slicing;
	struct compile_thread compile_thread;
	struct kelp_error error;
};

/* kelp_open(), with a choice of the worker's executable for tests. */
struct kelp *handle_open(const struct kelp_source *source, const struct kelp_options *options,
			 struct span image, struct kelp_error *error);

/* 0 if the handle can still be used. */
int handle_check(struct kelp *kelp);

/* Comes after the batches so far. Leaves the answer in kelp->reply, or the failure in kelp->error.
 */
int handle_ask(struct kelp *kelp, const struct request *request);

/* For an answer of exactly @size bytes, which is copied to @answer. */
int handle_fetch(struct kelp *kelp, struct request *request, void *answer, size_t size);

/* Gives up the worker for a reply that makes no sense. Returns a negative errno. */
int handle_distrust(struct kelp *kelp);

/* Gives the last reply's bytes away. */
int handle_take_reply(struct kelp *kelp, struct kelp_buffer *buffer);

static inline struct span span_of_name(const char *name)
{
	return (struct span){ name, name ? strlen(name) + 1 : 0 };
}
