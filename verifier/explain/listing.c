/* The verbose listing: each instruction as the proof visits it, with the state before it. */
#include "verifier/explain/explain.h"

enum { TEXT_SIZE = 160 };

static void list_scalar(FILE *out, const struct scalar *scalar)
{
	const struct scalar implied = scalar_between(scalar->wide.smin, scalar->wide.smax);
	const bool is_bounded =
		scalar_is_constant(scalar) || scalar_within(scalar, -MODEST, MODEST);
	char span[VALUE_TEXT_SIZE];

	fputs(is_bounded ? span_in_words(scalar->wide.smin, scalar->wide.smax, span) : "?", out);
	if (!is_bounded && (scalar->low.umin || scalar->low.umax != UINT32_MAX))
		fprintf(out, ",low=%s", span_in_words(scalar->low.umin, scalar->low.umax, span));
	if (scalar->bits.unknown != implied.bits.unknown)
		fprintf(out, ",bits=%#llx|%#llx?", (unsigned long long)scalar->bits.ones,
			(unsigned long long)scalar->bits.unknown);
}

static void list_value(FILE *out, const struct program *program, struct value value,
		       struct length length)
{
	char name[TEXT_SIZE];

	value_refresh(&value, length);
	fputs(value_kinds[value.kind].name, out);
	if (value.kind == VALUE_ELEMENT || value.kind == VALUE_MAP)
		fprintf(out, ":%s",
			printable(program->object->maps.at[value.target].name, name, TEXT_SIZE));
	else if (value.kind == VALUE_OBJECT)
		fprintf(out, ":%s",
			printable(program->object->classes.at[value.target].name, name, TEXT_SIZE));
	else if (value.kind == VALUE_STACK && value.index)
		fprintf(out, ":%u", value.index);
	if (value.may_be_null)
		fputs("|null", out);
	if (!value_is_number(&value) && !value_points_to_memory(&value))
		return;
	fputs(value_is_number(&value) ? "" : "[", out);
	list_scalar(out, &value.scalar);
	if (value_is_checked(&value))
		fprintf(out, ",%s=len%+d", value_follows_length(&value) ? "" : "<", value.gap.max);
	fputs(value_is_number(&value) ? "" : "]", out);
}

void list_state(void *context, const struct frame_facts *facts, u32 pc, const struct state *state)
{
	struct listing *listing = context;
	const struct source_line *line = program_line(listing->program, pc);
	const place_set shown = facts_at(facts, pc)->live | ~(PLACE(PLACE_SLOTS) - 1);
	const struct frame *frame = state_frame(state);
	char text[VALUE_TEXT_SIZE];
	FILE *out = listing->out;

	if (line && line != listing->line && listing->program->object->format != FORMAT_ASSEMBLY) {
		fprintf(out, "; %s:%u: ", printable(line->file, text, TEXT_SIZE), line->line);
		fprintf(out, "%s\n", printable(line->text, text, TEXT_SIZE));
	}
	listing->line = line;
	fprintf(out, "%*s%5u: %-36s ;", 2 * (int)facts->depth, "", pc,
		insn_print(&listing->program->insns.at[pc], text));
	if (state->length.max < KELP_MAX_PACKET)
		fprintf(out, " len=%s", span_in_words(state->length.min, state->length.max, text));
	else if (state->length.min)
		fprintf(out, " len>=%u", state->length.min);
	for_each_place(place, frame->present & shown & ~PLACE(REG_FP)) {
		if (place < REG_COUNT)
			fprintf(out, " r%u=", place);
		else
			fprintf(out, " fp%d=",
				word_offset(slot_word(frame->layout, place - PLACE_SLOTS)));
		if (frame->at[place].narrow_bytes)
			fprintf(out, "(u%u)", 8 * frame->at[place].narrow_bytes);
		list_value(out, listing->program, frame->at[place], state->length);
	}
	fputc('\n', out);
}
