/*
 * Short programs that look up, count and change a few keys, on which lanes get far and the packets
 * of a tile keep meeting each other's effects.
 *
 * r6 is the packet, r7 a value that was found, r8 what becomes the verdict, and r9 the context.
 */
#include <linux/bpf.h>

#include "fuzz/generator/generator.h"

enum { KEY = -48, VALUE = -96, KEPT_VALUE = -104, KEPT_HEADER = -112, LEAST_LENGTH = 16 };
enum { MAX_DEPTH = 3 };

#define KEYED                                                                                  \
	(BIT(BPF_MAP_TYPE_HASH) | BIT(BPF_MAP_TYPE_LRU_HASH) | BIT(BPF_MAP_TYPE_PERCPU_HASH) | \
	 BIT(BPF_MAP_TYPE_LPM_TRIE))
#define INDEXED (BIT(BPF_MAP_TYPE_ARRAY) | BIT(BPF_MAP_TYPE_PERCPU_ARRAY))

static void steps(struct generator *g, u32 depth);

/* Into r1, a number from 0 to 3. */
static void small_number(struct generator *g)
{
	if (one_in(g, 5))
		emit_text(g, "r1 = r8");
	else
		emit_text(g, "r1 = *(u8 *)(r6 + %u)", choose(g, LEAST_LENGTH));
	emit_text(g, "r1 &= %d", pick(g, 3, 3, 3, 1));
}

static void mix(struct generator *g, u8 reg)
{
	emit_text(g, "r8 *= 5");
	emit_text(g, "r8 += r%d", reg);
}

/* Leaves the map in r1 and the key in r2. */
static void name_key(struct generator *g, u32 map)
{
	const struct map_shape shape = map_shape(g, map);
	const bool is_trie = shape.kind == BPF_MAP_TYPE_LPM_TRIE;

	if (is_trie)
		emit_store_constant(g, 4, REG_FP, KEY, 8 * ((s32)shape.key_size - 4));
	small_number(g);
	emit_store(g, 4, REG_FP, KEY + 4 * is_trie, 1);
	if (!is_trie)
		emit_store_constant(g, 4, REG_FP, KEY + 4, 0);
	emit_map(g, 1, map);
	emit_text(g, "r2 = r10");
	emit_text(g, "r2 += %d", KEY);
}

static bool is_writable(const struct generator *g, u32 map)
{
	return !(map_shape(g, map).flags & BPF_F_RDONLY_PROG);
}

static u32 any_plain_map(struct generator *g, u64 kinds)
{
	u32 map;

	do
		map = any_map(g, kinds);
	while (map_shape(g, map).has_lock || map_shape(g, map).value_size != g->value_size);
	return map;
}

static void change(struct generator *g, u32 map)
{
	if (!is_writable(g, map))
		return;
	name_key(g, map);
	if (BIT(map_shape(g, map).kind) & KEYED && one_in(g, 3)) {
		emit_text(g, "call map_delete_elem");
		return;
	}
	emit_store(g, 8, REG_FP, VALUE, 8);
	emit_text(g, "r3 = r10");
	emit_text(g, "r3 += %d", VALUE);
	emit_text(g, "r4 = %d", pick(g, BPF_ANY, BPF_ANY, BPF_NOEXIST));
	emit_text(g, "call map_update_elem");
}

/* Some of these only look like counts. Flags below one stay, unless the two have a bit in common.
 */
static void count(struct generator *g, u32 bytes, s32 offset)
{
	const u32 end = new_label(g);

	emit_load(g, bytes, 2, 7, offset);
	if (one_in(g, 3))
		emit_if(g, 64, 2, JMP_JSET, pick(g, 1, 2, 4, 64), end);
	if (one_in(g, 12))
		emit_store(g, bytes, 7, offset, 8);
	for (u32 left = 1 + one_in(g, 12); left; left--) {
		if (one_in(g, 3))
			emit_alu_reg(g, 64, ALU_ADD, 2, 8);
		else
			emit_alu(g, one_in(g, 12) ? 32 : 64, ALU_ADD, 2,
				 pick(g, 1, 2, 4, 64, -1, INT32_MAX));
		emit_store(g, bytes, 7, offset, 2);
	}
	emit_label(g, end);
}

