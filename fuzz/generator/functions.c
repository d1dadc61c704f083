/*
 * Functions, and the statements that call them. All of them get at the context:
 * a callback finds it in its caller's stack, just below the numbers there.
 */
#include <linux/bpf.h>
#include <stdlib.h>

#include "fuzz/generator/generator.h"

enum {
	LENT_BYTES = 8,	   /* that a function may use through its pointer argument */
	SPILL_BYTES = 384, /* enough for the homes of the deepest nesting */
	NEW_FUNCTION = MAX_FUNCTIONS,
};

const char *section_of(const struct generator *g, const struct function_text *function)
{
	static const char *const sections[] = {
		[KELP_TYPE_XDP] = ".section xdp\n",	  [KELP_TYPE_TC] = ".section tc\n",
		[KELP_TYPE_SOCKET] = ".section socket\n", [KELP_TYPE_RAW] = ".section raw\n",
		[KELP_TYPE_CLASSIC] = ".section raw\n",
	};

	if (function == g->functions && g->features & USES_SLEEP)
		return ".section kelp/flow\n";
	return function->kind == FUNCTION_PROGRAM ? sections[g->type] : ".text\n";
}

/* The numbers lie at either end of the frame, so that both ends are tested. */
static void lay_out_frame(struct generator *g)
{
	const s32 wanted = pick(g, 40, 40, 40, 40, 40, 64, 64, FRAME_SIZE - SPILL_BYTES,
				FRAME_SIZE - SPILL_BYTES, 2 * FRAME_SIZE - SPILL_BYTES);
	const s32 size = MAX(wanted, (s32)ALIGN_UP(g->key_size + KEY_MARGIN, 8));
	const s32 begin = one_in(g, 4) ? -(s32)ALIGN_UP(size, FRAME_SIZE) : -size;

	g->body->scope.next_slot = (s16)(begin == -size ? begin : 0);
	add_area(g, (struct area){ { REG_FP, 0 }, begin, begin + size, true, 0 });
}

static void keep_context(struct generator *g)
{
	g->body->context = keep(g, 1);
	if (!has_context(g))
		g->body->length = keep(g, 2);
}

/* A callback's data points at the context, the length and then a pointer to LENT_BYTES. */
static void take_callback_data(struct generator *g, u8 data)
{
	emit_load(g, 8, 3, data, 16);
	emit_move(g, 0, data);
	emit_load(g, 8, 1, 0, 0);
	emit_load(g, 8, 2, 0, 8);
}

static void take_arguments(struct generator *g)
{
	struct body *body = g->body;
	const struct function_text *function = body->function;

	body->scope.numbers = ALL_REGISTERS & ~CALL_CLOBBERS; /* for keep() to choose from */
	if (function->kind == FUNCTION_ELEMENT) {
		add_area(g, (struct area){ keep(g, 2), 0, (s32)map_shape(g, function->map).key_size,
					   false, 0 });
		add_area(g, value_area(g, function->map, keep(g, 3)));
		take_callback_data(g, 4);
	} else if (function->kind == FUNCTION_ROUND) {
		body->counters[body->scope.counter_count++] = (struct counter){ keep(g, 1), 7 };
		take_callback_data(g, 2);
	}
	keep_context(g);
	if (function->kind != FUNCTION_PROGRAM)
		add_area(g, (struct area){ keep(g, 3), 0, LENT_BYTES, true, 0 });
	body->scope.numbers = function->kind == FUNCTION_LOCAL ? BIT(4) | BIT(5) : 0;
	if (function->takes_seventh)
		emit_text(g, "r4 = *(u64 *)(r11 + 16)");
	if (function->kind == FUNCTION_PROGRAM && g->type == KELP_TYPE_CLASSIC)
		body->scope.numbers = BIT(3);
	body->scope.outer = body->scope.spoiled = ALL_REGISTERS;
	settle(g);
}

static void read_input(struct generator *g, u8 reg)
{
	const struct body *body = g->body;

	if (g->type == KELP_TYPE_SOCKET)
		emit_load(g, 4, reg, fetch(g, body->context, reg), offsetof(struct __sk_buff, len));
	else
		load_from(g, &body->areas[body->scope.area_count - 1], reg);
}

/*
 * Without a start from the packet, most of what follows would be folded to constants. That
 * goes for the stack too, from which registers are refilled after each call.
 */
