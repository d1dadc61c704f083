/* r0, r2, r3, r7, r8: numbers. r6: the packet. r9: its length. r1: a cursor. r4, r5: scratch. */
#include "tests/support/program_maker.h"

#include "tests/support/test.h"

struct maker {
	struct random *random;
	FILE *out;
	u32 labels, depth;
	bool is_callee;
};

#define emit(maker, ...) fprintf((maker)->out, __VA_ARGS__)
#define pick(maker, ...) \
	((const int[]){ __VA_ARGS__ })[below(maker, sizeof((int[]){ __VA_ARGS__ }) / sizeof(int))]

static int below(struct maker *maker, u32 bound)
{
	return (int)random_below(maker->random, bound);
}

static int number(struct maker *maker)
{
	return pick(maker, 0, 2, 3, 7, 8);
}

static char width(struct maker *maker)
{
	return below(maker, 4) ? 'r' : 'w';
}

static int constant(struct maker *maker)
{
	return below(maker, 8) ? below(maker, 14) - 3 :
				 pick(maker, 31, 32, 63, 255, INT32_MAX, INT32_MIN, -256);
}

/* "rA op rB" or "rA op constant" */
static void emit_operands(struct maker *maker, const char *op)
{
	const char prefix = width(maker);

	emit(maker, "%c%d %s ", prefix, number(maker), op);
	if (below(maker, 2))
		emit(maker, "%d", constant(maker));
	else
		emit(maker, "%c%d", prefix, below(maker, 4) ? number(maker) : 9);
}

static void emit_arithmetic(struct maker *maker)
{
	static const char *const ops[] = { "=",	  "=",	 "=",	 "+=",	"+=", "+=", "+=",
					   "-=",  "-=",	 "&=",	 "&=",	"|=", "^=", "*=",
					   "<<=", ">>=", "s>>=", "s%=", "/=", "%=" };
	const int reg = number(maker);

	if (!below(maker, 8)) {
		emit(maker, "r%d <<= 32\n", reg);
		if (!below(maker, 3))
			emit(maker, "r4 = %lld ll\nr%d += r4\n", constant(maker) * (1LL << 32),
			     reg);
		emit(maker, "r%d %s 32\n", reg, below(maker, 2) ? ">>=" : "s>>=");
		return;
	}
	emit_operands(maker, random_pick(maker->random, ops));
	emit(maker, "\n");
}

static void emit_jump(struct maker *maker, u32 label)
{
	static const char *const ops[] = { "==", "!=", "!=",  "<",  "<",   "<=", ">",
					   ">=", "s<", "s<=", "s>", "s>=", "&" };

	emit(maker, "if ");
	emit_operands(maker, random_pick(maker->random, ops));
	emit(maker, " goto L%u\n", label);
}

static void emit_stack_access(struct maker *maker)
{
	const int bytes = pick(maker, 1, 2, 4, 4, 8, 8), reg = number(maker);
	const int offset = -8 * (1 + below(maker, 3)) +
			   (below(maker, 8) ? below(maker, 8 / bytes) * bytes : -1);
	const bool is_indexed = !below(maker, 6);

	if (is_indexed)
		emit(maker, "r5 = r%d\nr5 &= 7\nr4 = r10\nr4 -= r5\n", number(maker));
	if (below(maker, 2))
		emit(maker, "*(u%d *)(r%d %+d) = r%d\n", 8 * bytes, is_indexed ? 4 : 10, offset,
		     below(maker, 16) ? reg : 1);
	else
		emit(maker, "r%d = *(%c%d *)(r%d %+d)\n", reg,
		     bytes == 8 || below(maker, 4) ? 'u' : 's', 8 * bytes, is_indexed ? 4 : 10,
		     offset);
}

static void emit_block(struct maker *maker);

/* Checks base + index + reach against the end in one of several ways, and later reads there. */
static void emit_packet_access(struct maker *maker)
{
	const int base = pick(maker, 1, 6), index = number(maker), reach = below(maker, 5);
	const bool has_index = below(maker, 3);
	const u32 skip = maker->labels++;

	if (has_index && below(maker, 4))
		emit(maker, "r%d &= %d\n", index, pick(maker, 3, 15, 255));
	emit(maker, "r4 = r%d\n", base);
	if (has_index)
		emit(maker, "r4 += r%d\n", index);
	emit(maker, "r5 = r6\nr5 += r9\n");
	if (below(maker, 4))
		emit(maker, "r4 += %d\nif r4 %s r5 goto L%u\n", reach,
		     below(maker, 2) ? ">" : ">=", skip);
	else
		emit(maker, "r5 -= r4\nif r5 s< %d goto L%u\n", reach, skip);
	if (!below(maker, 3))
		emit_block(maker);
	emit(maker, "r4 = r%d\n", base);
	if (has_index && !below(maker, 4)) {
		const int lower = number(maker);

		emit(maker, "if r%d >= r%d goto L%u\nr4 += r%d\n", lower, index, skip, lower);
	} else if (has_index) {
		emit(maker, "r4 += r%d\n", index);
	}
	emit(maker, "r%d = *(u8 *)(r4 %+d)\nL%u:\n", number(maker),
	     MAX(reach - 1 + !below(maker, 8), 0), skip);
}

