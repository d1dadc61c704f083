/* Reports on a loaded object. Each takes it only as far along the road to code as it needs. */
#include "bytecode/abi/context.h"
#include "bytecode/inspect/inspect.h"
#include "bytecode/inspect/listing.h"
#include "engine/operations.h"

static int report_verdict(struct engine *engine, enum kelp_report report, FILE *out,
			  struct kelp_error *error)
{
	const struct verify_options options = {
		.json = report == KELP_REPORT_VERIFY_JSON ? out : NULL,
		.states = report == KELP_REPORT_VERIFY_STATES ? out : NULL,
	};
	const int err = load_verify(engine, options, error);
	const struct program *program = engine->program;

	if (!err && !options.json)
		fprintf(out, "%s: %s program '%s' is accepted (%u instruction%s)\n",
			engine->object.name, program_type(program->type)->name, program->name,
			program->insns.count, program->insns.count == 1 ? "" : "s");
	return err;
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

	switch (report) {
	case KELP_REPORT_INSPECT:
	case KELP_REPORT_INSPECT_JSON:
		return object_inspect(&engine->object, report == KELP_REPORT_INSPECT_JSON, out,
				      call->error);
	case KELP_REPORT_VERIFY:
	case KELP_REPORT_VERIFY_JSON:
	case KELP_REPORT_VERIFY_STATES:
		return load_choose_entry(call) ?: report_verdict(engine, report, out, call->error);
	case KELP_REPORT_ASSEMBLY:
	case KELP_REPORT_INSTRUCTIONS:
		return load_choose_entry(call) ?: report_bytecode(engine, report, out, call->error);
	case KELP_REPORT_IR:
	case KELP_REPORT_MACHINE_CODE:
		return load_choose_entry(call) ?: report_code(engine, report, out, call->error);
	case KELP_REPORT_CLASSIC: /* the host makes it */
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
