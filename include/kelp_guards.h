/* SPDX-License-Identifier: MIT */
/* Part of kelp.h: the tests that KELP_GUARD has left to run time. */
#ifndef KELP_GUARDS_H
#define KELP_GUARDS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kelp;

/* The guard of one instruction. Texts are printable, and are cut to fit. */
struct kelp_guard {
	uint64_t stopped;      /* runs, since the open */
	uint32_t instruction;  /* in its program, as KELP_REPORT_ASSEMBLY counts */
	uint32_t line, column; /* 0 without line information */
	uint32_t reserved[7];
	char program[160];
	char file[160]; /* the object's own name without line information */
	char test[160]; /* for people: "the bounds of the packet" */
};

/*
 * Guards are numbered from 0: the open program's, then those of all that it may tail-call.
 * Past the last, this fails with -ENOENT.
 */
int kelp_get_guard(struct kelp *kelp, uint32_t number, struct kelp_guard *guard);

#ifdef __cplusplus
}
#endif

#endif
