/* Iterators, dynptrs, timers, strings and probes: what helpers keep for a program, or find in it.
 */
#include "fuzz/generator/generator.h"

static void point_at(struct generator *g, u8 reg, s16 slot)
{
	emit_move(g, reg, REG_FP);
	emit_alu(g, 64, ALU_ADD, reg, slot);
}

static void call_named(struct generator *g, const char *name)
{
	emit_text(g, "call %s", name);
	spoil(g, CALL_CLOBBERS);
}

static void call_and_tally(struct generator *g, const char *name)
{
	call_named(g, name);
	g->body->scope.numbers |= BIT(0);
	settle(g);
	tally(g, 0);
	settle(g);
	spoil(g, CALL_CLOBBERS & ~BIT(0));
}

/* Each item indexes an area, with no check of its own. */
void gen_iterator(struct generator *g)
{
	const struct area area = *any_area(g, 1, false);
	const u32 again = new_label(g), done = new_label(g);
	const u32 most = MIN(area.end - area.begin, 24);
	const s16 slot = new_slot(g), total = new_slot(g);

	spoil(g, BIT(1) | BIT(2) | BIT(3));
	if (dares(g, DARE_OVERREACH))
		emit_constant(g, 3, area.end - area.begin + 1);
	else
		make_bounded(g, 3, most);
	emit_constant(g, 2, dares(g, DARE_ACCESS) ? -1 : pick(g, 0, 0, 0, 1, 5));
	point_at(g, 1, slot);
	call_named(g, "bpf_iter_num_new");
	emit_store(g, 8, REG_FP, total, 0);
	emit_label(g, again);
	point_at(g, 1, slot);
	call_named(g, "bpf_iter_num_next");
	emit_if(g, 64, 0, JMP_JEQ, 0, done);
	emit_text(g, "r2 = *(s32 *)(r0 + 0)");
	fetch_into(g, 1, area.home);
	emit_alu_reg(g, 64, ALU_ADD, 1, 2);
	emit_load(g, 1, 1, 1, area.begin);
	emit_load(g, 8, 2, REG_FP, total);
	emit_text(g, "r2 *= 3; r2 += r1");
	emit_store(g, 8, REG_FP, total, 2);
	emit_goto(g, again);
	emit_label(g, done);
	point_at(g, 1, slot);
	call_named(g, "bpf_iter_num_destroy");
	emit_load(g, 8, 0, REG_FP, total);
	g->body->scope.numbers |= BIT(0);
	settle(g);
	tally(g, 0);
}

enum source { OF_GLOBAL, OF_RING, OF_PACKET };

static s16 new_dynptr_slots(struct generator *g)
{
	new_slot(g);
	return new_slot(g);
}

static void make_dynptr(struct generator *g, enum source source, s16 slot)
{
	spoil(g, CALL_CLOBBERS & ~BIT(0));
	if (source == OF_PACKET) {
		fetch_into(g, 1, g->body->context);
		emit_constant(g, 2, one_in(g, 16));
		point_at(g, 3, slot);
		call_and_tally(g, g->type == KELP_TYPE_XDP ? "bpf_dynptr_from_xdp" :
							     "bpf_dynptr_from_skb");
		return;
	}
	make_bounded(g, 2, GLOBAL_BYTES + dares(g, DARE_OVERREACH));
	emit_text(g, "r1 = %s ll", source == OF_RING ? "records" : "variables");
	emit_constant(g, 3, one_in(g, 16));
	point_at(g, 4, slot);
	call_and_tally(g, source == OF_RING ? "ringbuf_reserve_dynptr" : "dynptr_from_mem");
}

static void copy_bytes(struct generator *g, s16 slot, bool reads)
{
	const u32 size = pick(g, 1, 4, 8, 13);

	make_pointer(g, reads ? 1 : 3, any_area(g, size, reads), size);
	make_bounded(g, reads ? 4 : 2, 31);
	emit_constant(g, reads ? 2 : 4, size);
	point_at(g, reads ? 3 : 1, slot);
	emit_constant(g, 5, 0);
	call_and_tally(g, reads ? "dynptr_read" : "dynptr_write");
}

