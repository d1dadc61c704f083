/* What the worker may ask of the kernel. The functions return 0 or a negative errno. */
#pragma once

#include <linux/filter.h>

#include "sandbox/channel.h"

enum stage { LOADING, RUNNING, STAGE_COUNT };

/* The build makes these from sandbox/policy/rules.c. */
extern const struct sock_fprog policy_filters[STAGE_COUNT];

/* Comes before the first byte of a program is looked at. Keeps an enum start_step in @step. */
int policy_enter_loading(_Atomic u32 *step);

/* Comes before the first packet. From here on, no memory can be made executable. */
int policy_enter_running(void);
