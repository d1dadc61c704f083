/*
 * One pass over captures: read them in batches and in order of time, let the caller
 * route each packet, and write the routed packets in the inputs' own format.
 *
 * A frame check sequence that the file declares is left out of the packets of
 * a link, unless its handle is classic BPF, which gets what libpcap would give it.
 *
 * The pass owns the files and the progress line, and reports its own errors.
 * Functions and callbacks here return an enum exit_status. Callbacks run one at
 * a time and in the packets' order, but not always on the caller's thread.
 */
#pragma once

#include "base/types.h"
#include "cli/output/rules.h"
#include "kelp.h"

#define NS_PER_SECOND 1000000000ULL
#define CAPTURE_MAX_OUTPUTS 2
#define CAPTURE_MAX_BATCH 8192
#define CAPTURE_NAME_SIZE 16

/* The route of a packet that goes to no output. Other routes index capture_job.outputs. */
#define CAPTURE_NOWHERE 0xff

/* What decides how a packet's bytes are read. Interfaces that agree on it share one link. */
struct capture_link {
	int dlt;	   /* libpcap's DLT_ number */
	bool swapped;	   /* the capture's byte order is not this machine's */
	bool hides_fcs;	   /* set by the pass, after open_link() */
	bool is_framed;	   /* the same: the job gets its packets behind a made-up Ethernet header */
	bool is_only;	   /* the inputs are pcap, and all of this link type */
	struct kelp *kelp; /* set by open_link(), whose caller closes it; NULL if nothing fits */
	struct kelp_buffer code; /* the job may keep here what it opens twins from */
	u64 skipped;		 /* packets that were not run, because kelp is NULL */
	u64 unwritten;		 /* frames that the job gave a type which the link cannot carry */
};

/* libpcap's name for the link's type. It may lie in @buffer. */
const char *capture_link_name(const struct capture_link *link, char buffer[CAPTURE_NAME_SIZE]);

#define LINK_NAME(link) capture_link_name(link, (char[CAPTURE_NAME_SIZE]){ 0 })

struct bytes;
struct chunk;
struct inputs;
struct live;

/* What a job would have done with the packets of a link, if it need not see them all. */
struct capture_skim {
	struct kelp *kelp; /* that runs them all; NULL if the job must see each */
	u32 quiet;	   /* as in struct kelp_stretch; 0 says to ask again soon */
	bool picks_snapped;
	bool reads_payloads; /* so that copying the file is faster than any mapping of it */
};

/* The packets that a batch stands for, if the quiet ones among them have been left out. */
struct capture_skimmed {
	u32 packets;
	u32 counts[KELP_SKIM_VERDICTS]; /* of the quiet ones */
	u32 *indexes;			/* among them all, of those in the batch */
};

struct capture_batch {
	size_t count;	  /* a callback may lower this; unless it sets stop, the rest come again */
	u64 first_number; /* of the first packet that it stands for, from 1 */
	/* Or NULL. If set, the batch has run, and it may be empty. */
	const struct capture_skimmed *skimmed;
	/* Or NULL: how far each packet comes after the first number, if some have been left out. */
	const u32 *indexes;
	u64 last_number; /* of the packets that it stands for, unless the count is lowered */
	struct kelp_packet *packets;
	u32 *verdicts; /* for the callback's own use, and capture_run_batch() */
	struct kelp_packet
		*originals; /* the same packets as the capture has them, not to be changed */
	u8 *routes;	    /* the callback sets every one */
	struct capture_link *const *links; /* of each packet */
	bool one_link;			   /* all links[] are the same */
	bool may_be_snapped;		   /* otherwise no len is below its wire_len */
	const struct kelp *twin; /* if set, it has run the batch already, with this result: */
	int twin_result;
	void (*meanwhile)(void *pass); /* for capture_run_batch(), and harmless to repeat */
	void *pass;
	bool stop; /* set to end the pass after this batch */
};

static inline u64 capture_number(const struct capture_batch *batch, size_t index)
{
	return batch->first_number + (batch->indexes ? batch->indexes[index] : index);
}

/* How many packets the batch stands for. */
static inline size_t capture_span(const struct capture_batch *batch)
{
	return batch->skimmed ? batch->skimmed->packets : batch->count;
}