static void release_dynptr(struct generator *g, s16 slot)
{
	point_at(g, 1, slot);
	emit_constant(g, 2, 0);
	call_named(g, one_in(g, 4) ? "ringbuf_discard_dynptr" : "ringbuf_submit_dynptr");
}

/* Says whether it has dared to release the dynptr first. */
static bool use_slice(struct generator *g, enum source source, s16 slot)
{
	const u32 size = pick(g, 1, 2, 8, 20), null = new_label(g);
	const bool is_writable = one_in(g, 2), is_late = dares(g, DARE_ACCESS) && source == OF_RING;
	const s16 home = new_slot(g);

	make_bounded(g, 2, 15);
	point_at(g, 1, slot);
	emit_text(g, "r3 = 0; r4 = %u", size);
	call_named(g, is_writable ? "bpf_dynptr_slice_rdwr" : "bpf_dynptr_slice");
	emit_store(g, 8, REG_FP, home, 0);
	if (is_late)
		release_dynptr(g, slot);
	emit_load(g, 8, 0, REG_FP, home);
	emit_if(g, 64, 0, JMP_JEQ, 0, null);
	if (is_writable || dares(g, DARE_ACCESS))
		emit_store_constant(g, 1, 0, 0, 77);
	emit_load(g, 1, 0, 0, (s32)size - !dares(g, DARE_OVERREACH));
	emit_label(g, null);
	g->body->scope.numbers |= BIT(0);
	settle(g);
	tally(g, 0);
	settle(g);
	spoil(g, CALL_CLOBBERS & ~BIT(0));
	return is_late;
}

static s16 narrow_a_clone(struct generator *g, s16 slot)
{
	const s16 clone = new_dynptr_slots(g);

	point_at(g, 1, slot);
	point_at(g, 2, clone);
	call_and_tally(g, "bpf_dynptr_clone");
	make_bounded(g, 2, 7);
	make_bounded(g, 3, 63);
	point_at(g, 1, clone);
	call_and_tally(g, "bpf_dynptr_adjust");
	return clone;
}

/* Writes over a dynptr, or gives it the second half of a longer one. */
static void forge(struct generator *g, s16 slot)
{
	const s16 longer = new_dynptr_slots(g);

	if (one_in(g, 2)) {
		emit_store_constant(g, 1, REG_FP, slot + pick(g, 0, 8, 13), 1);
		return;
	}
	emit_text(g, "r1 = wide ll; r2 = 4096; r3 = 0");
	point_at(g, 4, longer);
	call_and_tally(g, "dynptr_from_mem");
	emit_load(g, 8, 1, REG_FP, longer + 8);
	emit_store(g, 8, REG_FP, slot + 8, 1);
}

void gen_dynptr(struct generator *g)
{
	const enum source source = choose(g, has_context(g) ? 3 : 2);
	s16 slot = new_dynptr_slots(g);

	g->uses_opaque = g->uses_globals = true;
	make_dynptr(g, source, slot);
	if (dares(g, DARE_RULE))
		forge(g, slot);
	if (one_in(g, 3))
		slot = narrow_a_clone(g, slot);
	copy_bytes(g, slot, one_in(g, 2));
	if (!use_slice(g, source, slot) && source == OF_RING)
		release_dynptr(g, slot);
}

static void call_on_timer(struct generator *g, s16 home, const char *arguments, const char *name)
{
	emit_load(g, 8, 1, REG_FP, home);
	emit_text(g, "r1 += 8; %s", arguments);
	call_and_tally(g, name);
}

