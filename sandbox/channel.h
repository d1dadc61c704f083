/*
 * The memory that host and worker share, and how each waits for the other.
 *
 * The host fills the slots of a ring in turn and gives each the next number.
 * The worker serves them in that order and repeats the number in its answer.
 * Only packets move the ring on, so a short run touches few of its pages.
 * Nothing here is an address, and the host never reads back what it wrote: it
 * keeps its own record, and checks answers against that.
 *
 * Moving a cache line between two cores costs more than running a filter, so
 * the two sides write separate lines, and as few as they can. A socket carries
 * only the bytes that wake a sleeper, and the descriptors of packet memory.
 */
#pragma once

#include <stdatomic.h>

#include "base/clock.h"
#include "base/once.h"
#include "engine/request.h"
#include "runtime/host_call.h"
#include "sandbox/sieve.h"

enum {
	SLOT_COUNT = 32,
	SLOT_PACKETS = 256,
	SLOT_BYTES = 128 << 10,
	FETCHED_BYTES = 2 << 10,
	DEEP_FLIGHT = 6,	       /* chunks */
	SPILL_BLOCK = KELP_MAX_ALLOCS, /* holds a packet that is too large for a slot */
	BLOCK_COUNT,
	NO_BLOCK = BLOCK_COUNT, /* the packets are in the slot's own bytes */
};

/* The worker's descriptors. What arrives takes the lowest free one, so the commons comes twice. */
enum worker_fd {
	FD_BLOCK,
	FD_COMMONS,
	FD_SOCKET = 3,
	FD_HOST,
	FD_LIFELINE,
	FD_CHANNEL,
	FD_IMAGE,
	FD_LIMIT,
	/* The worker makes these: the two ends of a socket, each named for where it leads. */
	FD_TWIN = FD_LIMIT,
	FD_WORKER,
};

enum post_kind {
	POST_PACKETS,
	POST_PIECE,   /* bytes of a request; more follow */
	POST_REQUEST, /* its last bytes; the answer has the reply and that one's first bytes */
	POST_MORE,    /* asks for the reply's next bytes */
	POST_ATTACH,  /* a block whose descriptor is in the socket; the answer has a result */
	POST_DETACH,
	POST_SKIM, /* a stretch of the file whose descriptor is in the socket */
};

enum post_flags {
	POST_HAS_CONTEXTS = 1 << 0,
	POST_WRITABLE = 1 << 1, /* the block */
	POST_RESIZES = 1 << 2,	/* the program may move the ends of packets */
	POST_HAS_HOST_CONTEXTS = 1 << 3,
	POST_IS_WATCHED = 1 << 4, /* a host that sleeps must be woken at once by the answer */
	POST_IS_SIFTED = 1 << 5,
	POST_HAS_LONG_PACKETS = 1 << 6, /* which need the wide form of lengths */
	POST_IS_DEEP = 1 << 7,		/* many chunks are in flight */
};

struct post {
	u32 kind;  /* enum post_kind */
	u32 flags; /* enum post_flags */
	u32 count; /* of packets */
	u32 block;
	u32 size; /* of the slot's bytes that are in use, or of the block to attach */
};

struct wire_lengths {
	u16 len, wire_len;
};

struct wire_long_lengths {
	u32 len, wire_len;
};

/* The rest of a packet, which an expression cannot see. */
struct wire_context {
	u64 time_ns;
	u32 ingress;
	u16 headroom, tailroom;
};

/* Its bytes are the data, which so stays aligned, then the keys, then the name. */
struct wire_request {
	struct request_args args;
	u64 data_size, keys_size, name_size;
};

struct wire_outcome {
	u16 status;
	u16 meta_len; /* the bytes before data that come back with it */
	u32 redirect;
	s32 moved; /* how far data advanced */
	u32 len, wire_len;
};

struct wire_verdicts {
	u32 has_outcomes; /* otherwise every packet ended with nothing but a verdict */
	u32 has_events;	  /* waiting, from these packets or earlier ones */
	u32 verdicts[SLOT_PACKETS];
	struct wire_outcome outcomes[SLOT_PACKETS];
};

struct wire_reply {
	s32 result;
	u32 error_kind;
	u64 count, cursor, size;
};

struct slot {
	OWN_LINES _Atomic u32 posted;
	struct post post;
	OWN_LINES union {
		struct wire_lengths lengths[SLOT_PACKETS];
		struct wire_long_lengths long_lengths[SLOT_PACKETS];
		struct wire_request request;
		struct kelp_stretch stretch;
		u64 block_offset; /* in its file */
	};
	OWN_LINES u32 offsets[SLOT_PACKETS]; /* of packets that are not sifted */
	OWN_LINES struct wire_context contexts[SLOT_PACKETS];
	OWN_LINES union {
		u8 bytes[SLOT_BYTES];
		tile tiles[SLOT_BYTES / TILE];
		struct kelp_skimmed skimmed;
	};
	/* These go both ways. The first reserved word says whether the packet has one. */
	OWN_LINES struct kelp_context host_contexts[SLOT_PACKETS];

	OWN_LINES _Atomic u32 answered;
	/* The answer only calls a helper. The host takes the number back, and waits again. */
	_Atomic u32 is_calling;
	union {
		struct wire_verdicts verdicts;
		struct {
			struct wire_reply reply;
			char message[sizeof(((struct kelp_error *)0)->message)];
		};
	};
};

/* Hints from one side to the other. A false one wastes time and nothing else. */
struct presence {
	OWN_LINES _Atomic u32 is_asleep;
	_Atomic int cpu;
};

