/* SPDX-License-Identifier: MIT */
/* Part of kelp.h: calls that only make a host faster. */
#ifndef KELP_TUNING_H
#define KELP_TUNING_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct kelp;
struct kelp_error;
struct kelp_packet;
struct kelp_spare;

#define KELP_MAX_ALLOCS 16
#define KELP_MAX_ALLOC_SIZE (1U << 31)

/*
 * Starts a worker and does not wait for it, or returns NULL. In the options of a report it
 * is borrowed, and in those of an open it is taken, after which they start their own as usual.
 * Use it for one program only, on one thread at a time. Freeing takes NULL too.
 */
struct kelp_spare *kelp_spare_start(struct kelp_error *error);
void kelp_spare_free(struct kelp_spare *spare);

/*
 * As kelp_run(), but calls @meanwhile, unless NULL, once and on this thread while the worker
 * has the last packets. It must touch neither the handle nor these packets and verdicts.
 */
int kelp_run_overlapped(struct kelp *kelp, struct kelp_packet *packets, size_t n,
			uint32_t *verdicts, void (*meanwhile)(void *context), void *context);

/*
 * For spreading Ethernet frames over handles: the same number for both directions of a
 * flow, and 0 for a frame with no flow. As in RSS, IP fragments go by their addresses alone.
 */
uint32_t kelp_flow_hash(const struct kelp_packet *packet, uint64_t seed);

/*
 * Zeroed, page-aligned memory in which this handle runs packets with no copy,
 * or NULL. The worker sees all of it at all times, and may write it if the
 * program writes packets: keep only packets there. A handle has at most
 * KELP_MAX_ALLOCS such blocks, and kelp_close() frees those that remain.
 */
void *kelp_alloc(struct kelp *kelp, size_t size);
void kelp_free(struct kelp *kelp, void *memory);

/*
 * A handle that runs long enough samples its packets, and its program is compiled again in the
 * background, for them and for the maps that only the host changes. No result depends on this.
 */
enum kelp_tier_flags {
	KELP_TIER_FOLLOWS = 1 << 0, /* the program may yet be compiled again */
	KELP_TIER_SAMPLING = 1 << 1,
	KELP_TIER_COMPILING = 1 << 2,
	KELP_TIER_HAS_LANES = 1 << 3, /* the code of this tier */
	KELP_TIER_IN_LANES = 1 << 4,  /* lanes have been the faster, and run large batches now */
	KELP_TIER_OUTRUN = 1 << 5,    /* the first tier has been the faster, and runs them now */
};

struct kelp_tier {
	uint32_t tier;		/* 0 if interpreted, 1 for the code of the open, 2 for later code */
	uint32_t flags;		/* enum kelp_tier_flags */
	uint32_t constant_maps; /* whose contents the second tier has built in */
	uint32_t reserved[7];
	uint64_t replacements; /* second tiers that have taken over */
	uint64_t retirements;  /* those that a change to such a map has ended */
};

/* They are taken in this order. Each is left out where it cannot be taken. */
enum kelp_tune_steps {
	KELP_TUNE_COMPILE = 1 << 0, /* start on a second tier now, with the sample so far */
	KELP_TUNE_WAIT = 1 << 1,    /* for one that is being compiled, which then takes over */
	KELP_TUNE_SAMPLE = 1 << 2,  /* wait likewise, and take the next 1,024 packets as a sample */
};

/* Takes the @steps, which may be none, and then fills in @tier unless it is NULL. */
int kelp_tune(struct kelp *kelp, uint32_t steps, struct kelp_tier *tier);

#define KELP_MAX_STRETCH (1U << 30)
#define KELP_MAX_PICKS 4096
#define KELP_SKIM_VERDICTS 16 /* the last stands for all higher ones too */

enum kelp_records {
	KELP_RECORDS_PCAP,   /* of version 2.4 */
	KELP_RECORDS_PCAPNG, /* enhanced packet blocks; with options only for an expression */
};

enum kelp_stretch_flags {
	KELP_STRETCH_PICK_SNAPPED = 1 << 0, /* no packet is quiet that was longer on the wire */
	/* Read the file and do not map it, which is faster if the cache has it in small pages. */
	KELP_STRETCH_COPY = 1 << 1,
};

/* Part of a capture file in this machine's byte order, and what is wanted of it. */
struct kelp_stretch {
	int fd;		  /* of a regular file, open for reading only. The worker sees all of it. */
	uint32_t size;	  /* up to KELP_MAX_STRETCH */
	uint64_t offset;  /* where a record begins */
	uint32_t records; /* enum kelp_records */
	uint32_t snap_length, ns_per_tick;
	uint32_t interfaces; /* in pcapng, how many of the first ones those two are true of */
	uint32_t ingress;
	uint32_t quiet; /* bit N: packets with verdict N are only counted */
	uint32_t flags; /* enum kelp_stretch_flags */
	uint32_t reserved[3];
	uint64_t from_ns, to_ns; /* records outside these times are passed over; 0 is no limit */
	uint64_t stop_ns;	 /* any other from this time on ends the stretch; likewise */
};

struct kelp_pick {
	uint32_t offset, size; /* of its record, in the stretch */
	uint32_t index;	       /* how many of the stretch's packets ran before it */
	uint32_t verdict, status, redirect;
};

struct kelp_skimmed {
	uint32_t size;	  /* of the records that were taken */
	uint32_t records; /* their number, with those that were passed over */
	uint32_t packets; /* that ran: the counts and the picks */
	uint32_t pick_count;
	uint32_t counts[KELP_SKIM_VERDICTS];
	struct kelp_pick picks[KELP_MAX_PICKS];
};

/*
 * Runs a program that writes no packet on a file's records, without the host touching them, and
 * picks those that have a status or whose verdict is not quiet. It stops before a record that is
 * of another kind, empty, damaged or not whole, and may stop before any other.
 *
 * If a mapped file shrinks, a worker reads zeros; in process it raises SIGBUS. The host
 * checks only that picks lie apart and in order, so parse their bytes with care.
 */
int kelp_skim(struct kelp *kelp, const struct kelp_stretch *stretch, struct kelp_skimmed *skimmed);

#ifdef __cplusplus
}
#endif

#endif
