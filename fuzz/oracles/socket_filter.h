/* An expression's filter for a socket, run as Linux would run it: it must lose no match. */
#pragma once

#include "base/types.h"
#include "kelp.h"

struct socket_trial {
	const char *text; /* for a finding */
	int dlt;
	struct kelp *kelp;
	struct kelp_buffer filter;
};

/* The options that a trial's code is compiled with. */
struct kelp_options socket_trial_options(int dlt, u32 flags);

struct socket_trial socket_trial_open(const char *text, int dlt, const void *code, size_t size);
void socket_trial_close(struct socket_trial *trial);

/*
 * @frame is as libpcap would hand it over. Returns whether the filter passes it needlessly, in
 * any of the forms that it may have had in the kernel.
 */
bool socket_trial_run(const struct socket_trial *trial, const u8 *frame, u32 len);
