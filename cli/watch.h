/*
 * A thread that takes the command's signals, and keeps time for it.
 *
 * The first SIGINT, SIGTERM or SIGHUP asks for an orderly end, and the second ends the command
 * at once. SIGUSR1 asks for statistics. Several times a second the thread pauses the handles
 * that it watches, so that however slow a program is, the work gets round to those requests.
 */
#pragma once

#include "base/types.h"
#include "kelp.h"

/* Comes before any thread is made. From here on SIGUSR1 waits for the watch, and kills no one. */
void watch_prepare(void);

/* These come before the start. The first gives SIGHUP that other meaning; the second takes 0 for
 * never. */
void watch_for_reloads(void);
void watch_ask_for_statistics(u32 every_seconds);

/* Returns an enum exit_status, and may be repeated. Until then a signal has nothing to lose. */
int watch_start(void);

/* A handle must be forgotten before it is closed. */
void watch_handle(struct kelp *kelp);
void watch_forget_handles(void);

/* The file that an end at once removes, or NULL. The caller keeps the name. */
void watch_draft(const char *path);

/* The signal that asked for the end, or 0. */
int watch_signal(void);

/* Whether that came at least @grace_ms ago. */
bool watch_is_overdue(u32 grace_ms);

/* True once for each request. */
bool watch_wants_statistics(void);
bool watch_wants_reload(void);

/* Whether the work has gone on for long enough that its user would like some news. */
bool watch_has_run_long(void);

/*
 * Waits until @fd can be read, and says whether it can. Any signal that is taken ends the wait,
 * and so does @timeout_ms, unless it is negative.
 */
bool watch_await(int fd, int timeout_ms);