static void emit_loop(struct maker *maker)
{
	const int counter = number(maker), follower = number(maker),
		  step = pick(maker, 1, 1, 2, -1);
	const u32 head = maker->labels++, inside = maker->labels++;

	if (below(maker, 4))
		emit(maker, "r%d = %d\n", counter, step < 0 ? 9 : 0);
	if (!below(maker, 8))
		emit_jump(maker, inside);
	emit(maker, "L%u:\n", head);
	emit_block(maker);
	emit(maker, "L%u:\nr%d += %d\nr1 += %d\n%c%d += %d\n", inside, follower, constant(maker),
	     below(maker, 3), width(maker), counter, step);
	if (step < 0)
		emit(maker, "if r%d s> 0 goto L%u\n", counter, head);
	else if (below(maker, 2))
		emit(maker, "if r%d %s r%d goto L%u\n", counter,
		     below(maker, 4) ? "<" : "!=", pick(maker, 9, 9, 7), head);
	else
		emit(maker, "if r%d %s 6 goto L%u\n", counter, below(maker, 2) ? "<" : "!=", head);
}

static void emit_choice(struct maker *maker)
{
	const u32 other = maker->labels++, end = maker->labels++;

	emit_jump(maker, other);
	emit_block(maker);
	emit(maker, "goto L%u\nL%u:\n", end, other);
	if (below(maker, 2))
		emit_block(maker);
	emit(maker, "L%u:\n", end);
}

/* The cursor becomes null on one path, may be moved before the test, and is used after it. */
static void emit_nullable(struct maker *maker)
{
	const u32 kept = maker->labels++, null = maker->labels++;

	emit(maker, "r4 = r1\n");
	emit_jump(maker, kept);
	emit(maker, "r4 = 0\nL%u:\nr5 = r4\nr5 += %d\n", kept, below(maker, 4));
	emit_jump(maker, null);
	emit(maker, "if r4 == 0 goto L%u\nr1 = r5\nL%u:\n", null, null);
}

static void emit_statement(struct maker *maker)
{
	const int kind = below(maker, maker->depth < 3 ? 20 : 13);

	if (kind < 7)
		emit_arithmetic(maker);
	else if (kind < 10)
		emit_stack_access(maker);
	else if (kind == 10)
		emit(maker, "r4 = r%d\nr4 &= 7\nr1 += r4\n", number(maker));
	else if (kind == 11 && !maker->is_callee)
		emit(maker, "r4 = r6\nr5 = r9\ncall callee\nr1 = r6\nr2 = r0\nr3 = r9\n");
	else if (kind < 13)
		emit_nullable(maker);
	else if (kind < 16)
		emit_packet_access(maker);
	else if (kind < 18)
		emit_choice(maker);
	else
		emit_loop(maker);
}

static void emit_block(struct maker *maker)
{
	maker->depth++;
	for (int count = 1 + below(maker, maker->depth == 1 ? 8 : 3); count; count--)
		emit_statement(maker);
	maker->depth--;
}

char *make_program(struct random *random)
{
	struct maker maker = { .random = random };
	char *text;
	size_t size;

	maker.out = open_memstream(&text, &size);
	assert_non_null(maker.out);
	emit(&maker, "r0 = 0\nif r2 < 12 goto out\nr6 = r1\nr9 = r2\nr2 = *(u8 *)(r1 + 0)\n"
		     "r3 = *(s8 *)(r1 + 1)\nr7 = *(u8 *)(r1 + 2)\nr8 = *(u64 *)(r1 + 3)\n");
	emit_block(&maker);
	emit(&maker, "out:\nexit\ncallee:\nr6 = r4\nr9 = r5\nr0 = r2\nr7 = r3\nr8 = 1\n");
	maker.is_callee = true;
	maker.depth = 2;
	emit_block(&maker);
	emit(&maker, "exit\n");
	fclose(maker.out);
	return text;
}
