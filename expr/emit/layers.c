/*
 * The layers of a deep expression. One walk by the table of encapsulations notes them on the
 * stack, and each primitive then loops over those notes.
 */
#include "base/encapsulations.h"
#include "expr/emit/emit.h"

enum layer_flag {
	/* The low bits are the protocol, or NO_PROTOCOL. */
	PROTOCOL_BITS = 2 * NO_PROTOCOL - 1,
	IS_LATER_FRAGMENT = 1 << 9,
	PROTOCOL_IS_UNKNOWN = 1 << 10,
	TYPE_IS_UNKNOWN = 1 << 11,
	HAS_ETHERNET = 1 << 12,
	IS_INNER = 1 << 13,
	FOLLOWS_IP = 1 << 14, /* so the next type is an inner one */
	LASTING_FLAGS = HAS_ETHERNET | IS_INNER | FOLLOWS_IP,
};

struct layer {
	u16 flags, type, link, network, transport;
};

enum { MAX_LAYERS = 20, NO_TYPE = 0xffff, MAX_OFFSET = UINT16_MAX };

enum { LAST_LAYER = (MAX_LAYERS - 1) * sizeof(struct layer) };

/* The verifier keeps states for each. */
enum { MAX_LAYER_LOOPS = 4096 };

/* The part of the stack at c->layer_slots. The walk keeps its next layer in whole slots. */
struct layer_frame {
	struct layer layers[MAX_LAYERS];
	u64 end; /* the bytes of those in use */
};

enum { R_KEY = R_KEPT, R_OFFSET, R_FLAGS };
enum { SLOT_TYPE, SLOT_LINK, SLOT_NETWORK, SLOT_STEPS, WALK_SLOTS };

struct walk {
	struct compiler *c;
	struct writer *w;
	s16 slots;
	u32 step, type_is_cut, protocol_is_cut, done;
};

static s16 end_slot(const struct compiler *c)
{
	return (s16)(c->layer_slots + (s32)offsetof(struct layer_frame, end));
}

static void point_at_layer(struct compiler *c)
{
	put_reg64(&c->w, ALU_MOV, R_TEMP, REG_FP);
	put_reg64(&c->w, ALU_ADD, R_TEMP, R_LAYER);
}

static s16 member_slot(const struct compiler *c, size_t member)
{
	return (s16)(c->layer_slots + (s32)member);
}

static void load_member(struct compiler *c, u8 dst, size_t member)
{
	point_at_layer(c);
	put_load(&c->w, sizeof(u16), dst, R_TEMP, member_slot(c, member));
}

void emit_layer_part(struct compiler *c, enum layer_part part, u32 if_unknown)
{
	static const struct {
		u8 member;
		u16 mask, unknown_if;
	} parts[] = {
		[LAYER_TYPE] = { offsetof(struct layer, type), 0, TYPE_IS_UNKNOWN },
		[LAYER_PROTOCOL] = { offsetof(struct layer, flags), PROTOCOL_BITS,
				     PROTOCOL_IS_UNKNOWN },
		[LAYER_LINK] = { offsetof(struct layer, link), 0, 0 },
		[LAYER_NETWORK] = { offsetof(struct layer, network), 0, TYPE_IS_UNKNOWN },
		[LAYER_TRANSPORT] = { offsetof(struct layer, transport), 0, PROTOCOL_IS_UNKNOWN },
		[LAYER_HAS_ETHERNET] = { offsetof(struct layer, flags), HAS_ETHERNET, 0 },
		[LAYER_IS_LATER_FRAGMENT] = { offsetof(struct layer, flags), IS_LATER_FRAGMENT, 0 },
	};

	if (parts[part].unknown_if) {
		load_member(c, R_VALUE, offsetof(struct layer, flags));
		put_if_imm(&c->w, R_VALUE, JMP_JSET, parts[part].unknown_if, if_unknown);
	}
	load_member(c, R_VALUE, parts[part].member);
	if (parts[part].mask)
		put_imm(&c->w, ALU_AND, R_VALUE, parts[part].mask);
}

