/* The atlas of an engine's programs, and the requests for its places and counts. */
#include "engine/coverage.h"

#include <limits.h>

#include "engine/operations.h"

enum { MOST_LINE_BYTES = 160 };

int engine_chart(struct engine *engine, struct kelp_error *error)
{
	int err;

	if (engine->instance->atlas)
		return 0;
	err = atlas_add(&engine->atlas, engine->program, error);
	for (u32 i = 0; !err && engine->siblings && i < engine->object.entries.count; i++)
		if (!engine->siblings[i].failure)
			err = atlas_add(&engine->atlas, engine->siblings[i].unit.facts.program,
					error);
	if (err)
		atlas_release(&engine->atlas);
	else
		engine->instance->atlas = &engine->atlas;
	return err;
}

int load_start_cover(struct engine *engine, struct kelp_error *error)
{
	int err;

	if (!(engine->options.flags & KELP_COVER))
		return 0;
	err = engine_chart(engine, error);
	if (err)
		return err;
	if (cover_init(&engine->cover, &engine->atlas, engine->program->type))
		return error_no_memory(error);
	engine->instance->cover = &engine->cover;
	return 0;
}

static int add_text(const struct call *call, const char *text, size_t most)
{
	return reply_add(call->reply, text, strnlen(text, most), call->error) ?:
		       reply_add(call->reply, "", 1, call->error);
}

/* @last has the texts of the place before. */
static int add_place(const struct call *call, const struct code_place *place,
		     const char *last[PLACE_TEXTS])
{
	const struct source_line none = { .file = call->engine->object.name, .text = "" };
	const struct source_line *line = place->line ?: &none;
	const char *const texts[PLACE_TEXTS] = { place->program->name, place->function->name,
						 line->file,
						 line->text + strspn(line->text, " \t") };
	struct place_record record = {
		place->pc, place->size, line->line, line->column, place->flags & PLACE_PUBLIC_FLAGS,
		0
	};
	int err;

	for (u32 i = 0; i < PLACE_TEXTS; i++)
		record.new_texts |= (texts[i] != last[i]) << i;
	err = reply_add(call->reply, &record, sizeof(record), call->error);
	for (u32 i = 0; !err && i < PLACE_TEXTS; i++) {
		if (texts[i] != last[i])
			err = add_text(call, texts[i], i == TEXT_LINE ? MOST_LINE_BYTES : PATH_MAX);
		last[i] = texts[i];
	}
	return err;
}

int serve_places(const struct call *call)
{
	const char *last[PLACE_TEXTS] = { 0 };
	int err = 0;

	if (!call->engine->instance->cover)
		return error_input(call->error, "the handle was opened without KELP_COVER");
	vec_for_each(place, &call->engine->atlas.places)
		err = err ?: add_place(call, place, last);
	call->reply->count = call->engine->atlas.places.count;
	return err;
}

int serve_counts(const struct call *call)
{
	struct cover *cover = &call->engine->cover;
	struct kelp_count *taken = reply_extend(call->reply, cover->touched_count * sizeof(*taken));

	if (!taken)
		return error_no_memory(call->error);
	cover_take(cover, taken);
	return 0;
}