/* What the worker is doing to confine itself. If it ends meanwhile, this explains why. */
enum start_step { STEP_STARTING, STEP_CAPABILITIES, STEP_SECCOMP, STEP_CONFINED };

struct channel {
	struct presence host, worker;
	OWN_LINES _Atomic u32 never_spins; /* KELP_NO_SPIN, which is only a hint too */
	_Atomic u32 start_step;
	_Atomic u32 may_have_twin;   /* from the host, before the worker starts */
	_Atomic u32 wants_twin;	     /* from the answer to REQUEST_START until the fork */
	struct window window;	     /* for the sieve */
	OWN_LINES _Atomic u32 pause; /* the run's */
	OWN_LINES struct fuel_meter meter;
	struct slot slots[SLOT_COUNT];
	OWN_LINES _Atomic u32 calls_answered;
	OWN_LINES struct host_call call;
};

/* One side's private view. */
struct channel_end {
	struct channel *channel;
	struct presence *self, *peer;
	int socket, peer_pidfd;
	bool takes_descriptors;
	u32 stays;	  /* how many posts so far were followed by one in the same slot */
	u32 long_waits;	  /* in a row; each halves the next spin */
	u32 yield_ban;	  /* waits to come that go straight to sleep on a shared processor */
	u32 probation;	  /* short turns still needed for a long one to be forgotten */
	u32 shared_turns; /* waits in a row on the processor of a peer that is awake */
	bool has_spun_in_vain;
	s64 wait_start;
};

/* Packet memory that both sides have mapped. */
struct shared_block {
	u8 *bytes;
	size_t size;
};

/* Does nothing to a zeroed @block, and leaves it so. */
void block_unmap(struct shared_block *block);

/* Sends one byte and one or two @copies of @fd, without waiting. Returns 0, or -1 with errno. */
int send_with_descriptor(int socket, int fd, u32 copies);

enum { NO_TIMEOUT = -1 };

static inline struct slot *channel_slot(const struct channel_end *end, u32 number)
{
	return &end->channel->slots[(number - end->stays) % SLOT_COUNT];
}

static inline bool channel_has(const _Atomic u32 *word, u32 number)
{
	return atomic_load_explicit(word, memory_order_acquire) == number;
}

enum line_use { TO_READ, TO_WRITE };

/* Takes a line from the other side's cache before a load or a store has to wait for it. */
static inline void channel_fetch_line(uintptr_t address, enum line_use use)
{
	if (use == TO_READ)
		__builtin_prefetch((void *)address);
	else
#ifdef __x86_64__
		__asm__("prefetchw (%0)" : : "r"(address)); /* the builtin would need -mprfchw */
#else
		__builtin_prefetch((void *)address, 1);
#endif
}

static inline void channel_fetch(const void *bytes, size_t size, enum line_use use)
{
	for (size_t i = 0; i < size; i += CACHE_LINE)
		channel_fetch_line((uintptr_t)bytes + i, use);
}

/* Fetches what a @post of packets has in @slot. Of their bytes, only the first are worth it. */
static inline void slot_fetch_packets(const struct slot *slot, const struct post *post,
				      enum line_use use)
{
	channel_fetch(slot->lengths, post->count * sizeof(*slot->lengths), use);
	if (!(post->flags & POST_IS_SIFTED))
		channel_fetch(slot->offsets, post->count * sizeof(*slot->offsets), use);
	if (post->flags & POST_HAS_CONTEXTS)
		channel_fetch(slot->contexts, post->count * sizeof(*slot->contexts), use);
	channel_fetch(slot->bytes, MIN(post->size, FETCHED_BYTES), use);
}

static inline size_t slot_answer_size(u32 packets)
{
	return offsetof(struct slot, verdicts.verdicts) - offsetof(struct slot, answered) +
	       packets * sizeof(u32);
}

void channel_wake(struct channel_end *end);

/* Wakes a sleeping peer that has a processor of its own to get on with the work. */
void channel_nudge(struct channel_end *end);

/* Wakes any sleeping peer. Without a fence this can miss one, so a wait or a poll must follow. */
static inline void channel_rouse(struct channel_end *end)
{
	if (unlikely(atomic_load_explicit(&end->peer->is_asleep, memory_order_relaxed)))
		channel_wake(end);
}

/* Makes sure that the peer will see the numbers that have been stored. */
void channel_announce(struct channel_end *end);

/* In place of a wait: that, and a turn for a peer that shares our processor. */
void channel_give_way(struct channel_end *end);

/*
 * A wait for @word to become @number is one spin, then sleeps until it has.
 * The spin first wakes the peer, so a number may be stored with no more ado.
 */
bool channel_spin(struct channel_end *end, const _Atomic u32 *word, u32 number);

/*
 * Whoever has caught up with the other side takes from it each line that it is about to write, and
 * so slows the slower of the two. With many chunks in flight, it is better to fall behind a little.
 */
void channel_stand_back(struct channel_end *end);

/* Asks to be woken through the socket. False if the number has come, so that may not happen. */
bool channel_doze(struct channel_end *end, const _Atomic u32 *word, u32 number);

/* May return early. False if the peer is gone. */
bool channel_sleep(struct channel_end *end, const _Atomic u32 *word, u32 number, s64 timeout_ns);

/* Takes the bytes that have woken us, without sleeping. False if the peer is gone. */
bool channel_look(struct channel_end *end);

/* Takes some of what is in the socket; false if it was empty. */
bool channel_drain(struct channel_end *end);
