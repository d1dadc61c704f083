/* Sockets and connections: getting one, passing it to the calls that take it, and giving it back.
 */
#include <linux/bpf.h>
#include <netinet/in.h>

#include "bytecode/abi/externs.h"
#include "fuzz/generator/generator.h"
#include "fuzz/oracles/contents.h"

enum { TUPLE_SIZE = 12, OPTIONS_SIZE = 12, MOST_CASTS = 2 };

typedef bool row_test(const struct helper *helper, enum value_kind kind);

static bool finds_by_tuple(const struct helper *helper, enum value_kind kind UNUSED)
{
	return helper->args[0] == ARG_CONTEXT && helper->flags & HELPER_ACQUIRES &&
	       kind_has(helper->gives, KIND_READ_ONLY);
}

static bool borrows(const struct helper *helper, enum value_kind kind)
{
	return helper->takes && kind_passes_for(kind, helper->takes) &&
	       !(helper->flags & HELPER_RELEASES);
}

static bool releases(const struct helper *helper, enum value_kind kind)
{
	return helper->flags & HELPER_RELEASES && kind_passes_for(kind, helper->takes);
}

/* NULL if no row that this type of program may call passes the @test. */
static const struct helper *any_row(struct generator *g, row_test *test, enum value_kind kind)
{
	const struct helper *rows[__BPF_FUNC_MAX_ID];
	u32 count = 0;

	for (u32 id = 0; id < EXTERN_END; id = id + 1 == __BPF_FUNC_MAX_ID ? EXTERN_NONE : id + 1) {
		const struct helper *helper = helper_by_id(id) ?: extern_by_id(id);

		if (helper && helper->types & BIT(g->type) && test(helper, kind))
			rows[count++] = helper;
	}
	return count ? rows[choose(g, count)] : NULL;
}

/* Both lie among the stack's numbers. The tuple is mostly one that contents_fill() lists. */
static void find_by_tuple(struct generator *g, const struct helper *finder)
{
	const s32 tuple = g->body->areas[0].begin + 8, options = tuple + TUPLE_SIZE;
	const s32 fields[] = { 0,
			       0,
			       htons(choose(g, LISTED_PORTS + 1)) |
				       htons(1 + choose(g, LISTED_PORTS)) << 16,
			       BPF_F_CURRENT_NETNS,
			       0,
			       pick(g, IPPROTO_TCP, IPPROTO_TCP, IPPROTO_UDP) };

	for (u32 i = 0; i < ARRAY_SIZE(fields); i++)
		emit_store_constant(g, 4, REG_FP, tuple + 4 * (s32)i, fields[i]);
	spoil(g, CALL_CLOBBERS);
	fetch_into(g, 1, g->body->context);
	emit_move(g, 2, REG_FP);
	emit_alu(g, 64, ALU_ADD, 2, tuple);
	emit_constant(g, 3, TUPLE_SIZE);
	if (finder->args[3] == ARG_UPDATE) {
		emit_move(g, 4, REG_FP);
		emit_alu(g, 64, ALU_ADD, 4, options);
		emit_constant(g, 5, OPTIONS_SIZE);
	} else {
		emit_constant(g, 4, BPF_F_CURRENT_NETNS);
		emit_constant(g, 5, 0);
	}
	emit_helper(g, finder->id);
}

static void pass_to(struct generator *g, const struct helper *helper, struct home home)
{
	settle(g);
	emit_call(g, &(struct call){ .helper = helper, .lent = home });
	if (helper->result == RESULT_NUMBER) {
		settle(g);
		tally(g, 0);
	}
}

/* Of four bytes that it may touch; for a dare, of four that go just too far. */
static s32 any_offset(struct generator *g, const struct kind_row *row, bool writes)
{
	const bool overreaches = dares(g, DARE_OVERREACH);

	if (writes)
		return row->writable.begin + (overreaches ? pick(g, -1, 1, 1) : 0);
	if (!overreaches)
		return (s32)(row->absent.end + up_to(g, row->size - row->absent.end - 4));
	return row->absent.end && one_in(g, 2) ? row->absent.end - 1 : (s32)row->size - 3;
}

static void touch(struct generator *g, enum value_kind kind, struct home home)
{
	const struct kind_row *row = &value_kinds[kind];
	const bool writes = (row->writable.end || dares(g, DARE_RULE)) && one_in(g, 2);
	const s32 offset = any_offset(g, row, writes);
	u8 reg, base;

	settle(g);
	reg = take(g);
	base = fetch(g, home, take_for_pointer(g));
	if (writes) {
		emit_store(g, 4, base, offset, reg);
		return;
	}
	emit_load(g, 4, reg, base, offset);
	tally(g, reg);
}

static void use(struct generator *g, enum value_kind kind, struct home home, u32 casts_left)
{
	const struct helper *borrower = any_row(g, borrows, kind);
	struct scope before;
	u32 null;

	touch(g, kind, home);
	/* A second overreach would get the program refused even if the first slipped through. */
	if (dares(g, DARE_OVERREACH))
		g->gene.dares = DARE_NOTHING;
	if (!borrower || (borrower->gives && !casts_left))
		return;
	pass_to(g, borrower, home);
	if (!borrower->gives)
		return;
	before = g->body->scope;
	null = new_label(g);
	use(g, borrower->gives, keep_unless_null(g, null), casts_left - 1);
	emit_label(g, null);
	spoil(g, CALL_CLOBBERS);
	rejoin(g, &before);
}

/* A call may release one thing and give another in its place. */
static void hold(struct generator *g, enum value_kind kind)
{
	const struct helper *releaser = any_row(g, releases, kind);
	const u32 null = new_label(g), end = new_label(g);
	const struct home home = keep_unless_null(g, null);

	g->body->scope.must_release = true;
	use(g, kind, home, MOST_CASTS);
	if (one_in(g, 2)) {
		settle(g);
		block(g, end);
	}
	emit_label(g, end);
	if (!dares(g, DARE_RULE) || one_in(g, 2))
		pass_to(g, releaser, home);
	if (releaser->gives)
		hold(g, releaser->gives);
	if (dares(g, DARE_ACCESS))
		touch(g, kind, home);
	emit_label(g, null);
	spoil(g, CALL_CLOBBERS);
}

static void use_packets_socket(struct generator *g)
{
	const u32 null = new_label(g);

	spoil(g, CALL_CLOBBERS);
	emit_load(g, 8, 0, fetch(g, g->body->context, 0), offsetof(struct __sk_buff, sk));
	use(g, VALUE_ANY_SOCKET, keep_unless_null(g, null), MOST_CASTS);
	emit_label(g, null);
	spoil(g, CALL_CLOBBERS);
}

void gen_lent(struct generator *g)
{
	const struct helper *finder = any_row(g, finds_by_tuple, VALUE_NUMBER);

	if (g->type == KELP_TYPE_SOCKET || (g->type == KELP_TYPE_TC && one_in(g, 4))) {
		use_packets_socket(g);
	} else if (finder) {
		find_by_tuple(g, finder);
		hold(g, finder->gives);
	}
}
