/*
 * Proves a program with the cheapest policy that can.
 *
 * Each attempt is a whole proof or nothing, and all draw on one budget.
 */
#include "base/error.h"
#include "verifier/check/check.h"
#include "verifier/guard/guard.h"
#include "verifier/linux/linux.h"
#include "verifier/search/policy.h"
#include "verifier/timers.h"
#include "verifier/walk/live.h"
#include "verifier/walk/walk.h"

enum {
	BASE_BUDGET = 32 << 20,
	BUDGET_PER_INSN = 64,
	/* A closer look may show that no address is used as a number. It gets only so much work. */
	ADDRESS_PATIENCE = 4, /* times that so far */
	LEAST_ADDRESS_WORK = 1 << 15,
	BRIEF_SHARE = 16, /* of the budget, for work that no verdict depends on */
};

struct attempt {
	struct verifier *verifier;
	struct facts *facts;
	struct policy policy;
	struct policy next; /* after a refusal, if @has_next */
	bool has_next;
	bool guards;
	state_observer *observe;
	void *observer;
	struct refusal refusal;
	bool makes_up_addresses;
	u64 reached_insns;
};

static int prove(void *argument)
{
	struct proof *proof = argument;
	struct verifier *verifier = proof->verifier;
	const u32 functions = proof->program->functions.count;

	if (!verifier->routines) {
		check_structure(proof);
		verifier->routines = arena_new(&verifier->arena, struct routine, functions);
	}
	lay_out_frames(proof);
	if (!verifier->apartness)
		verifier->apartness = arena_new(&verifier->arena, enum apartness, functions);
	if (proof->may_guard && !verifier->bars_guard)
		verifier->bars_guard =
			arena_new(&verifier->arena, bool, proof->program->insns.count);
	prepare_focus(proof);
	if (proof->may_guard)
		proof->guarding = arena_new(&proof->arena, struct guarding, 1);
	/* A stack map that had to bar a place was wrong for the paths before. */
	for (u32 barred = UINT32_MAX; barred != proof->barred.count && !proof->must_repeat;) {
		barred = proof->barred.count;
		proof->walk->expanded_insns = 0;
		explore(proof);
	}
	if (proof->guarding && !proof->must_repeat)
		finish_guards(proof);
	return 0;
}

static int guard_states(void *proof)
{
	return arena_try(&((struct proof *)proof)->arena, prove, proof, NULL);
}

static int guard_facts(void *proof)
{
	return arena_try(&((struct proof *)proof)->facts->arena, guard_states, proof, NULL);
}

/* As run_attempt(), or -EAGAIN if it has changed which frames are shared. */
static int try_attempt(struct attempt *attempt)
{
	struct verifier *verifier = attempt->verifier;
	const struct verify_options *options = verifier->options;
	struct search search = { .policy = attempt->policy };
	struct walk walk = { 0 };
	struct proof proof = {
		.verifier = verifier,
		.program = verifier->program,
		.facts = attempt->facts,
		.refusal = &attempt->refusal,
		.precision = { search.policy.tracks_all, search.policy.splits_ranges,
			       search.policy.reasons },
		.walk = &walk,
		.search = &search,
		.may_guard = attempt->guards,
		.observe = attempt->observe,
		.observer = attempt->observer,
	};
	int result;

	facts_release(attempt->facts);
	attempt->facts->program = verifier->program;
	attempt->facts->exact_len = options->has_exact_len ? (s64)options->exact_len : -1;
	verifier->makes_up_addresses = attempt->makes_up_addresses;
	attempt->facts->makes_up_addresses = attempt->facts->needs_run =
		attempt->makes_up_addresses;
	attempt->refusal = (struct refusal){ .loop = NO_PC };
	result = arena_try(&verifier->arena, guard_facts, &proof, NULL);
	/* The facts' arena may have been left from within, by a failure of another. */
	attempt->facts->arena.escape = NULL;
	attempt->reached_insns = proof.reached_insns;
	attempt->next = search.policy;
	attempt->has_next = result == -EACCES && !proof.must_repeat && !attempt->observe &&
			    look_closer(&attempt->next, &proof);
	attempt->facts->memory =
		verifier->arena.size + proof.arena.size + attempt->facts->arena.size;
	arena_release(&proof.arena);
	return proof.must_repeat && result != -ENOMEM ? -EAGAIN : result;
}