/* Of the value at r7, which has at least 16 bytes. */
static void use_value(struct generator *g, bool may_write)
{
	const u32 bytes = pick(g, 8, 8, 4);
	const s32 offset = one_in(g, 12) ? pick(g, 1, 4) : pick(g, 0, 8);

	switch (may_write ? choose(g, 8) : 0) {
	case 0:
	case 1:
		emit_load(g, bytes, 1, 7, offset);
		mix(g, 1);
		break;
	case 2:
		emit_store(g, bytes, 7, offset, 8);
		break;
	case 3:
		emit_store(g, 8, REG_FP, KEPT_VALUE, 7);
		break;
	default:
		count(g, bytes, offset);
	}
}

static void look_up(struct generator *g, u32 depth)
{
	const u32 map = any_plain_map(g, KEYED | INDEXED), missed = new_label(g),
		  end = new_label(g);

	name_key(g, map);
	emit_text(g, "call map_lookup_elem");
	emit_if(g, 64, 0, JMP_JEQ, 0, missed);
	emit_move(g, 7, 0);
	for (u32 left = pick(g, 1, 1, 2); left; left--)
		use_value(g, is_writable(g, map));
	if (one_in(g, 4))
		steps(g, depth + 1);
	emit_goto(g, end);
	emit_label(g, missed);
	emit_alu(g, 64, ALU_ADD, 8, 1);
	if (one_in(g, 3))
		change(g, map);
	emit_label(g, end);
}

static void look_up_in_inner_map(struct generator *g, u32 depth UNUSED)
{
	const u32 outer = any_map(g, BIT(BPF_MAP_TYPE_ARRAY_OF_MAPS)), end = new_label(g);

	name_key(g, outer);
	emit_text(g, "call map_lookup_elem");
	emit_if(g, 64, 0, JMP_JEQ, 0, end);
	emit_move(g, 7, 0);
	name_key(g, map_shape(g, outer).inner);
	emit_move(g, 1, 7);
	emit_text(g, "call map_lookup_elem");
	emit_if(g, 64, 0, JMP_JEQ, 0, end);
	emit_move(g, 7, 0);
	use_value(g, true);
	emit_label(g, end);
}

static void use_global(struct generator *g, u32 depth UNUSED)
{
	g->uses_globals = true;
	emit_text(g, "r7 = variables+%d ll", pick(g, 0, 8, 16));
	if (one_in(g, 4)) {
		small_number(g);
		emit_alu(g, 64, ALU_AND, 1, 1);
		emit_alu(g, 64, ALU_LSH, 1, pick(g, 3, 3, 2, 0));
		emit_alu_reg(g, 64, ALU_ADD, 7, 1);
	}
	use_value(g, true);
}

static void use_kept_value(struct generator *g, u32 depth UNUSED)
{
	const u32 end = new_label(g);

	emit_load(g, 8, 7, REG_FP, KEPT_VALUE);
	emit_if(g, 64, 7, JMP_JEQ, 0, end);
	use_value(g, true);
	emit_label(g, end);
}

static void keep_header(struct generator *g, u32 depth UNUSED)
{
	small_number(g);
	emit_alu(g, 64, ALU_MUL, 1, pick(g, 0, 1, 4));
	emit_alu_reg(g, 64, ALU_ADD, 1, 6);
	emit_store(g, 8, REG_FP, KEPT_HEADER, 1);
}