static void read_inputs(struct generator *g)
{
	const bool is_entry = g->body->function == g->functions;
	const s32 words = g->body->areas[0].begin;

	if (is_entry && !one_in(g, 32))
		check_packet(g, fail_label(g, 0));
	settle(g);
	for (s32 i = is_entry ? pick(g, 8, 6, 4, 1) : 2; i--;) {
		const u8 reg = take(g);

		read_input(g, reg);
		if (i < REFILL_WORDS && !one_in(g, 4))
			emit_store(g, 8, REG_FP, words + 8 * i, reg);
		g->body->scope.numbers |= BIT(reg);
	}
}

/* Mostly every number goes into the result. What is left out is dead code to remove. */
static void write_result(struct generator *g)
{
	const struct body *body = g->body;
	const struct area *stack = body->areas;
	const bool is_thorough = !one_in(g, 4);
	const u8 scratch = __builtin_ctz(body->scope.numbers & ~BIT(0));

	for (u32 reg = 1; reg < REG_FP; reg++)
		if (body->scope.numbers & BIT(reg) && (is_thorough || one_in(g, 4)))
			mix_into(g, 0, reg);
	for (s32 offset = stack->begin; is_thorough && offset < stack->end; offset += 8) {
		emit_load(g, 8, scratch, REG_FP, offset);
		mix_into(g, 0, scratch);
	}
	if (is_thorough) {
		emit_move(g, scratch, 0);
		emit_alu(g, 64, ALU_RSH, scratch, 32);
		emit_alu_reg(g, 64, ALU_ADD, 0, scratch);
	}
	if (body->function->kind >= FUNCTION_ROUND) {
		emit_store(g, 8, fetch(g, body->areas[body->lent].home, scratch), 0, 0);
		emit_alu(g, 64, ALU_AND, 0, one_in(g, 4));
	} else if (body->function->kind == FUNCTION_PROGRAM &&
		   one_in(g, g->features & USES_HELPERS ? 4 : 16)) {
		emit_alu(g, 32, ALU_AND, 0, 7); /* the verdicts that redirect are small */
	}
	emit_text(g, "exit");
}

/* Many programs begin with a lookup, and each has all the features that its first gene names. */
static void write_main_statements(struct generator *g)
{
	static const u32 features[] = { USES_MAPS, USES_LOOPS, USES_CALLS, USES_SLEEP };

	if (g->features & USES_MAPS && one_in(g, 3))
		statement_with(g, USES_MAPS);
	statements(g, MAX_GENES);
	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		if (features[i] & g->features & ~g->used_features)
			statement_with(g, features[i]);
}

void write_function(struct generator *g, enum function_kind kind, u32 map)
{
	const u32 index = g->function_count++, epoch = g->epoch;
	struct body body = { .function = &g->functions[index] }, *caller = g->body;
	size_t size;
	char *text;

	*body.function = (struct function_text){ .kind = kind, .map = map };
	body.function->takes_seventh = kind == FUNCTION_LOCAL && one_in(g, 4);
	if (caller)
		body.scope = (struct scope){ .nesting = caller->scope.nesting + 1,
					     .loop_depth = caller->scope.loop_depth,
					     .pins_packet = caller->scope.pins_packet };
	body.out = open_memstream(&text, &size);
	if (!body.out)
		abort();
	g->body = &body;
	fputs(section_of(g, body.function), body.out);
	fprintf(body.out, kind == FUNCTION_PROGRAM ? ".globl f%1$u\nf%1$u:\n" : "f%1$u:\n", index);
	lay_out_frame(g);
	take_arguments(g);
	body.lent = body.scope.area_count - 1;
	read_inputs(g);
	if (index)
		statements(g, pick(g, 1, 2, 3, 5, 8));
	else
		write_main_statements(g);
	write_result(g);
	if (body.fail_label) {
		emit_label(g, body.fail_label);
		emit_constant(g, 0, kind >= FUNCTION_ROUND ? 1 : choose(g, 3));
		emit_text(g, "exit");
	}
	fclose(body.out);
	body.function->text = text;
	body.function->moves_packet = g->epoch != epoch;
	g->body = caller;
}

