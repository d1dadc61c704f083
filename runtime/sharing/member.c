#include "runtime/sharing/member.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/error.h"

enum {
	SPINS_BEFORE_YIELDING = 64,
	MOST_DOUBLINGS = 6, /* of the pause between two spins */
	/* Outlasts a preemption, but not a host's helper that waits for the waiter. */
	LONGEST_WAIT_NS = 200 * NS_PER_MS,
};

static bool are_workers(const struct member *member)
{
	return member->fd >= 0;
}

static int prepare_lives(struct commons *commons)
{
	pthread_mutexattr_t kind;
	int err = pthread_mutexattr_init(&kind)					      ?:
			  pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED) ?:
			  pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);

	for (u32 i = 0; !err && i < MAX_SEATS; i++)
		err = pthread_mutex_init(&commons->seats[i].life, &kind);
	return err;
}

static void vacate(struct seat *seat)
{
	STORE_RELEASE(seat->epoch, 0);
	STORE_RELEASE(seat->token, 0);
}

/* Succeeds unless a worker that is alive holds it. */
static bool take_life(struct seat *seat)
{
	const int err = pthread_mutex_trylock(&seat->life);

	if (err == EOWNERDEAD) {
		vacate(seat);
		pthread_mutex_consistent(&seat->life);
	}
	return !err || err == EOWNERDEAD;
}

static bool take_seat(struct member *member, u32 number, u32 serial)
{
	struct commons *commons = member->commons;
	struct seat *seat = &commons->seats[number];
	const u32 token = (serial % (UINT32_MAX / MAX_SEATS) + 1) * MAX_SEATS + number;

	if ((are_workers(member) && !take_life(seat)) ||
	    !__sync_bool_compare_and_swap(&seat->token, 0, token))
		return false;
	STORE_RELEASE(seat->program, member->is.program);
	member->seat = seat;
	member->token = token;
	for (u32 count; (count = LOAD_ONCE(commons->seat_count)) <= number;)
		__sync_bool_compare_and_swap(&commons->seat_count, count, number + 1);
	return true;
}

static int map_commons(struct member *member, struct kelp_error *error)
{
	void *head =
		mmap(NULL, COMMONS_HEAD_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, member->fd, 0);

	if (head == MAP_FAILED)
		return error_errno(error, "cannot map the state that is shared");
	member->commons = head;
	errno = member->is.sponsor ? 0 : prepare_lives(member->commons);
	return errno ? error_errno(error, "workers share maps through set_robust_list(2)") : 0;
}

int member_join(struct member *member, struct commons *commons, int fd, struct kelp_error *error)
{
	u32 serial;
	int err;

	member->commons = commons;
	member->fd = commons ? -1 : fd;
	err = commons ? 0 : map_commons(member, error);
	if (err || !member->commons)
		return err;
	if (!member->is.sponsor)
		member->commons->epoch = 1;
	serial = __sync_fetch_and_add(&member->commons->tokens_made, 1);
	for (u32 number = 0; number < MAX_SEATS; number++)
		if (take_seat(member, number, serial))
			return 0;
	return error_limit(error, "at most %d handles can share state", MAX_SEATS);
}

void member_quit(struct member *member)
{
	if (member->seat)
		vacate(member->seat);
	if (member->seat && are_workers(member))
		pthread_mutex_unlock(&member->seat->life);
	member->seat = NULL;
}

bool member_is_alive(const struct member *asker, u32 token)
{
	struct seat *seat = &asker->commons->seats[token % MAX_SEATS];

	if (!token || LOAD_ACQUIRE(seat->token) != token)
		return false;
	if (!are_workers(asker) || token == asker->token || !take_life(seat))
		return true;
	pthread_mutex_unlock(&seat->life);
	return false;
}

bool program_is_open(const struct member *asker, u32 program)
{
	struct commons *commons = asker->commons;

	for (u32 i = 0; i < LOAD_ACQUIRE(commons->seat_count); i++)
		if (LOAD_ACQUIRE(commons->seats[i].program) == program &&
		    member_is_alive(asker, LOAD_ACQUIRE(commons->seats[i].token)))
			return true;
	return false;
}

