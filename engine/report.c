/* Reports on a loaded object. Each takes it only as far along the road to code as it needs. */
#include <jansson.h>

#include "bytecode/abi/context.h"
#include "bytecode/inspect/inspect.h"
#include "bytecode/inspect/listing.h"
#include "bytecode/text.h"
#include "engine/operations.h"
#include "verifier/explain/refusal.h"

static void print_count(FILE *out, u32 count, const char *one, const char *many)
{
	if (count)
		fprintf(out, ", %u %s", count, count == 1 ? one : many);
}

static void print_acceptance(FILE *out, const struct facts *facts)
{
	const struct program *program = facts->program;

	fprintf(out, "%s: %s program '%s' is accepted (%u instruction%s", program->object->name,
		program_type(program->type)->name, program->name, program->insns.count,
		program->insns.count == 1 ? "" : "s");
	print_count(out, facts->guards.count, "guard", "guards");
	print_count(out, facts->liberties.count, "liberty", "liberties");
	fputs(facts->is_reviewed && !facts->liberties.count ? ", no liberties)\n" : ")\n", out);
	report_guards(out, facts);
	report_liberties(out, facts);
}

static int report_verdict(struct engine *engine, enum kelp_report report, FILE *out,
			  struct kelp_error *error)
{
	const struct verify_options options = {
		.json = report == KELP_REPORT_VERIFY_JSON ? out : NULL,
		.states = report == KELP_REPORT_VERIFY_STATES ? out : NULL,
		.finds_liberties = engine->options.flags & KELP_LINUX,
	};
	const struct facts *facts = &engine->main.facts;
	const int err = load_verify(engine, options, error);

	if (err)
		return err;
	if (!options.json)
		print_acceptance(out, facts);
	if (!facts->liberties.count)
		return 0;
	return error_refused(error, "%s: Linux would refuse program '%s'", engine->object.name,
			     engine->program->name);
}

static int report_only_liberties(struct engine *engine, FILE *out, struct kelp_error *error)
{
	const int err =
		load_verify(engine, (struct verify_options){ .finds_liberties = true }, error);

	if (!err)
		report_liberties(out, &engine->main.facts);
	return err;
}

/* On one line: a refusal's first, or all of another message. */
static void print_cause(FILE *out, const char *object_name, const struct kelp_error *failure)
{
	const char *text = failure->message;
	size_t length;

	if (failure->kind != KELP_ERROR_REFUSED && text_starts_with(text, object_name))
		text += strlen(object_name) + strspn(text + strlen(object_name), ": ");
	while ((length = strcspn(text, "\n")) && text[length] &&
	       failure->kind != KELP_ERROR_REFUSED) {
		fprintf(out, "%.*s%s ", (int)length, text, text[length - 1] == ':' ? "" : ";");
		text += length + strspn(text + length, "\n ");
	}
	fprintf(out, "%.*s\n", (int)length, text);
}

static void report_failure(const struct engine *engine, enum kelp_report report, FILE *out,
			   const struct kelp_error *failure)
{
	const char *name = engine->object.entries.at[engine->entry].name;
	const bool is_refused = failure->kind == KELP_ERROR_REFUSED;
	json_t *json;

	if (report == KELP_REPORT_VERIFY) {
		fprintf(out, "%s: program '%s' %s: ", engine->object.name, name,
			is_refused ? "is refused" : "cannot be loaded");
		print_cause(out, engine->object.name, failure);
	} else if (!is_refused) {
		json = json_pack("{s:s, s:b, s:{s:s, s:s}}", "program", name, "verified", false,
				 "error", "kind",
				 failure->kind == KELP_ERROR_INPUT ? "input" : "unsupported",
				 "message", failure->message);
		if (!json_dumpf(json, out, JSON_COMPACT))
			fputc('\n', out);
		json_decref(json);
	}
}

static bool has_runnable_entry(const struct object *object)
{
	vec_for_each(entry, &object->entries)
		if (!entry->foreign_type)
			return true;
	return false;
}

/* A line for each program. The error is that of the first to fail, in full. */
static int report_verdicts(struct engine *engine, enum kelp_report report, FILE *out,
			   struct kelp_error *error)
{
	const bool skips_foreign = has_runnable_entry(&engine->object);
	struct kelp_error failure;
	int first = 0;

