#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "bytecode/abi/context.h"
#include "bytecode/inspect/listing.h"
#include "fuzz/oracles/oracles.h"
#include "fuzz/oracles/soundness.h"

enum {
	MAX_FUEL = 5000,
	MAX_LENGTH = 1500,
	REPORTS_EVERY = 8,
	REASONS_EVERY = 4,
	SHARES_EVERY = 5,
	MAKES_UP_EVERY = 11,
	UNGUARDED_EVERY = 29
};

static s64 read_setting(const char *line, const char *name, s64 otherwise)
{
	const char *found = strstr(line, name);

	return found ? strtoll(found + strlen(name), NULL, 10) : otherwise;
}

struct trial_settings trial_read(const u8 *text, size_t size)
{
	char line[80] = "", name[16] = "";
	struct trial_settings settings = { 0 };

	memcpy(line, text, MIN(size, sizeof(line) - 1));
	if (sscanf(line, "# trial: type=%15s", name) != 1)
		*line = '\0';
	for (enum kelp_type type = KELP_TYPE_AUTO; type <= KELP_TYPE_CLASSIC; type++)
		if (!strcmp(name, program_type(type)->name))
			settings.type = type;
	settings.fuel = MIN((u64)read_setting(line, "fuel=", 600) - 1, MAX_FUEL) + 1;
	settings.length = MIN(MAX(read_setting(line, "length=", -1), -1), MAX_LENGTH);
	settings.seed = read_setting(line, "seed=", 0);
	return settings;
}

void trial_write(const struct trial_settings *settings, FILE *out)
{
	fprintf(out, "# trial: type=%s fuel=%" PRIu64 " length=%" PRId64 " seed=%" PRIu64 "\n",
		program_type(settings->type)->name, settings->fuel, settings->length,
		settings->seed);
}

void trial_show(enum source_format format, const u8 *bytes, size_t size,
		const struct trial_settings *settings, FILE *out)
{
	const struct program *program;
	struct kelp_error error;
	struct object object;

	trial_write(settings, out);
	if (object_load(&object, format, "trial", bytes, size, &error) ||
	    object_link_unchecked(&object, 0, &program, &error) ||
	    program_list(program, out, &error))
		fprintf(out, "# %s\n", error.message);
	object_release(&object);
}

/* Leaves @facts without a program unless that is accepted. */
static int prove(struct trial *trial, const struct program *program, s64 length,
		 struct facts *facts, struct kelp_error *error)
{
	const struct verify_options options = {
		.has_exact_len = length >= 0,
		.exact_len = length,
		.budget = VERIFIER_BUDGET,
		.must_reason = trial->settings.seed % REASONS_EVERY == 1,
		.must_share = trial->settings.seed % SHARES_EVERY < 2,
		.must_make_up = trial->settings.seed % MAKES_UP_EVERY == 3,
		.may_guard = trial->settings.seed % UNGUARDED_EVERY,
		.first_guard = trial->guard_count,
		.observe = claims_record,
		.observer = trial->claims,
	};
	const u64 start = cost_clock();
	const int err = verify(program, &options, facts, error);

	cost_check_verifying(start, facts, options.may_guard);
	require(!err || !strstr(error->message, "internal error: the verifier"), "%s",
		error->message);
	if (err)
		facts_release(facts);
	trial->guard_count += facts->guards.count;
	if (!(trial->settings.seed % REPORTS_EVERY))
		check_reports(program, &options, err);
	return err;
}

static void prove_all(struct trial *trial, size_t size, struct kelp_error *error)
{
	/* Backwards, so that the error that remains is that of the first. */
	for (u32 entry = MIN(trial->object.entries.count, MAX_PROGRAMS); entry--;) {
		const struct program *program;
		const u64 start = cost_clock();
		const int err =
			object_link(&trial->object, entry, trial->settings.type, &program, error);

		cost_check_loading(start, size);
		if (err)
			continue;
		if (!prove(trial, program, -1, &trial->facts[entry], error))
			trial->subject = &trial->facts[entry];
		if (!entry && trial->settings.length >= 0 &&
		    !prove(trial, program, trial->settings.length, &trial->promised, error))
			trial->subject = &trial->promised;
	}
}

static u32 run_subject(struct trial *trial)
{
	const bool is_first = trial->subject == trial->facts || trial->subject == &trial->promised;
	const u32 traits =
		check_agreement(trial) | (trial->subject->guards.count ? BIT(TRAIT_GUARDED) : 0);

	return is_first ? BIT(TRAIT_ACCEPTED) | traits : 0;
}

u32 trial_run(enum source_format format, const u8 *bytes, size_t size,
	      const struct trial_settings *settings, struct kelp_error *error)
{
	struct trial trial = { .settings = *settings, .claims = claims_create() };
	const u64 start = cost_clock();
	const int err = object_load(&trial.object, format, "trial", bytes, size, error);
	u32 traits = !err << TRAIT_LOADED;

	cost_check_loading(start, size);
	if (!err && !(settings->seed % REPORTS_EVERY))
		check_inspection(&trial.object);
	if (!err)
		prove_all(&trial, size, error);
	if (trial.subject)
		traits |= run_subject(&trial);
	for (u32 entry = 0; entry < MAX_PROGRAMS; entry++)
		facts_release(&trial.facts[entry]);
	facts_release(&trial.promised);
	claims_destroy(trial.claims);
	object_release(&trial.object);
	return traits;
}