/*
 * Backing off lets the owner do several operations while the map's lines are in its cache.
 * One that takes long has lost its processor, or its life.
 */
/* NOLINTNEXTLINE(readability-non-const-parameter): it overlooks the atomic stores. */
bool lock_take(const struct member *member, u32 *lock, u32 *is_wanted)
{
	for (u32 spins = 0;; spins += spins < SPINS_BEFORE_YIELDING) {
		const bool is_long = spins == SPINS_BEFORE_YIELDING;
		u32 owner = LOAD_ONCE(*lock);

		if ((!owner || (is_long && !member_is_alive(member, owner))) &&
		    __atomic_compare_exchange_n(lock, &owner, member->token, false,
						__ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
			if (spins && is_wanted)
				STORE_ONCE(*is_wanted, false);
			return owner;
		}
		if (is_wanted && !LOAD_ONCE(*is_wanted))
			STORE_ONCE(*is_wanted, true);
		if (is_long)
			sched_yield();
		for (u32 i = 0; !is_long && i < 1U << MIN(spins, MOST_DOUBLINGS); i++)
			cpu_relax();
	}
}

/* With the fence in member_retire(), this member misses what is retired or is seen to be in. */
void member_enter(struct member *member)
{
	STORE_RELEASE(member->seat->epoch, LOAD_ACQUIRE(member->commons->epoch));
	atomic_thread_fence(memory_order_seq_cst);
}

/* Members that take turns so never find anything of each other's still too young. */
void member_leave(struct member *member)
{
	STORE_RELEASE(member->seat->epoch, 0);
	if (member->has_retired)
		__sync_fetch_and_add(&member->commons->epoch, 1);
	member->has_retired = false;
}

u64 member_retire(struct member *member)
{
	member->has_retired = true;
	atomic_thread_fence(memory_order_seq_cst);
	return LOAD_ONCE(member->commons->epoch) * MAX_SEATS + member->token % MAX_SEATS;
}

/* Returns the seat that keeps the horizon from passing @epoch, or NULL. */
static const struct seat *move_horizon(struct member *member, u64 epoch)
{
	struct commons *commons = member->commons;
	const struct seat *last = NULL;
	u64 horizon;

	if (LOAD_ONCE(commons->epoch) == epoch)
		__sync_bool_compare_and_swap(&commons->epoch, epoch, epoch + 1);
	horizon = LOAD_ACQUIRE(commons->epoch);
	atomic_thread_fence(memory_order_seq_cst);
	for (u32 i = 0; i < LOAD_ACQUIRE(commons->seat_count); i++) {
		const struct seat *seat = &commons->seats[i];
		const u64 entered = LOAD_ACQUIRE(seat->epoch);

		if (entered && entered < horizon && seat != member->seat) {
			horizon = entered;
			last = seat;
		}
	}
	member->horizon = MAX(member->horizon, horizon);
	return member->horizon > epoch ? NULL : last;
}

/* A member that died in a call would hold the horizon back for ever. Asking after it ends that. */
static bool others_have_left(struct member *member, u64 epoch)
{
	const struct seat *last = epoch < member->horizon ? NULL : move_horizon(member, epoch);

	if (last && are_workers(member))
		member_is_alive(member, LOAD_ACQUIRE(last->token));
	return !last;
}

/* What a member does to its own pointers must not depend on where its batches end. */
bool member_may_reuse(struct member *member, u64 stamp)
{
	const u64 epoch = stamp / MAX_SEATS;

	return others_have_left(member, epoch) && (stamp % MAX_SEATS == member->token % MAX_SEATS ||
						   epoch < LOAD_ONCE(member->seat->epoch));
}

void member_await_reuse(struct member *member, u64 stamp)
{
	u64 deadline;

	if (member_may_reuse(member, stamp) || member->horizon == member->stuck_horizon)
		return;
	member_leave(member);
	deadline = monotonic_ns() + LONGEST_WAIT_NS;
	while (!others_have_left(member, stamp / MAX_SEATS)) {
		if (monotonic_ns() > deadline) {
			member->stuck_horizon = member->horizon;
			break;
		}
		sched_yield();
	}
	member_enter(member);
}