/* Half the time, one that is already written. Returns NEW_FUNCTION if there can be none. */
static u32 any_function(struct generator *g, enum function_kind kind, u32 map)
{
	const u32 count = g->function_count;
	const bool reuses = one_in(g, 2) || count == MAX_FUNCTIONS;

	for (u32 i = 0; reuses && i < count; i++) {
		const struct function_text *function = &g->functions[i];

		if ((function->text || dares(g, DARE_RULE)) && function->kind == kind &&
		    function->map == map &&
		    !(function->moves_packet && g->body->scope.pins_packet)) {
			g->epoch += function->moves_packet;
			return i;
		}
	}
	if (count < MAX_FUNCTIONS)
		write_function(g, kind, map);
	return count;
}

static void lend_memory(struct generator *g, u8 reg)
{
	const struct area *area = any_area(g, LENT_BYTES, true);

	spoil(g, BIT(reg));
	make_pointer(g, reg, area->epoch && !one_in(g, 4) ? g->body->areas : area, LENT_BYTES);
}

void gen_call(struct generator *g)
{
	const u32 callee = any_function(g, FUNCTION_LOCAL, 0);

	if (callee == NEW_FUNCTION)
		return;
	lend_memory(g, 3);
	fetch_into(g, 1, g->body->context);
	if (!has_context(g))
		fetch_into(g, 2, g->body->length);
	if (g->functions[callee].takes_seventh)
		emit_text(g, "*(u64 *)(r11 - 16) = r4");
	emit_text(g, "call f%u", callee);
	spoil(g, CALL_CLOBBERS & ~BIT(0));
	/* The context is stale, and only a sleep gives another. */
	if (g->functions[callee].sleeps)
		emit_sleep(g);
}

/* Leaves the address of what take_callback_data() reads in r3. */
static void pass_callback_data(struct generator *g)
{
	lend_memory(g, 3);
	emit_store(g, 8, REG_FP, new_slot(g), 3);
	if (!has_context(g))
		fetch_into(g, 3, g->body->length);
	emit_store(g, 8, REG_FP, new_slot(g), 3);
	fetch_into(g, 3, g->body->context);
	emit_store(g, 8, REG_FP, new_slot(g), 3);
	emit_move(g, 3, REG_FP);
	emit_alu(g, 64, ALU_ADD, 3, g->body->scope.next_slot);
}

void gen_callback(struct generator *g)
{
	const bool walks = one_in(g, 3);
	const struct helper *helper =
		helper_by_id(walks ? BPF_FUNC_for_each_map_elem : BPF_FUNC_loop);
	const enum function_kind kind = walks ? FUNCTION_ELEMENT : FUNCTION_ROUND;
	const u32 map = walks ? any_map(g, map_kinds_for(helper)) : 0, chosen = new_label(g);
	const u32 first = any_function(g, kind, map);
	const u32 second = one_in(g, 6) ? any_function(g, kind, map) : NEW_FUNCTION;

	if (first == NEW_FUNCTION)
		return;
	pass_callback_data(g);
	spoil(g, BIT(1) | BIT(2) | BIT(4));
	if (walks)
		emit_map(g, 1, map);
	else if (one_in(g, 2))
		emit_constant(g, 1, pick(g, 8, 8, 3, 2, 1, 0, -1));
	else
		make_bounded(g, 1, 8);
	emit_constant(g, 4, one_in(g, 32));
	emit_text(g, "r2 = f%u ll", first);
	if (second != NEW_FUNCTION) {
		jump_sometimes(g, chosen);
		emit_text(g, "r2 = f%u ll", second);
		emit_label(g, chosen);
	}
	emit_helper(g, helper->id);
}

/* The slots get the newest programs, which may include the first. */
void gen_tail_call(struct generator *g)
{
	const struct body *body = g->body;

	if (!has_context(g) ||
	    ((body->scope.must_release || body->function->kind >= FUNCTION_ROUND) &&
	     !dares(g, DARE_RULE)))
		return;
	if (!one_in(g, 4))
		any_function(g, FUNCTION_PROGRAM, 0);
	spoil(g, BIT(1) | BIT(2) | BIT(3));
	make_bounded(g, 3, 2 * TAIL_SLOTS - 1);
	fetch_into(g, 1, body->context);
	emit_map(g, 2, any_map(g, BIT(BPF_MAP_TYPE_PROG_ARRAY)));
	emit_helper(g, BPF_FUNC_tail_call);
}
