/* SPDX-License-Identifier: MIT */
/* Part of kelp.h: what verdicts mean, and how many of each a handle has given. */
#ifndef KELP_VERDICTS_H
#define KELP_VERDICTS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kelp;
struct pcap_pkthdr; /* libpcap's */

#define KELP_MAX_OUTCOMES 16

enum kelp_outcome_flags {
	KELP_OUTCOME_PASSES = 1 << 0,	 /* the packet goes on */
	KELP_OUTCOME_REDIRECTS = 1 << 1, /* to where its member redirect says */
	KELP_OUTCOME_FAULT = 1 << 2,	 /* the program went wrong, or said nothing valid */
};

/* What a verdict means. */
struct kelp_outcome {
	const char *name; /* such as "XDP_DROP" */
	uint32_t verdict;
	uint32_t flags; /* enum kelp_outcome_flags */
};

/*
 * The outcomes of an enum kelp_type, in static memory. Their verdicts count up from the
 * first's, and the last one also stands for every verdict that has none of its own.
 */
const struct kelp_outcome *kelp_outcomes(uint32_t type, uint32_t *count);
const struct kelp_outcome *kelp_outcome_of(uint32_t type, uint32_t verdict);

/* The packets that a handle has run since the open. */
struct kelp_traffic {
	uint64_t packets;
	uint64_t bytes;			      /* the sum of len, before the run */
	uint64_t failed;		      /* that got a status and no verdict */
	uint64_t outcomes[KELP_MAX_OUTCOMES]; /* the others, in the order of kelp_outcomes() */
	uint64_t reserved[5];
};

/* It needs KELP_COUNT_TRAFFIC. */
int kelp_get_traffic(struct kelp *kelp, struct kelp_traffic *traffic);

/*
 * In place of pcap_offline_filter(), for a program that writes no packet. It returns 0 unless the
 * packet passes, and then the verdict, or 1 if that is 0 or too large. The header's time is taken
 * to be in microseconds. It also returns 0 if the call fails, and only then changes errno.
 */
int kelp_offline_filter(struct kelp *kelp, const struct pcap_pkthdr *header,
			const unsigned char *data);

#ifdef __cplusplus
}
#endif

#endif
