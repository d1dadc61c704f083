/* SPDX-License-Identifier: MIT */
/* Part of kelp.h: reports on a program that is not run. Like an open, they use the sandbox. */
#ifndef KELP_REPORT_H
#define KELP_REPORT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kelp_buffer;
struct kelp_error;
struct kelp_options;
struct kelp_source;

enum kelp_report {
	KELP_REPORT_VERIFY,	   /* one line if the program is accepted */
	KELP_REPORT_VERIFY_JSON,   /* the outcome, a refusal included */
	KELP_REPORT_VERIFY_STATES, /* the state at each instruction, up to any refusal */
	KELP_REPORT_INSPECT,	   /* the object's programs, maps, globals and helpers */
	KELP_REPORT_INSPECT_JSON,  /* the same, with the types of keys, values and globals */
	KELP_REPORT_ASSEMBLY,	   /* a listing that assembles again */
	KELP_REPORT_INSTRUCTIONS,  /* the linked program as bare instructions */
	KELP_REPORT_IR,
	KELP_REPORT_MACHINE_CODE, /* for options->target, without its constants */
	/* Made in the host: an expression with names resolved, to open as KELP_FORMAT_CLASSIC. */
	KELP_REPORT_CLASSIC,
	/* Likewise for KELP_FORMAT_COMPILED, which can hold any expression, and its lists. */
	KELP_REPORT_COMPILED,
	/*
	 * Of a KELP_FORMAT_COMPILED that was made with KELP_EXPR_SOCKET: struct sock_filter, for
	 * SO_ATTACH_FILTER on the packet socket of libpcap. It passes all that may match, and is
	 * empty if that is everything.
	 */
	KELP_REPORT_SOCKET_FILTER,
	/* What Linux would refuse in an accepted program; empty if nothing. Fails on a refusal. */
	KELP_REPORT_LIBERTIES,
};

/* @output may hold something even when this fails, so always free it. */
int kelp_report(const struct kelp_source *source, const struct kelp_options *options,
		enum kelp_report report, struct kelp_buffer *output, struct kelp_error *error);

#ifdef __cplusplus
}
#endif

#endif
