/* Calls of any helper, with arguments made from its signature, and the use of what it returns. */
#include <linux/bpf.h>

#include "bytecode/abi/externs.h"
#include "fuzz/generator/generator.h"

void emit_helper(struct generator *g, u32 id)
{
	const struct helper *helper = helper_by_id(id) ?: extern_by_id(id);

	if (helper_is_extern(helper)) {
		emit_text(g, "call %s%s", helper->prefix, helper->name);
	} else if (one_in(g, 16)) {
		emit_constant(g, 0, id);
		emit_text(g, "callx r0");
	} else {
		emit_text(g, "call %s", helper->name);
	}
	spoil(g, helper->result == RESULT_NUMBER ? CALL_CLOBBERS & ~BIT(0) : CALL_CLOBBERS);
	if (helper->result == RESULT_NUMBER)
		g->body->scope.numbers |= BIT(0);
	if (helper->flags & HELPER_MOVES_PACKET)
		g->epoch++;
	g->has_metadata |= id == BPF_FUNC_xdp_adjust_meta;
}

/* Most numbers are flags, offsets and changes of size, which fail unless they are small. */
static void pass_number(struct generator *g, u8 reg, bool is_flags)
{
	switch (choose(g, is_flags ? 12 : 7)) {
	case 0:
		emit_constant(g, reg, any_constant(g));
		break;
	case 1:
		emit_move(g, reg, any_number(g));
		break;
	case 2:
	case 3:
		emit_constant(g, reg, pick(g, 1, 2, 4, 8, 14, 20, 60, -4, -8, -14, -20, 0xdd86));
		break;
	case 4:
	case 5:
		make_bounded(g, reg, pick(g, 1, 3, 31));
		break;
	default:
		emit_constant(g, reg, 0);
	}
}

static void pass_key(struct generator *g, struct call *call, u8 reg)
{
	const u32 size = map_shape(g, call->map).key_size;

	if (!call->key && one_in(g, 5)) {
		make_pointer(g, reg, any_area(g, size, false), size);
		return;
	}
	call->key = call->key ?: write_key(g, call->map, reg);
	emit_move(g, reg, REG_FP);
	emit_alu(g, 64, ALU_ADD, reg, call->key);
}

static void pass_buffer(struct generator *g, struct call *call, u8 reg, bool writes)
{
	const struct area *area = any_area(g, 1, writes);
	const u32 room = area->end - area->begin;

	call->size = one_in(g, 2) ? 1 + up_to(g, room - 1) : (u32)pick(g, 4, 8, 28, 44, 64, 80);
	call->size = MIN(call->size, room);
	make_pointer(g, reg, area, call->size);
}

static void pass_size(struct generator *g, u8 reg, u32 least, u32 most)
{
	if (most <= least || !one_in(g, 3)) {
		emit_constant(g, reg, most);
		return;
	}
	make_bounded(g, reg, most - least);
	emit_alu(g, 64, ALU_ADD, reg, (s32)least);
}

/* The last argument mostly is, unless it says how far to move the packet's edge. */
static bool takes_flags(const struct helper *helper, u32 index)
{
	return (index + 1 == ARG_COUNT || helper->args[index + 1] == ARG_NONE) &&
	       (index > 1 || !(helper->flags & HELPER_MOVES_PACKET));
}