/* The caller has put the files through files_check(). */
struct capture_job {
	const struct inputs *inputs;
	bool is_repeat;	   /* an earlier pass has told what is wrong with them */
	struct live *live; /* an open interface, in place of the inputs */
	const char *outputs[CAPTURE_MAX_OUTPUTS]; /* "-" is standard output; NULL discards */
	struct output_rules output_rules; /* of which those for split_paths have no rotation */
	bool nano;			  /* write microsecond pcap as nanosecond pcap */
	u32 ingress;			  /* of every packet */

	/*
	 * In place of outputs, for a job that changes no packet: a packet goes to the file that its
	 * verdict numbers from 1. route_batch() sees to it that none is above the count.
	 */
	char *const *split_paths;
	size_t split_count;

	/*
	 * With rewrites, each packet is a copy with this much room around it, and is written
	 * as data and len then stand; its wire length follows len. Without, packets are read-only.
	 * open_link() may set these up to the time that it first gives a link a handle.
	 */
	bool rewrites;
	u16 headroom, tailroom;
	bool wants_ethernet; /* see framing.h; only links that fit may get a handle */
	bool trims;	     /* route_batch() may lower a packet's len; its wire length stays */
	bool has_workers;    /* the handles are sandboxed, so this thread is free while they run */
	bool runs_to_end;    /* even if every output is a pipe that has closed */

	bool *is_damaged; /* optional: set if the pass fails only for damage in the inputs */

	void *context;
	/*
	 * Called for each new link, before its first packet. Outputs are created only once a link
	 * has a handle, so a failure up to then leaves existing files alone. A file that describes
	 * no interface counts as Ethernet.
	 */
	int (*open_link)(void *context, struct capture_link *link);
	int (*route_batch)(void *context, struct capture_batch *batch);
	/*
	 * Optional, for a job of classic BPF, whose packets do not affect one another: another
	 * handle that does what the link's does, or NULL. Threads call this at the same time, run
	 * their packets on their own twins ahead of route_batch(), and close them.
	 */
	struct kelp *(*open_twin)(void *context, const struct capture_link *link);
	/*
	 * Optional, and asked between batches: whether the link's next packets may be skimmed,
	 * which is several times as fast. If the handle is the link's own, twins may skim too.
	 */
	struct capture_skim (*plan_skim)(void *context, const struct capture_link *link);
	/* The skim's handle only chooses packets, which then come in batches that have not run. */
	bool skims_to_pick;
	/*
	 * Optional, in place of routes, for a job that changes no packet and decides late. It gets
	 * each chunk's shares, or NULL when it must decide on all, and appends records to the first
	 * output.
	 */
	void (*hold)(void *context, const struct chunk *chunk, struct bytes *output);
	/* Optional: called between batches, when the user asks for it. */
	void (*report_statistics)(void *context);
	/* Optional: called between any two batches, and now and then while an interface is quiet.
	 */
	void (*between_batches)(void *context);
	/* Optional: called for each link after the last batch, even if the pass failed. */
	void (*close_link)(void *context, struct capture_link *link);
};

static inline bool capture_needs_shares(const struct capture_job *job)
{
	return job->split_count || job->hold;
}

/*
 * Runs the pass. A damaged input is reported after its whole packets, and the others are read.
 * An output whose pipe closes is dropped quietly, and the pass ends when the last one is.
 * A signal ends it in order, and gives STATUS_SIGNAL plus its number unless the input is live.
 */
int capture_pass(const struct capture_job *job);

/*
 * Runs each packet on its link's handle, in order within each link, and fills in the verdicts.
 * A packet whose link has no handle gets 0. Returns 0 or kelp_run()'s negative errno.
 * If a run pauses, the batch is shortened to end before the first packet that did not run.
 */
int capture_run_batch(struct capture_batch *batch);

/* The same for the packets from @start up to @end, in order across links, which share a state. */
int capture_run_in_order(struct capture_batch *batch, size_t start, size_t end);

/* Takes kelp_run()'s @result for packets of the batch, and does the same about a pause. */
int capture_note_pause(struct capture_batch *batch, int result);
