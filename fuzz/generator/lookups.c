/*
 * Maps as real programs use them: a key is put together from the packet, and then looked up,
 * updated and deleted. Keys have few values, so the packets of a batch meet each other's.
 */
#include <linux/bpf.h>

#include "fuzz/generator/generator.h"

static void store_field(struct generator *g, u32 bytes, s32 offset, u8 scratch)
{
	const s32 mask = pick(g, 1, 3, 3, 7, 0x8001, 0xff, 0, 0, 0);

	if (one_in(g, 4)) {
		make_bounded(g, scratch, pick(g, 1, 3, 4, 20));
	} else {
		load_from(g, any_area(g, 1, false), scratch);
		if (mask)
			emit_alu(g, any_width(g), ALU_AND, scratch, mask);
	}
	emit_store(g, bytes, REG_FP, offset, scratch);
}

/* Covers [@offset, @end) with stores of mixed sizes. One or two are fields, and the rest zeros. */
static void store_fields(struct generator *g, s32 offset, s32 end, u8 scratch)
{
	const u32 last = end - offset - 1;
	const s32 first_field = offset + (s32)up_to(g, last);
	const s32 second_field = one_in(g, 3) ? offset + (s32)up_to(g, last) : first_field;

	for (s32 bytes; offset < end; offset += bytes) {
		bytes = pick(g, 8, 8, 8, 4, 4, 4, 2, 1);
		while (offset + bytes > end)
			bytes /= 2;
		if ((u32)(first_field - offset) < (u32)bytes ||
		    (u32)(second_field - offset) < (u32)bytes)
			store_field(g, bytes, offset, scratch);
		else
			emit_store_constant(g, bytes, REG_FP, offset, 0);
	}
}

static void store_prefix_length(struct generator *g, s32 offset, u32 most, u8 scratch)
{
	if (!one_in(g, 6)) {
		emit_store_constant(g, 4, REG_FP, offset,
				    (s32)most + (one_in(g, 4) ? pick(g, -8, -1, 1) : 0));
		return;
	}
	make_bounded(g, scratch, most + 1);
	emit_store(g, 4, REG_FP, offset, scratch);
}

s32 write_key(struct generator *g, u32 map, u8 scratch)
{
	const struct map_shape shape = map_shape(g, map);
	const s32 key = g->body->areas[0].begin + pick(g, 8, 8, 12, 14, KEY_MARGIN);
	const s32 end = key + (s32)shape.key_size;

	if (shape.kind == BPF_MAP_TYPE_LPM_TRIE) {
		store_prefix_length(g, key, 8 * (shape.key_size - 4), scratch);
		store_fields(g, key + 4, end, scratch);
	} else if (shape.key_size == 4 && !one_in(g, 8)) {
		store_field(g, 4, key, scratch);
	} else if (shape.key_size) {
		store_fields(g, key, end, scratch);
	}
	return key;
}

/* Updates or deletes the element of @call. False if programs may not. */
static bool change(struct generator *g, struct call call, u32 helper)
{
	const struct map_shape shape = map_shape(g, call.map);

	call.helper = helper_by_id(helper);
	if ((!(map_kinds_for(call.helper) & kind_bit(shape.kind)) ||
	     shape.flags & BPF_F_RDONLY_PROG) &&
	    !dares(g, DARE_RULE))
		return false;
	emit_call(g, &call);
	settle(g);
	tally(g, 0);
	return true;
}

static u32 any_change(struct generator *g)
{
	return pick(g, BPF_FUNC_map_update_elem, BPF_FUNC_map_update_elem,
		    BPF_FUNC_map_delete_elem);
}

static void look_up(struct generator *g, struct call *call)
{
	call->helper = helper_by_id(BPF_FUNC_map_lookup_elem);
	emit_call(g, call);
	use_lookup(g, call);
}

static void alter_key(struct generator *g, const struct call *call)
{
	const u32 at = up_to(g, MAX(map_shape(g, call->map).key_size, 1) - 1);

	store_field(g, 1, call->key + (s32)at, take(g));
}

/* Several calls on one key, which may change between them. */
static void use_key(struct generator *g, struct call call)
{
	for (u32 calls = pick(g, 1, 1, 1, 2, 2, 3); calls; calls--) {
		if (call.key && one_in(g, 4))
			alter_key(g, &call);
		settle(g);
		if (!one_in(g, 4) || !change(g, call, any_change(g)))
			look_up(g, &call);
	}
}

static void use_value(struct generator *g, const struct call *call, struct home home, u32 end)
{
	const struct area area = value_area(g, call->map, home);
	u8 reg;

	add_area(g, area);
	if (map_shape(g, call->map).has_lock && one_in(g, 2)) {
		call_on(g, BPF_FUNC_spin_lock, home);
		g->body->scope.holds_lock = true;
		block_holding(g, home, BPF_FUNC_spin_unlock);
		return;
	}
	/* The pointer must go on showing what it does in the interpreter. */
	if (one_in(g, 4))
		change(g, *call, any_change(g));
	reg = take(g);
	load_from(g, &area, reg);
	tally(g, reg);
	if (!one_in(g, 3))
		gen_store(g);
	block(g, end);
}

void use_lookup(struct generator *g, const struct call *call)
{
	const struct scope before = g->body->scope;
	const u32 missing = new_label(g), end = new_label(g);
	const struct home home = keep_unless_null(g, missing);
	const u32 inner = map_shape(g, call->map).inner;

	settle(g);
	if (holds_maps(call->map))
		use_key(g, (struct call){ .map = inner, .inner = &home });
	else
		use_value(g, call, home, end);
	if (one_in(g, 2) && !holds_maps(call->map)) {
		emit_goto(g, end);
		emit_label(g, missing);
		rejoin(g, &before);
		change(g, *call, BPF_FUNC_map_update_elem);
	} else {
		emit_label(g, missing);
	}
	emit_label(g, end);
	rejoin(g, &before);
}

void gen_lookups(struct generator *g)
{
	use_key(g,
		(struct call){
			.map = any_map(g, map_kinds_for(helper_by_id(BPF_FUNC_map_lookup_elem))) });
}
