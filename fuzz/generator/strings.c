/* Searches for the strings of a set. The search is an area, so other statements scribble on it. */
#include "bytecode/abi/externs.h"
#include "fuzz/generator/generator.h"

void declare_search(FILE *out)
{
	fprintf(out, ".section .data.search\nsearch:\t.zero %d\n", SEARCH_SIZE);
}

static void pass_text(struct generator *g)
{
	const struct area *area = any_area(g, 1, false);
	const u32 size = 1 + up_to(g, area->end - area->begin - 1);

	make_pointer(g, 3, area, size);
	spoil(g, BIT(4));
	if (one_in(g, 3))
		make_bounded(g, 4, size);
	else
		emit_constant(g, 4, size);
}

static void pass_new_bytes(struct generator *g, u32 refused)
{
	spoil(g, CALL_CLOBBERS);
	emit_constant(g, 1, pick(g, 0, 1, 40, 300));
	emit_helper(g, EXTERN_NEW_BYTES);
	emit_if(g, 64, 0, JMP_JEQ, 0, refused);
	emit_move(g, 3, 0);
	emit_constant(g, 4, pick(g, 0, 0, 1, 39, 41, -1));
	emit_constant(g, 5, pick(g, 0, 1, 2, 40, 300, -1));
}

void gen_search(struct generator *g)
{
	const bool is_in_heap = g->features & USES_HEAP && one_in(g, 2);
	const u32 end = new_label(g);
	struct call call = { .helper = extern_by_id(is_in_heap ? EXTERN_STRINGS_FIND_IN_BYTES :
								 EXTERN_STRINGS_FIND) };
	struct area search = { .end = SEARCH_SIZE, .is_writable = true };

	g->uses_search = true;
	spoil(g, BIT(0));
	emit_text(g, "r0 = search ll");
	search.home = keep(g, 0);
	add_area(g, search);
	settle(g);
	if (one_in(g, 3))
		gen_store(g);
	settle(g);
	spoil(g, BIT(1) | BIT(2) | BIT(3));
	if (is_in_heap)
		pass_new_bytes(g, end);
	else
		pass_text(g);
	call.map = any_map(g, map_kinds_for(call.helper));
	emit_map(g, 1, call.map);
	make_pointer(g, 2, &search, SEARCH_SIZE);
	emit_helper(g, call.helper->id);
	use_lookup(g, &call);
	emit_label(g, end);
}
