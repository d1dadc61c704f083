/* What the worker may ask of the kernel. The functions return 0 or a negative errno. */
#pragma once

#include <linux/filter.h>
#include <sched.h>
#include <signal.h>

#include "sandbox/channel.h"

/* The worker goes on from the first to the second, and its twin to the third. */
enum stage { LOADING, RUNNING, COMPILING, STAGE_COUNT };

/* The twin is a child of the host's, which so can reap it. */
#define TWIN_CLONE_FLAGS ((long)(CLONE_PARENT | SIGCHLD))

/* The build makes these from sandbox/policy/rules.c. */
extern const struct sock_fprog policy_filters[STAGE_COUNT];

/*
 * Comes before the first byte of a program is looked at. Keeps an enum start_step in @step.
 * With @may_fork, it gives the host the means to allow a fork, or else clears that.
 */
int policy_enter_loading(_Atomic u32 *step, bool *may_fork);

/* Comes before the first packet. From here on, no memory can be made executable. */
int policy_enter_running(void);

/* For the twin, before its first order. It cannot make memory executable either. */
int policy_enter_compiling(void);