static void pass_argument(struct generator *g, struct call *call, u32 index)
{
	const enum helper_arg arg = call->helper->args[index];
	const struct map_shape map = map_shape(g, call->map);
	const bool writes = arg == ARG_VALUE_OUT || arg == ARG_FILL || arg == ARG_UPDATE;
	const u8 reg = index + 1;
	const u16 size = call->helper->sizes[index];

	spoil(g, BIT(reg));
	if (arg == ARG_CONTEXT) {
		fetch_into(g, reg, g->body->context);
	} else if (arg == ARG_POINTER) {
		fetch_into(g, reg, call->lent);
	} else if (arg == ARG_MAP && call->inner) {
		fetch_into(g, reg, *call->inner);
	} else if (arg == ARG_MAP) {
		emit_map(g, reg, call->map);
	} else if (arg == ARG_KEY) {
		pass_key(g, call, reg);
	} else if (arg == ARG_VALUE || arg == ARG_VALUE_OUT) {
		make_pointer(g, reg, any_area(g, map.value_size, writes), map.value_size);
	} else if (size) {
		make_pointer(g, reg, any_area(g, size, writes), size);
	} else if (arg == ARG_READ_OR_NULL && one_in(g, 4)) {
		call->size = 0;
		emit_constant(g, reg, 0);
	} else if (arg_traits(arg) & (ARG_READS | ARG_WRITES)) {
		pass_buffer(g, call, reg, writes);
	} else if (arg == ARG_SIZE || arg == ARG_SIZE_OR_ZERO) {
		pass_size(g, reg, arg == ARG_SIZE, call->size);
	} else if (arg == ARG_CONSTANT_SIZE) {
		call->size = pick(g, 1, 8, 20, 64, 1000);
		emit_constant(g, reg, call->size);
	} else {
		pass_number(g, reg, takes_flags(call->helper, index));
	}
}

/* The test may be on a copy. */
struct home keep_unless_null(struct generator *g, u32 null)
{
	const struct home home = keep(g, 0);
	const u8 tested = one_in(g, 2) ? fetch(g, home, 1) : 0;
	const u32 found = new_label(g);

	if (dares(g, DARE_ACCESS) && one_in(g, 2))
		return home;
	if (one_in(g, 3)) {
		emit_if(g, 64, tested, JMP_JNE, 0, found);
		emit_goto(g, null);
		emit_label(g, found);
	} else {
		emit_if(g, 64, tested, JMP_JEQ, 0, null);
	}
	return home;
}

void call_on(struct generator *g, u32 id, struct home argument)
{
	spoil(g, BIT(1) | BIT(2));
	fetch_into(g, 1, argument);
	emit_constant(g, 2, 0);
	emit_helper(g, id);
}

void block_holding(struct generator *g, struct home home, u32 release)
{
	const u32 end = new_label(g);

	g->body->scope.must_release = true;
	block(g, end);
	emit_label(g, end);
	call_on(g, release, home);
}

static void use_reservation(struct generator *g, u32 size)
{
	const u32 null = new_label(g);
	const struct home home = keep_unless_null(g, null);

	add_area(g, (struct area){ home, 0, (s32)size, true, 0 });
	settle(g);
	gen_store(g);
	block_holding(g, home, pick(g, BPF_FUNC_ringbuf_submit, BPF_FUNC_ringbuf_discard));
	if (dares(g, DARE_ACCESS))
		block(g, null);
	emit_label(g, null);
}

void emit_call(struct generator *g, struct call *call)
{
	const enum dare dare = g->gene.dares;

	/* Where there is a pointer to misuse afterwards, the dare mostly waits for that. */
	if (dare && call->helper->result >= RESULT_VALUE_OR_NULL && !one_in(g, 4))
		g->gene.dares = DARE_NOTHING;
	for (u32 i = 0; i < ARG_COUNT && call->helper->args[i] != ARG_NONE; i++)
		pass_argument(g, call, i);
	g->gene.dares = dare;
	emit_helper(g, call->helper->id);
}

static void call_helper(struct generator *g, u32 id)
{
	struct call call = { .helper = helper_by_id(id) };

	do
		call.map = any_map(g, map_kinds_for(call.helper));
	while (call.helper->flags & HELPER_WRITES_MAP && !dares(g, DARE_RULE) &&
	       map_shape(g, call.map).flags & BPF_F_RDONLY_PROG);
	emit_call(g, &call);
	if (call.helper->result == RESULT_VALUE_OR_NULL) {
		use_lookup(g, &call);
	} else if (call.helper->gives == VALUE_RESERVATION) {
		use_reservation(g, call.size);
	} else if (call.helper->result == RESULT_NUMBER && one_in(g, 2)) {
		settle(g);
		tally(g, 0);
	}
}

