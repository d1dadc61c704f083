#include "engine/prove.h"

#include <jansson.h>
#include <stdlib.h>

#include "base/error.h"

/* The instruction that the verifier's JSON @verdict refuses, or a negative errno. */
static s64 refused_pc(const char *verdict)
{
	json_t *json = json_loads(verdict, 0, NULL);
	json_int_t pc = -ENOMEM;

	json_unpack(json, "{s:{s:I}}", "refusal", "instruction", &pc);
	json_decref(json);
	return pc;
}

static int refuse_unresolved(const struct program *program, const struct unresolved *unresolved,
			     struct kelp_error *error)
{
	const struct source_line *line = program_line(program, unresolved->pc);
	const int code =
		error_unsupported(error, "%s: program %s uses %s, %s", program->object->name,
				  program->name, unresolved->subject, unresolved->problem);

	if (line)
		error_append(error, "\n  %s:%u: %s", line->file, line->line,
			     line->text + strspn(line->text, " "));
	else
		error_append(error, "\n  at instruction %u", unresolved->pc);
	return code;
}

static int explain_refusal(const struct program *program, const char *verdict,
			   struct kelp_error *error)
{
	const s64 pc = refused_pc(verdict);
	const struct unresolved *unresolved = program_unresolved(program, pc);

	if (pc < 0)
		return error_no_memory(error);
	return unresolved ? refuse_unresolved(program, unresolved, error) : -EACCES;
}

int verify_linked(const struct program *program, const struct verify_options *options,
		  struct facts *facts, struct kelp_error *error)
{
	struct verify_options own = *options;
	char *verdict = NULL;
	size_t size;
	int err;

	if (!program->unresolved.count)
		return verify(program, options, facts, error);
	*facts = (struct facts){ 0 };
	own.json = open_memstream(&verdict, &size);
	if (!own.json)
		return error_no_memory(error);
	err = verify(program, &own, facts, error);
	if (fclose(own.json) || !verdict)
		err = error_no_memory(error);
	if (err == -EACCES)
		err = explain_refusal(program, verdict, error);
	if (options->json && (!err || err == -EACCES))
		fputs(verdict, options->json);
	free(verdict);
	return err;
}

int link_entry(struct object *object, u32 entry, enum kelp_type type,
	       const struct program **program, struct kelp_error *error)
{
	/* Most such programs do need it, and should hear so quickly. */
	const struct verify_options brief = { .budget = 1 << 21 };
	struct kelp_error cause = { 0 }, reached;
	const int err = object_link(object, entry, type, program, &cause);
	struct facts facts;

	if (err == -EOPNOTSUPP && (*program)->may_avoid_missing) {
		const int verdict = verify_linked(*program, &brief, &facts, &reached);

		facts_release(&facts);
		if (verdict == -EOPNOTSUPP)
			error_append(&cause, "\n%s", reached.message);
		else if (verdict != -EACCES)
			return verdict ? error_no_memory(error) : 0;
	}
	return err ? error_set(error, cause.kind, cause.code, "%s", cause.message) : 0;
}