void emit_if_inner_layer(struct compiler *c, u32 label)
{
	load_member(c, R_TEMP, offsetof(struct layer, flags));
	put_if_imm(&c->w, R_TEMP, JMP_JSET, IS_INNER, label);
}

struct layer_loop emit_layers_begin(struct compiler *c)
{
	const struct layer_loop loop = { writer_label(&c->w), writer_label(&c->w) };

	if (++c->layer_loops > MAX_LAYER_LOOPS)
		compiler_limit(c,
			       "a deep expression may have up to %d primitives that fit no lookup",
			       MAX_LAYER_LOOPS);
	put_imm64(&c->w, ALU_MOV, R_LAYER, 0);
	writer_place(&c->w, loop.top);
	return loop;
}

/* The test against a constant bounds the loop for the verifier. */
void emit_layers_end(struct compiler *c, struct layer_loop loop)
{
	const u32 done = writer_label(&c->w);

	writer_place(&c->w, loop.next);
	put_imm64(&c->w, ALU_ADD, R_LAYER, sizeof(struct layer));
	put_load(&c->w, sizeof(u64), R_TEMP, REG_FP, end_slot(c));
	put_jump(&c->w, CLASS_JMP | SOURCE_REG | JMP_JGE, R_LAYER, R_TEMP, 0, done);
	put_jump(&c->w, CLASS_JMP | JMP_JLE, R_LAYER, 0, LAST_LAYER, loop.top);
	writer_place(&c->w, done);
}

static s16 walk_slot(const struct walk *walk, u32 slot)
{
	return (s16)(walk->slots + 8 * (s32)slot);
}

static void keep(const struct walk *walk, u32 slot, u8 reg)
{
	put_store(walk->w, sizeof(u64), REG_FP, walk_slot(walk, slot), reg);
}

static void recall(const struct walk *walk, u32 slot)
{
	put_load(walk->w, sizeof(u64), R_VALUE, REG_FP, walk_slot(walk, slot));
}

/* Once they are full, each layer replaces the last, so that the innermost is always seen. */
static void note_layer(const struct walk *walk)
{
	static const u8 members[] = { [SLOT_TYPE] = offsetof(struct layer, type),
				      [SLOT_LINK] = offsetof(struct layer, link),
				      [SLOT_NETWORK] = offsetof(struct layer, network) };
	const u32 has_room = writer_label(walk->w);
	struct compiler *c = walk->c;

	put_jump(walk->w, CLASS_JMP | JMP_JLE, R_LAYER, 0, LAST_LAYER, has_room);
	put_imm64(walk->w, ALU_MOV, R_LAYER, LAST_LAYER);
	writer_place(walk->w, has_room);
	point_at_layer(c);
	put_store(walk->w, sizeof(u16), R_TEMP, member_slot(c, offsetof(struct layer, flags)),
		  R_FLAGS);
	put_store(walk->w, sizeof(u16), R_TEMP, member_slot(c, offsetof(struct layer, transport)),
		  R_OFFSET);
	for (u32 slot = 0; slot < ARRAY_SIZE(members); slot++) {
		recall(walk, slot);
		put_store(walk->w, sizeof(u16), R_TEMP, member_slot(c, members[slot]), R_VALUE);
	}
	put_imm64(walk->w, ALU_ADD, R_LAYER, sizeof(struct layer));
}