void gen_timer(struct generator *g)
{
	const bool is_hash = one_in(g, 2);
	const char *const name_map =
		is_hash ? "r2 = timed_hash ll; r3 = 1" : "r2 = timed_array ll; r3 = 1";
	const s16 home = new_slot(g), key = new_slot(g);
	const u32 missing = new_label(g);

	g->uses_opaque = true;
	spoil(g, CALL_CLOBBERS & ~BIT(0));
	make_bounded(g, 2, 3);
	emit_store(g, 4, REG_FP, key, 2);
	for (u32 puts = is_hash || one_in(g, 4), i = 0; i <= puts; i++) {
		emit_text(g, "r1 = timed_%s ll; r3 = wide ll; r4 = %u", is_hash ? "hash" : "array",
			  one_in(g, 2));
		point_at(g, 2, key);
		call_named(g, i < puts ? "map_update_elem" : "map_lookup_elem");
	}
	emit_if(g, 64, 0, JMP_JEQ, 0, missing);
	emit_store(g, 8, REG_FP, home, 0);
	emit_store_constant(g, 1, 0, 7 + dares(g, DARE_OVERREACH), 1);
	call_on_timer(g, home, name_map, "timer_init");
	call_on_timer(g, home, dares(g, DARE_ACCESS) ? "r2 = overreach ll" : "r2 = expire ll",
		      "timer_set_callback");
	make_bounded(g, 2, 1000);
	call_on_timer(g, home, one_in(g, 4) ? "r3 = 1" : "r3 = 0", "timer_start");
	if (one_in(g, 6))
		call_on_timer(g, home, "r2 = 0", "timer_cancel");
	emit_label(g, missing);
	spoil(g, CALL_CLOBBERS);
}

/* Fills an area from another one, from the packet or from a number. */
void gen_probe(struct generator *g)
{
	const u32 size = pick(g, 1, 4, 8, 13);
	const bool is_string = one_in(g, 2);

	spoil(g, CALL_CLOBBERS & ~BIT(0));
	make_pointer(g, 1, any_area(g, size, true), size);
	if (one_in(g, 3) && load_edge(g, 3, FIELD_DATA))
		emit_alu(g, 64, ALU_ADD, 3, pick(g, -1, 0, 14, 60, 1000));
	else if (one_in(g, 8))
		make_bounded(g, 3, 1);
	else
		make_pointer(g, 3, any_area(g, size, false), size);
	emit_constant(g, 2, size);
	call_and_tally(g, is_string ? "probe_read_kernel_str" : "probe_read_kernel");
}

void gen_string(struct generator *g)
{
	const u32 size = pick(g, 1, 4, 13);
	const s16 list = new_slot(g);

	g->uses_opaque = true;
	spoil(g, CALL_CLOBBERS & ~BIT(0));
	make_pointer(g, 1, any_area(g, size, true), size);
	emit_text(g, "r2 = %u; r3 = pattern ll; r5 = 8", size);
	emit_store(g, 8, REG_FP, list, 3);
	point_at(g, 4, list);
	call_and_tally(g, one_in(g, 2) ? "snprintf" : "strncmp");
}

/* The callback mixes its time and key into its value, and by that starts again or removes it. */
void declare_opaque(FILE *out)
{
	fputs(".map timed_array, array, key=4, value=24, entries=3, timer=8\n"
	      ".map timed_hash, lru_hash, key=4, value=24, entries=3, timer=8\n"
	      ".map records, ringbuf, entries=4096\n"
	      ".bss\nwide: .zero 4096\n"
	      ".section .rodata.str\npattern: .asciz \"<%s>\"\n"
	      ".text\n"
	      "overreach: r0 = *(u8 *)(r2 + 4); exit\n"
	      "expire: r6 = r1; r7 = r2; r8 = r3; call ktime_get_ns\n"
	      "r1 = *(u32 *)(r7 + 0); r0 += r1; r1 = *(u64 *)(r8 + 0); r0 += r1; r0 *= 77\n"
	      "*(u64 *)(r8 + 0) = r0; if r0 & 0x300 goto again\n"
	      "r1 = r6; r2 = r7; call map_delete_elem; r0 = 0; exit\n"
	      "again: r1 = r8; r1 += 8; r2 = r0; r2 &= 0xff; r3 = 0; call timer_start; r0 = 0; exit\n",
	      out);
}
