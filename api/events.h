/* The events that a handle has taken from its engine, and its host has yet to take. */
#pragma once

#include "engine/request.h"

/* One reply's worth. Its bytes are checked as they are taken. */
struct event_lot {
	struct event_lot *next;
	struct reply reply;
};

/* Zeroed, it is empty. */
struct event_backlog {
	struct event_lot *first, *last;
	size_t taken; /* bytes of the first */
	size_t size;  /* of all lots */
	size_t room;  /* under a limit on memory, or 0 */
};

/* Whether so much waits that the host cannot be draining after each run. */
bool backlog_is_neglected(const struct event_backlog *backlog);

/* Empties the engine's queue into the backlog. -ENOBUFS if that is full. */
int backlog_fill(struct kelp *kelp);

/* Gives the reason why that failed with @err, while the worker lives. */
int backlog_explain(struct kelp *kelp, int err);
void backlog_release(struct event_backlog *backlog);