/* Notes a layer if the key is a type or a protocol. */
static void note_key(const struct walk *walk)
{
	struct writer *w = walk->w;
	const u32 protocol = writer_label(w), note = writer_label(w), done = writer_label(w);

	put_if_imm(w, R_KEY, JMP_JGE, KEY_UDP_PORT, done);
	put_imm(w, ALU_AND, R_FLAGS, LASTING_FLAGS);
	put_if_imm(w, R_KEY, JMP_JGE, KEY_PROTOCOL, protocol);
	keep(walk, SLOT_TYPE, R_KEY);
	keep(walk, SLOT_NETWORK, R_OFFSET);
	put_imm(w, ALU_OR, R_FLAGS, NO_PROTOCOL);
	put_if_imm(w, R_FLAGS, JMP_JLT, FOLLOWS_IP, note);
	put_imm(w, ALU_OR, R_FLAGS, IS_INNER);
	put_goto(w, note);

	writer_place(w, protocol);
	put_reg(w, ALU_MOV, R_VALUE, R_KEY);
	put_imm(w, ALU_AND, R_VALUE, 0xff);
	put_reg(w, ALU_OR, R_FLAGS, R_VALUE);
	put_imm(w, ALU_OR, R_FLAGS, FOLLOWS_IP);
	put_if_imm(w, R_KEY, JMP_JLT, KEY_FRAGMENT, note);
	put_imm(w, ALU_OR, R_FLAGS, IS_LATER_FRAGMENT);

	writer_place(w, note);
	note_layer(walk);
	writer_place(w, done);
}

static u32 label_if_cut(const struct walk *walk, const struct encapsulation *row)
{
	return row->next == KEY_PROTOCOL || row->next == KEY_FRAGMENT ? walk->protocol_is_cut :
									walk->type_is_cut;
}

/* Points R_TEMP at the header, if the packet has all that @row reads of it. */
static void point_at_header(const struct walk *walk, const struct encapsulation *row)
{
	struct writer *w = walk->w;

	put_reg64(w, ALU_MOV, R_TEMP, R_OFFSET);
	put_imm64(w, ALU_ADD, R_TEMP, (s32)encapsulation_reach(row));
	put_jump(w, CLASS_JMP | SOURCE_REG | JMP_JGT, R_TEMP, R_CAPTURED, 0,
		 label_if_cut(walk, row));
	put_reg64(w, ALU_MOV, R_TEMP, R_PACKET);
	put_reg64(w, ALU_ADD, R_TEMP, R_OFFSET);
}

static void load_bits(struct writer *w, struct header_bits bits)
{
	put_load(w, bits.bytes, R_VALUE, R_TEMP, bits.at);
	put_from_network(w, R_VALUE, bits.bytes);
	if (bits.mask != BIT(8 * bits.bytes) - 1)
		put_imm(w, ALU_AND, R_VALUE, bits.mask);
}

/* @dst += the number in @bits, times @unit, which is a power of two. */
static void add_bits(struct writer *w, u8 dst, struct header_bits bits, u32 unit)
{
	const int shift = __builtin_ctz(unit) - __builtin_ctz(bits.mask);

	load_bits(w, bits);
	if (shift)
		put_imm(w, shift > 0 ? ALU_LSH : ALU_RSH, R_VALUE, (u32)abs(shift));
	put_reg(w, ALU_ADD, dst, R_VALUE);
}

static void emit_row(const struct walk *walk, const struct encapsulation *row)
{
	struct writer *w = walk->w;
	const u32 next_row = writer_label(w);

	put_if_imm(w, R_KEY, JMP_JNE, row->key, next_row);
	if (encapsulation_reach(row))
		point_at_header(walk, row);
	if (row->when.bytes) {
		load_bits(w, row->when);
		put_if_imm(w, R_VALUE, JMP_JNE, row->equals, next_row);
	}
	if (row->key == KEY_ETHERNET) {
		keep(walk, SLOT_LINK, R_OFFSET);
		put_imm(w, ALU_OR, R_FLAGS, HAS_ETHERNET);
	}
	put_imm(w, ALU_MOV, R_KEY, row->next);
	if (row->next_plus.bytes)
		add_bits(w, R_KEY, row->next_plus, 1);
	if (row->size)
		put_imm(w, ALU_ADD, R_OFFSET, row->size);
	for (size_t i = 0; i < ARRAY_SIZE(row->more) && row->more[i].unit; i++)
		add_bits(w, R_OFFSET, row->more[i].count, row->more[i].unit);
	put_goto(w, walk->step);
	writer_place(w, next_row);
}

