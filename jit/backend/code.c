#include "jit/backend/code.h"

#include <string.h>

/* Widening one fixup can push another out of range. After this many rounds, widen all. */
enum { MAX_LAYOUT_ROUNDS = 32 };

#define append(code, vec, from, size)                                                          \
	do {                                                                                   \
		while ((vec)->capacity - (vec)->count < (size))                                \
			(vec)->at = arena_grow((code)->arena, (vec)->at, &(vec)->capacity, 1); \
		memcpy((vec)->at + (vec)->count, from, size);                                  \
		(vec)->count += (u32)(size);                                                   \
	} while (0)

void code_bytes(struct code *code, const void *bytes, size_t size)
{
	append(code, &code->bytes, bytes, size);
}

u32 code_label(struct code *code)
{
	vec_push(code->arena, &code->labels, (struct label){ 0 });
	return code->labels.count - 1;
}

void code_bind(struct code *code, u32 label)
{
	code->labels.at[label] = (struct label){ code->bytes.count, code->fixups.count, false };
}

static bool pool_holds(const struct code *code, u32 label, const void *bytes, u32 size)
{
	const u32 at = code->labels.at[label].at;

	return !(at & (size - 1)) && at + size <= code->pool.count &&
	       !memcmp(code->pool.at + at, bytes, size);
}

u32 code_constant(struct code *code, const void *bytes, u32 size)
{
	u32 hash = size, *cached;

	for (u32 i = 0; i < size; i++)
		hash = (hash ^ ((const u8 *)bytes)[i]) * 0x01000193;
	cached = &code->pooled[(hash ^ hash >> 16) % POOL_CACHE_SLOTS];
	if (*cached && pool_holds(code, *cached - 1, bytes, size))
		return *cached - 1;
	while (code->pool.count & (size - 1))
		vec_push(code->arena, &code->pool, 0);
	*cached = code_label(code) + 1;
	vec_last(&code->labels) = (struct label){ .at = code->pool.count, .in_pool = true };
	append(code, &code->pool, bytes, size);
	return *cached - 1;
}

static bool is_last_form(const struct fixup_form *form)
{
	return form->most == INT32_MAX;
}

void code_fixup(struct code *code, const struct fixup_form *forms, u32 label, u32 operand)
{
	while (code->force_far && !is_last_form(forms))
		forms++;
	vec_push(code->arena, &code->fixups,
		 (struct fixup){ .at = code->bytes.count,
				 .label = label,
				 .operand = operand,
				 .form = forms });
}

void code_align(struct code *code, u32 alignment, padding_fn *pad)
{
	vec_push(code->arena, &code->fixups,
		 (struct fixup){ .at = code->bytes.count, .operand = alignment, .pad = pad });
}

u32 code_address(const struct code *code, u32 label)
{
	const struct label *place = &code->labels.at[label];
	const struct fixup *before;

	if (place->in_pool)
		return code->pool_address + place->at;
	if (!place->fixups)
		return place->at;
	before = &code->fixups.at[place->fixups - 1];
	return before->address + before->size + (place->at - before->at);
}

static s32 distance_of(const struct code *code, const struct fixup *fixup)
{
	return (s32)(code_address(code, fixup->label) - fixup->address);
}

static void place_fixups(struct code *code)
{
	u32 grown = 0;

	vec_for_each(fixup, &code->fixups) {
		fixup->address = fixup->at + grown;
		fixup->size = fixup->form ? fixup->form->size : -fixup->address % fixup->operand;
		grown += fixup->size;
	}
	code->text_size = code->bytes.count + grown;
	code->pool_address = ALIGN_UP(code->text_size, code->pool_alignment);
}

static bool widen_fixups(struct code *code, bool all)
{
	bool widened = false;

	vec_for_each(fixup, &code->fixups) {
		const s32 distance = fixup->form ? distance_of(code, fixup) : 0;

		while (fixup->form && !is_last_form(fixup->form) &&
		       (all || distance < fixup->form->least || distance > fixup->form->most)) {
			fixup->form++;
			widened = true;
		}
	}
	return widened;
}

size_t code_layout(struct code *code)
{
	int round = 0;

	do
		place_fixups(code);
	while (widen_fixups(code, ++round == MAX_LAYOUT_ROUNDS));
	return (size_t)code->pool_address + code->pool.count;
}

static u8 *copy_out(u8 *out, const u8 *bytes, u32 from, u32 to)
{
	return from == to ? out : mempcpy(out, bytes + from, to - from);
}

void code_write(const struct code *code, u8 *out)
{
	u8 *next = out;
	u32 copied = 0;

	vec_for_each(fixup, &code->fixups) {
		next = copy_out(next, code->bytes.at, copied, fixup->at);
		copied = fixup->at;
		if (fixup->form)
			fixup->form->encode(next, distance_of(code, fixup), fixup->operand);
		else
			fixup->pad(next, fixup->size);
		next += fixup->size;
	}
	copy_out(next, code->bytes.at, copied, code->bytes.count);
	copy_out(out + code->pool_address, code->pool.at, 0, code->pool.count);
}
