/*
 * The host's side of the sandbox: an engine in a confined worker process.
 *
 * The worker may be hostile. Whatever it does, the host's memory stays whole
 * and each call returns by its deadline. A worker that dies, stalls or answers
 * out of bounds is lost: it is killed, and every call from then on gives -EPIPE.
 */
#pragma once

#include "engine/helper_table.h"
#include "sandbox/channel.h"
#include "sandbox/host/placement.h"

/* Far more than an interpreted instruction takes on a busy machine. */
enum { NS_PER_FUEL = 100 };

/* How packets cross. It is fixed when the program has started. */
struct crossing {
	u32 reach; /* bytes of each packet that the worker gets */
	u32 drop_verdict;
	bool has_contexts, writes, resizes;
	bool has_host_contexts; /* KELP_CONTEXTS */
	bool has_rooms;		/* for resizing, or for the metadata that those bring */
	u64 fuel;		/* that one packet may spend, or 0 */
};

/* The time that is left for the worker to keep the host waiting. */
struct deadline {
	s64 running_ns, stopped_ns;
};

/* The host's record of the packets that it posted in one slot. */
struct chunk {
	struct kelp_packet *packets;
	u32 *verdicts;
	u32 count;
	u8 *copies; /* where they were packed, or NULL if they ran in place */
};

/* The chunks that are with the worker: the last posts. Nothing else is posted among them. */
struct flight {
	u32 count;
	bool has_events; /* a hint from the last answer, that events wait in the worker */
	bool is_watched; /* the host may be asleep on the socket whenever one is answered */
	/* For a host that does not wait, from when it has first found the oldest unanswered: */
	bool is_overdue;
	struct deadline deadline;
	s64 missed_ns; /* when that was last charged for, or 0 */
	struct chunk chunks[SLOT_COUNT];
};

/* This has a page to itself, which a forked child sees wiped. */
struct birthmark {
	bool is_host;
};

struct sandbox {
	struct channel_end end;
	struct process process;
	struct birthmark *birthmark;
	u32 posted;	/* the number of the last post */
	s64 timeout_ns; /* for the owner to set, before its first request */
	struct crossing crossing;
	struct shared_block blocks[BLOCK_COUNT];
	struct kelp_error *error; /* the owner's; once the worker is lost, it keeps the reason */
	struct helper_table *helpers; /* the owner's, once the program has started; or NULL */
	u32 calls_answered;
	u32 vain_moves; /* of the worker to another processor, in a row */
	bool is_lost;
	struct flight flight;
	struct sieve sieve; /* with one, the worker gets only some of the bytes in reach */
};

/* Stop @sandbox afterwards even if this fails. All later failures go to @error too. */
int sandbox_start(struct sandbox *sandbox, struct span image, bool may_have_twin,
		  struct kelp_error *error);

/* Comes right after the answer to REQUEST_START. */
void sandbox_end_loading(struct sandbox *sandbox);

/* Like those of sandbox/host/placement.h, but they never take the twin along. */
bool sandbox_follow(struct sandbox *sandbox);
bool sandbox_move_away(struct sandbox *sandbox);

/* Leaves the blocks mapped in the host. */
void sandbox_stop(struct sandbox *sandbox);

/* As process_pin(). */
int sandbox_pin(struct sandbox *sandbox, int core);

/* 0 unless this is a forked child. Any thread may ask. */
int sandbox_check_parent(const struct sandbox *sandbox, struct kelp_error *error);

/* 0 if the worker can be used. */
int sandbox_check(struct sandbox *sandbox);

/* Gives the worker up because of what it @did, and returns -EPIPE. */
int sandbox_lose(struct sandbox *sandbox, const char *did);
#define sandbox_lose_liar(sandbox) sandbox_lose(sandbox, "gave an answer that cannot be right")

/* Likewise, for one that has died. */
int sandbox_explain_death(struct sandbox *sandbox);

/* What the host does between posting a batch and waiting for it, if anything. */
struct overlap {
	void (*run)(void *context);
	void *context;
};

/* As engine_serve() and engine_run(). */
int sandbox_serve(struct sandbox *sandbox, const struct request *request, struct reply *reply);
int sandbox_run(struct sandbox *sandbox, struct kelp_packet *packets, size_t n, u32 *verdicts,
		struct overlap overlap);

/* Posts as many of the packets as can go without waiting for others, and returns that number. */
size_t sandbox_send(struct sandbox *sandbox, struct kelp_packet *packets, size_t n, u32 *verdicts);

/* Takes the answer to the oldest chunk in flight. Returns its number of packets, or 0 for none. */
int sandbox_receive(struct sandbox *sandbox, enum kelp_wait wait);

/* Has the worker write to the socket when it answers that chunk. False if it has answered. */
bool sandbox_watch(struct sandbox *sandbox);

/* Takes what the worker has written there, and finds out whether it has died. */
int sandbox_look(struct sandbox *sandbox);

/* How often a host that waits must look at its deadline. */
s64 sandbox_nap_ns(const struct sandbox *sandbox);

/* For packets that get no verdict from the program. */
static inline void leave_packets(struct kelp_packet *packets, size_t n, u32 *verdicts,
				 enum kelp_status status, u32 drop_verdict)
{
	for (size_t i = 0; i < n; i++) {
		packets[i].redirect = 0;
		packets[i].status = status;
		verdicts[i] = drop_verdict;
	}
}

/* As engine_skim(). */
int sandbox_skim(struct sandbox *sandbox, const struct kelp_stretch *stretch,
		 struct kelp_skimmed *skimmed);

/* Shows a worker that has started, and so can make no more code, the commons in @fd. */
int sandbox_join(struct sandbox *sandbox, int fd, struct reply *reply);

/* Has the worker map what the host has at @block: the file @fd, from @offset on. */
int sandbox_show(struct sandbox *sandbox, u32 index, struct shared_block block, int fd, u64 offset,
		 bool is_writable);

/* Makes a new block, and shows it. */
int sandbox_attach(struct sandbox *sandbox, u32 index, size_t size, bool is_writable);

/* Forgets a block, and leaves the host's mapping alone. */
void sandbox_detach(struct sandbox *sandbox, u32 index);

/* The steps that those are made of. */

/* The timeout, and @work_ns more unless the worker is stopped. */
struct deadline sandbox_deadline(const struct sandbox *sandbox, double work_ns);

static inline struct slot *sandbox_next_slot(const struct sandbox *sandbox)
{
	return channel_slot(&sandbox->end, sandbox->posted + 1);
}

/* Hands the next slot to the worker, and returns its number. */
u32 sandbox_post(struct sandbox *sandbox, const struct post *post);

/* Runs the helpers that the worker calls meanwhile. */
int sandbox_await(struct sandbox *sandbox, u32 number, struct deadline *deadline);

/* Likewise for the oldest chunk, but returns 1 if it is answered and 0 if not, without waiting. */
int sandbox_poll(struct sandbox *sandbox);

static inline u32 sandbox_oldest(const struct sandbox *sandbox)
{
	return sandbox->posted - sandbox->flight.count + 1;
}

/* All that the oldest chunk may take, or what polling has left of it. */
struct deadline sandbox_oldest_deadline(const struct sandbox *sandbox);