	for (engine->entry = 0; engine->entry < engine->object.entries.count; engine->entry++) {
		const int err = report_verdict(engine, report, out, &failure);
		const bool is_reported = engine->main.facts.liberties.count;

		facts_release(&engine->main.facts);
		if (!err)
			continue;
		if (failure.kind == KELP_ERROR_SYSTEM)
			return error_set(error, failure.kind, err, "%s", failure.message);
		if (!is_reported)
			report_failure(engine, report, out, &failure);
		if (!first &&
		    !(skips_foreign && engine->object.entries.at[engine->entry].foreign_type))
			first = error_set(error, failure.kind, err, "%s", failure.message);
	}
	return first;
}

/* JSON stays one value where a program can be chosen, and the listing of states needs one. */
static bool wants_every_program(const struct call *call)
{
	const struct object *object = &call->engine->object;

	if (call->name || object->entries.count < 2 ||
	    call->args->mode == KELP_REPORT_VERIFY_STATES)
		return false;
	return call->args->mode == KELP_REPORT_VERIFY || object_find_entry(object, NULL, NULL) < 0;
}

static int report_bytecode(struct engine *engine, enum kelp_report report, FILE *out,
			   struct kelp_error *error)
{
	const struct program *program;
	const int err = object_link_unchecked(&engine->object, engine->entry, &program, error);

	if (err)
		return err;
	if (report == KELP_REPORT_ASSEMBLY)
		return program_list(program, out, error);
	if (program->maps.count)
		return error_input(
			error, "%s: bare instructions cannot hold maps or data, such as '%s'",
			engine->object.name, engine->object.maps.at[program->maps.at[0]].name);
	fwrite(program->insns.at, sizeof(struct insn), program->insns.count, out);
	return 0;
}

static int report_code(struct engine *engine, enum kelp_report report, FILE *out,
		       struct kelp_error *error)
{
	struct jit_options options = load_jit_options(engine);
	struct unit *unit = &engine->main;
	int err;

	options.target = engine->options.target;
	options.ir = report == KELP_REPORT_IR ? out : NULL;
	err = load_verify(engine, (struct verify_options){ 0 }, error) ?:
		      load_create_instance(engine, error);
	if (err)
		return err;
	err = jit_compile(&unit->facts, engine->instance, &options, &unit->code, error);
	if (!err && !options.ir)
		fwrite(unit->code.bytes, 1, unit->code.text_size, out);
	return err;
}

static int write_report(const struct call *call, FILE *out)
{
	const enum kelp_report report = call->args->mode;
	struct engine *engine = call->engine;

	load_take_options(call);
	switch (report) {
	case KELP_REPORT_INSPECT:
	case KELP_REPORT_INSPECT_JSON:
		return object_inspect(&engine->object, report == KELP_REPORT_INSPECT_JSON, out,
				      call->error);
	case KELP_REPORT_VERIFY:
	case KELP_REPORT_VERIFY_JSON:
	case KELP_REPORT_VERIFY_STATES:
		if (wants_every_program(call))
			return report_verdicts(engine, report, out, call->error);
		return load_choose_entry(call) ?: report_verdict(engine, report, out, call->error);
	case KELP_REPORT_LIBERTIES:
		return load_choose_entry(call) ?: report_only_liberties(engine, out, call->error);
	case KELP_REPORT_ASSEMBLY:
	case KELP_REPORT_INSTRUCTIONS:
		return load_choose_entry(call) ?: report_bytecode(engine, report, out, call->error);
	case KELP_REPORT_IR:
	case KELP_REPORT_MACHINE_CODE:
		return load_choose_entry(call) ?: report_code(engine, report, out, call->error);
	case KELP_REPORT_CLASSIC: /* the host makes these */
	case KELP_REPORT_COMPILED:
	case KELP_REPORT_SOCKET_FILTER:
		break;
	}
	return error_input(call->error, "there is no report number %u", report);
}

int serve_report(const struct call *call)
{
	struct reply_stream stream;
	FILE *out = reply_stream_open(&stream, call->reply);

	if (!out)
		return error_no_memory(call->error);
	return reply_stream_close(&stream, write_report(call, out), call->error);
}