/* Those that involve a lock, a resource, a callback or a format have statements of their own. */
static bool stands_alone(const struct generator *g, const struct helper *helper)
{
	for (u32 i = 0; i < ARG_COUNT; i++)
		if (helper->args[i] >= ARG_POINTER)
			return false;
	if (kind_has(helper->gives, KIND_READ_ONLY))
		return false;
	if (helper->flags & HELPER_MOVES_PACKET && g->body->scope.pins_packet && !g->gene.dares)
		return false;
	return helper->id != BPF_FUNC_tail_call &&
	       (helper->types & BIT(g->type) || dares(g, DARE_RULE));
}

/* Calls one of the helpers that have all of @flags, if there is one. */
static void call_any_helper(struct generator *g, u32 flags)
{
	u32 ids[__BPF_FUNC_MAX_ID], count = 0;

	for (u32 id = 0; id < __BPF_FUNC_MAX_ID; id++) {
		const struct helper *helper = helper_by_id(id);

		if (helper && (helper->flags & flags) == flags && stands_alone(g, helper))
			ids[count++] = id;
	}
	if (count)
		call_helper(g, ids[choose(g, count)]);
}

void gen_helper(struct generator *g)
{
	call_any_helper(g, 0);
}

void gen_reservation(struct generator *g)
{
	call_helper(g, BPF_FUNC_ringbuf_reserve);
}

/* What follows the move checks the packet afresh, or dares not to. */
void gen_packet_helper(struct generator *g)
{
	const u32 end = new_label(g);

	if (dares(g, DARE_ACCESS))
		check_packet(g, end);
	settle(g);
	call_any_helper(g, HELPER_MOVES_PACKET);
	settle(g);
	if (dares(g, DARE_ACCESS))
		gen_load(g);
	else
		gen_packet_check(g);
	emit_label(g, end);
}

void gen_print(struct generator *g)
{
	static const struct {
		const char *text;
		u32 pointed; /* bytes that the first argument must point at */
	} formats[] = { { "%d %llx %c", 0 }, { "%05u%%", 0 },	{ "%-4lld %p", 0 }, { "plain", 0 },
			{ "%pI4 %x", 4 },    { "%pi6 %u", 16 }, { "%s", 1 },	    { "%q", 0 } };
	const u32 format = choose(g, ARRAY_SIZE(formats)), label = new_label(g);
	const u32 pointed = formats[format].pointed;

	spoil(g, CALL_CLOBBERS & ~BIT(0));
	fprintf(g->body->out, ".section .rodata.str\nL%u:\t.asciz \"%s\"\n%s", label,
		formats[format].text, section_of(g, g->body->function));
	for (u32 reg = 3; reg <= ARG_COUNT; reg++)
		emit_move(g, reg, any_number(g));
	if (pointed == 1 && !dares(g, DARE_OVERREACH))
		emit_text(g, "r3 = L%u ll", label);
	else if (pointed)
		make_pointer(g, 3, any_area(g, pointed, false), pointed);
	emit_text(g, "r1 = L%u ll", label);
	emit_constant(g, 2, __builtin_strlen(formats[format].text) + 1);
	emit_helper(g, BPF_FUNC_trace_printk);
}

void gen_library_call(struct generator *g)
{
	static const char *const names[] = { "memcpy", "memmove", "memset", "memcmp" };
	const u32 which = choose(g, ARRAY_SIZE(names)), size = pick(g, 1, 3, 8, 16, 24, 40);
	const bool sets = which == 2, compares = which == 3;

	spoil(g, BIT(1) | BIT(2) | BIT(3));
	make_pointer(g, 1, any_area(g, size, !compares), size);
	if (sets)
		emit_constant(g, 2, any_constant(g));
	else
		make_pointer(g, 2, any_area(g, size, false), size);
	if (one_in(g, 3))
		make_bounded(g, 3, size);
	else
		emit_constant(g, 3, size);
	emit_text(g, "call %s", names[which]);
	spoil(g, CALL_CLOBBERS & ~BIT(0));
	if (!compares)
		emit_load(g, 1, 0, 0, 0);
	g->body->scope.numbers |= BIT(0);
}
