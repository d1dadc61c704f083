/*
 * One run's part in the commons: its seat, its locks, and the epochs that keep its pointers good.
 *
 * A member reads maps without locks, and only between member_enter() and member_leave(). What is
 * taken out of a map bears the epoch of that moment, and is not used again until every member that
 * might still see it has left.
 */
#pragma once

#include "runtime/sharing/commons.h"

enum { SECRET_WORDS = 16 };

/* What a host tells each member. It crosses the sandbox, and so has no padding. */
struct membership {
	u32 cpus; /* 0 for a run that shares nothing */
	u32 cpu;
	u32 program;  /* not 0, the same for clones, and never used again */
	u32 sponsor;  /* the program through which it joins, or 0 for the first member */
	u64 identity; /* a hash of its object */
	u64 secret[SECRET_WORDS];
};

struct member {
	struct membership is;
	struct commons *commons; /* NULL until it has joined */
	int fd;			 /* of a worker's commons; otherwise -1 */
	struct seat *seat;
	u32 token; /* its seat's number, and above that a count that tells its tenants apart */
	u64 program_bit;   /* in a lot's users */
	u32 directory_use; /* how deep it is in directory_lock() */
	u32 *held;	   /* the bpf_spin_lock that its program holds, or NULL */
	u64 horizon;	   /* the others have left all epochs before this */
	u64 stuck_horizon; /* which it has waited in vain to see move */
	bool has_retired;
};

/* Takes a seat in the @commons of this process, or for NULL in the one that @fd holds. */
int member_join(struct member *member, struct commons *commons, int fd, struct kelp_error *error);
void member_quit(struct member *member);

/* Whether the member with this @token is neither closed nor dead. */
bool member_is_alive(const struct member *asker, u32 token);
bool program_is_open(const struct member *asker, u32 program);

/*
 * A lock is a word that holds its owner's token. Returns whether the last owner died in it.
 * While it waits it keeps *@is_wanted set, unless that is NULL.
 */
bool lock_take(const struct member *member, u32 *lock, u32 *is_wanted);

/* NOLINTNEXTLINE(readability-non-const-parameter): it overlooks the atomic store. */
static inline void lock_give(u32 *lock)
{
	STORE_RELEASE(*lock, 0);
}

/* Gives up any lock that the member's program holds. */
static inline void member_unlock(struct member *member)
{
	if (member->held)
		lock_give(member->held);
	member->held = NULL;
}

void member_enter(struct member *member);
void member_leave(struct member *member);

/* A stamp, never 0, for what has just been made unreachable. */
u64 member_retire(struct member *member);

/* Whether no member can still see what bears the @stamp, but for the one that retired it. */
bool member_may_reuse(struct member *member, u64 stamp);

/* Waits for that, though not for long. The member must hold no lock, and no pointer into a map. */
void member_await_reuse(struct member *member, u64 stamp);