/* Returns 0, -EACCES with the refusal filled in, or -ENOMEM. */
static int run_attempt(struct attempt *attempt)
{
	int result;

	do
		result = try_attempt(attempt);
	while (result == -EAGAIN);
	return result;
}

/* The policies differ in what they can prove, so the refusal that counts is the one furthest on. */
static bool is_more_telling(const struct attempt *attempt, const struct attempt *earlier)
{
	if (attempt->refusal.is_limit)
		return false;
	if (attempt->reached_insns != earlier->reached_insns)
		return attempt->reached_insns > earlier->reached_insns;
	return !earlier->policy.reasons || attempt->policy.reasons;
}

/*
 * Leaves in @final the attempt that succeeded, or the one whose refusal is the most telling.
 * Sets @wants_addresses if made-up ones might have taken some attempt further.
 */
static int climb(struct attempt *final, bool *wants_addresses)
{
	struct verifier *verifier = final->verifier;
	const u64 budget = verifier->budget;
	struct attempt attempt = *final;
	bool is_first = true;
	int result;

	attempt.next = attempt.policy;
	do {
		bool is_telling;

		attempt.policy = attempt.next;
		result = run_attempt(&attempt);
		is_telling = is_first || !result || attempt.refusal.is_structural ||
			     is_more_telling(&attempt, final);
		if (result == -EACCES && attempt.refusal.is_of_address &&
		    !attempt.makes_up_addresses) {
			*wants_addresses = true;
			attempt.has_next &= is_first || attempt.refusal.pc != final->refusal.pc;
			verifier->budget = MIN(verifier->budget, ADDRESS_PATIENCE * verifier->work +
									 LEAST_ADDRESS_WORK);
		} else if (is_telling && !attempt.refusal.is_limit) {
			verifier->budget = budget;
		}
		if (is_telling)
			*final = attempt;
		is_first = false;
	} while (attempt.has_next);
	if (result == -EACCES && attempt.refusal.is_limit && !final->refusal.is_limit &&
	    verifier->budget == budget)
		refusal_add_limit(&final->refusal, &attempt.refusal);
	verifier->budget = budget;
	return result;
}

/* Real addresses give the faster code, so they are tried first. */
static int climb_twice(struct attempt *final)
{
	struct attempt made_up = *final;
	bool wants_addresses = false;
	int result = climb(final, &wants_addresses);

	if (result != -EACCES || !wants_addresses)
		return result;
	made_up.makes_up_addresses = true;
	result = climb(&made_up, &wants_addresses);
	/* Where an address has become a number that is then followed, the first can say how. */
	if (result != -EACCES || !made_up.refusal.finds_number ||
	    made_up.refusal.pc != final->refusal.pc)
		*final = made_up;
	return result;
}

/* Climbs on from @attempt for at most @work. */
static int climb_guarded(struct attempt *attempt, u64 work)
{
	struct verifier *verifier = attempt->verifier;
	const u64 budget = verifier->budget;
	int result;

	attempt->guards = true;
	verifier->budget = verifier->work + work;
	result = climb_twice(attempt);
	verifier->budget = budget;
	return result;
}

static struct attempt first_attempt(struct verifier *verifier, struct facts *facts)
{
	return (struct attempt){ .verifier = verifier,
				 .facts = facts,
				 .policy = first_policy(verifier->options),
				 .makes_up_addresses = verifier->options->must_make_up };
}

/* Climbs on from @attempt, and takes the place of @best if that saves a guard. */
static int shed(struct attempt *best, struct attempt attempt, u64 work)
{
	struct facts facts = { 0 };
	int result;

	attempt.facts = &facts;
	result = climb_guarded(&attempt, work);
	if (!result && facts.guards.count >= best->facts->guards.count)
		result = -EACCES;
	if (!result) {
		SWAP(facts, *best->facts);
		attempt.facts = best->facts;
		*best = attempt;
	}
	facts_release(&facts);
	return result;
}

/*
 * Only a refusal tells the search where to look more closely. So each guard in turn is barred,
 * while the @work lasts. The last cannot go, or the proof without guards would have succeeded.
 */
static int shed_guards(struct attempt *best, const struct attempt *furthest, u64 work)
{
	struct verifier *verifier = best->verifier;
	const struct facts *facts = best->facts;
	const u64 end = verifier->work + work;
	int result = facts->guards.count > 1 ? shed(best, *furthest, work / 2) : 0;

	for (u32 pc = 0; result != -ENOMEM && facts->guards.count > 1 && verifier->work < end;
	     pc++) {
		const u32 next = vec_partition(site, &facts->guards, site->pc < pc);

		if (next == facts->guards.count)
			break;
		pc = facts->guards.at[next].pc;
		verifier->bars_guard[pc] = true;
		result = shed(best, *best,
			      (end - verifier->work) / MIN(facts->guards.count - next, 4));
		verifier->bars_guard[pc] = !result;
	}
	return result == -ENOMEM ? result : 0;
}