/* There is always a layer, for what looks only at the link. */
static void emit_ends(const struct walk *walk)
{
	struct writer *w = walk->w;
	const u32 note = writer_label(w);

	put_jump(w, CLASS_JMP | JMP_JNE, R_LAYER, 0, 0, walk->done);
	put_goto(w, note);
	writer_place(w, walk->type_is_cut);
	put_if_imm(w, R_FLAGS, JMP_JSET, FOLLOWS_IP, walk->done);
	put_imm(w, ALU_OR, R_FLAGS, TYPE_IS_UNKNOWN);
	writer_place(w, walk->protocol_is_cut);
	put_imm(w, ALU_OR, R_FLAGS, PROTOCOL_IS_UNKNOWN);
	writer_place(w, note);
	note_layer(walk);
	writer_place(w, walk->done);
	put_store(w, sizeof(u64), REG_FP, end_slot(walk->c), R_LAYER);
}

static void emit_start(const struct walk *walk)
{
	struct writer *w = walk->w;

	put_imm64(w, ALU_MOV, R_LAYER, 0);
	put_imm(w, ALU_MOV, R_OFFSET, 0);
	put_imm(w, ALU_MOV, R_FLAGS, NO_PROTOCOL);
	put_imm(w, ALU_MOV, R_VALUE, NO_TYPE);
	for (u32 slot = 0; slot < WALK_SLOTS; slot++)
		keep(walk, slot, slot == SLOT_TYPE ? R_VALUE : R_OFFSET);
	emit_value(walk->c, walk->c->first_key, walk->type_is_cut);
	put_reg(w, ALU_MOV, R_KEY, R_VALUE);
	emit_value(walk->c, walk->c->first_offset, walk->type_is_cut);
	put_reg(w, ALU_MOV, R_OFFSET, R_VALUE);
}

/* Some headers only ever start a packet. */
static bool may_come(const struct compiler *c, const struct encapsulation *row)
{
	const u32 key = key_space(row->key) == KEY_FAMILY ? KEY_LOOPBACK : row->key;

	return key == key_of_link(c->request.dlt) ||
	       (key != KEY_COOKED && key != KEY_COOKED2 && key != KEY_LOOPBACK);
}

void emit_walk(struct compiler *c)
{
	struct writer *w = &c->w;
	struct walk walk = { .c = c, .w = w };
	const u32 top = writer_label(w), ended = writer_label(w);

	c->reads.are_scattered = true;
	c->layer_slots = emit_stack(c, sizeof(struct layer_frame));
	walk.slots = emit_stack(c, 8 * WALK_SLOTS);
	walk.step = writer_label(w);
	walk.type_is_cut = writer_label(w);
	walk.protocol_is_cut = writer_label(w);
	walk.done = writer_label(w);
	emit_start(&walk);

	put_if_imm(w, R_OFFSET, JMP_JGT, MAX_OFFSET, ended);
	writer_place(w, top);
	note_key(&walk);
	recall(&walk, SLOT_STEPS);
	put_jump(w, CLASS_JMP | JMP_JGE, R_VALUE, 0, MAX_WALK_STEPS, ended);
	put_imm64(w, ALU_ADD, R_VALUE, 1);
	keep(&walk, SLOT_STEPS, R_VALUE);
	for_each_encapsulation(row)
		if (may_come(c, row))
			emit_row(&walk, row);
	put_goto(w, ended);
	/* With one way back, the verifier merges once for each round. */
	writer_place(w, walk.step);
	put_if_imm(w, R_OFFSET, JMP_JLE, MAX_OFFSET, top);
	writer_place(w, ended);
	emit_ends(&walk);
	c->stack_bytes -= 8 * WALK_SLOTS;
}