static void use_kept_header(struct generator *g, u32 depth UNUSED)
{
	const u32 end = new_label(g);

	emit_load(g, 8, 2, REG_FP, KEPT_HEADER);
	emit_if(g, 64, 2, JMP_JEQ, 0, end);
	if (one_in(g, 2))
		emit_store(g, 2, 2, 0, 8);
	emit_load(g, 4, 1, 2, 0);
	mix(g, 1);
	emit_label(g, end);
}

static void sometimes(struct generator *g, u32 depth)
{
	const u32 end = new_label(g);

	small_number(g);
	emit_if(g, 64, 1, one_in(g, 2) ? JMP_JEQ : JMP_JNE, (s32)choose(g, 2), end);
	steps(g, depth + 1);
	if (one_in(g, 4))
		emit_if(g, 64, 8, JMP_JNE, 0, g->body->fail_label);
	emit_label(g, end);
}

static void repeat(struct generator *g, u32 depth)
{
	const s32 rounds = KEPT_HEADER - 8 * (1 + (s32)depth);
	const u32 again = new_label(g);

	emit_store_constant(g, 8, REG_FP, rounds, 0);
	emit_label(g, again);
	steps(g, depth + 1);
	emit_load(g, 8, 1, REG_FP, rounds);
	emit_alu(g, 64, ALU_ADD, 1, 1);
	emit_store(g, 8, REG_FP, rounds, 1);
	emit_if(g, 64, 1, JMP_JLT, pick(g, 1, 2, 3), again);
}

static void change_any(struct generator *g, u32 depth UNUSED)
{
	change(g, any_plain_map(g, KEYED | INDEXED));
}

/* None of these touches a map. */
static void leave_lanes(struct generator *g, u32 depth UNUSED)
{
	if (one_in(g, 2)) {
		const u32 end = new_label(g);

		small_number(g);
		emit_text(g, "r2 = %d", one_in(g, 8));
		emit_text(g, "call redirect");
		emit_if(g, 64, 8, JMP_JSET, 1, end);
		emit_text(g, "exit");
		emit_label(g, end);
		return;
	}
	emit_text(g, one_in(g, 2) ? "call get_prandom_u32" : "r0 = *(u32 *)(r9 + 12)");
	mix(g, 0);
}

static void steps(struct generator *g, u32 depth)
{
	static void (*const kinds[])(struct generator *, u32) = {
		use_global,	 use_global, use_kept_value, keep_header,
		use_kept_header, change_any, leave_lanes,    look_up_in_inner_map,
		look_up,	 look_up,    look_up,	     look_up,
		look_up,	 look_up,    sometimes,	     sometimes,
		sometimes,	 repeat,
	};
	enum { FLAT_KINDS = 8 };

	for (u32 left = depth ? pick(g, 1, 1, 2) : pick(g, 2, 3, 4, 6); left; left--)
		kinds[choose(g, depth < MAX_DEPTH ? ARRAY_SIZE(kinds) : FLAT_KINDS)](g, depth);
}

void write_data_plane(struct generator *g, FILE *out)
{
	struct body body = { .out = out, .fail_label = new_label(g) };

	g->body = &body;
	g->gene.choices = g->genes;
	g->value_size = MAX(g->value_size, 16);
	fputs(".section xdp\n.globl f0\nf0:\n", out);
	emit_text(g, "r9 = r1");
	emit_text(g, "r8 = 0");
	emit_text(g, "r6 = *(u32 *)(r9 + 0)");
	emit_text(g, "r2 = *(u32 *)(r9 + 4)");
	emit_text(g, "r1 = r6");
	emit_text(g, "r1 += %d", LEAST_LENGTH);
	emit_if_reg(g, 64, 1, JMP_JGT, 2, body.fail_label);
	steps(g, 0);
	emit_label(g, body.fail_label);
	emit_text(g, "r0 = r8");
	emit_text(g, "r8 >>= 32");
	emit_text(g, "r0 ^= r8");
	emit_text(g, "exit");
	g->body = NULL;
}