/* Takes the place of the refused attempt @final, unless it meets a limit. */
static int add_guards(struct attempt *final)
{
	const struct attempt refused = *final;
	const u64 budget = final->verifier->budget;
	struct attempt guarded = first_attempt(final->verifier, final->facts);
	const int result = climb_guarded(&guarded, budget);

	if (!result || !guarded.refusal.is_limit)
		*final = guarded;
	return result ?: shed_guards(final, &refused, budget / BRIEF_SHARE);
}

/* A search that finds nothing is cut short, unless guards turn out to be of no help. */
static int climb_or_guard(struct attempt *final)
{
	struct verifier *verifier = final->verifier;
	const struct attempt first = *final;
	const u64 budget = verifier->budget;
	bool was_cut;
	int result;

	verifier->budget = budget / 2;
	result = climb_twice(final);
	was_cut = verifier->work > verifier->budget;
	verifier->budget = budget;
	if (result != -EACCES || final->refusal.is_structural)
		return result;
	result = add_guards(final);
	if (result != -EACCES || !was_cut)
		return result;
	*final = first;
	verifier->budget = verifier->work + budget;
	return climb_twice(final);
}

static bool guards_would_do(struct verifier *verifier)
{
	struct facts facts = { 0 };
	struct attempt guarded = first_attempt(verifier, &facts);
	const int result = climb_guarded(&guarded, verifier->budget / BRIEF_SHARE);

	facts_release(&facts);
	return !result;
}

/* Attempts are deterministic, so the one that counts can be run again for those who watch. */
static int replay(struct attempt attempt, state_observer *observe, void *observer)
{
	attempt.verifier->work = 0;
	attempt.verifier->routines = NULL;
	attempt.observe = observe;
	attempt.observer = observer;
	return run_attempt(&attempt);
}

static u64 usual_budget(const struct program *program)
{
	const u64 usual = BASE_BUDGET + (u64)BUDGET_PER_INSN * program->insns.count;

	return usual * CONFIG_VERIFIER_BUDGET / 100;
}

int verify(const struct program *program, const struct verify_options *options, struct facts *facts,
	   struct kelp_error *error)
{
	static const struct verify_options defaults;
	struct verifier verifier = {
		.program = program,
		.type = program_type(program->type),
		.options = options ?: &defaults,
		.shares = options && options->must_share,
		.budget = options && options->budget ? options->budget : usual_budget(program),
	};
	struct attempt final = first_attempt(&verifier, facts);
	struct listing listing = { .out = verifier.options->states, .program = program };
	u64 work;
	int result;

	options = verifier.options;
	*facts = (struct facts){ .program = program };
	if (options->has_exact_len && options->exact_len > KELP_MAX_PACKET)
		return error_input(error, "a packet has at most %u bytes", KELP_MAX_PACKET);
	result = options->may_guard ? climb_or_guard(&final) : climb_twice(&final);
	work = verifier.work;
	if (result == -EACCES && !options->may_guard && !final.refusal.is_structural)
		final.refusal.guards_would_do = guards_would_do(&verifier);
	if (listing.out && result != -ENOMEM && !final.refusal.is_structural)
		result = replay(final, list_state, &listing);
	if (options->observe && !result)
		result = replay(final, options->observe, options->observer);
	arena_release(&verifier.arena);
	facts->work = work;
	if (!result && facts->timer_callbacks.count) {
		result = verify_callbacks(facts, options, options->budget ?: usual_budget(program),
					  error);
		if (result)
			return result;
	}
	if (!result && options->finds_liberties && !options->timer)
		result = find_liberties(facts, options->budget);
	if (options->json && result != -ENOMEM)
		result =
			report_json(options->json, facts, result ? &final.refusal : NULL) ?: result;
	if (result == -ENOMEM)
		return error_no_memory(error);
	return result ? report_refusal(program, &final.refusal, error) : 0;
}

void facts_release(struct facts *facts)
{
	release_callbacks(facts);
	arena_release(&facts->arena);
	*facts = (struct facts){ 0 };
}
