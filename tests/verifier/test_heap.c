/* The heap's rules, each refusal beside an accepted neighbour, and which barriers are left out. */
#include "tests/support/test.h"
#include "tests/support/verdict.h"

#define CLASSES                                                                \
	".class node, 32\n.ref node, 0, node\n.ref node, 8, kelp_value\n"      \
	".class pairs, 64\n.ref pairs, 0, node\n.ref pairs, 16, node\n"        \
	".ref pairs, 32, node\n.ref pairs, 48, node\n"                         \
	".map table, hash, key=4, value=16, entries=4\n.root table, 8, node\n" \
	".map programs, prog_array, key=4, value=4, entries=1\n"               \
	".bss\nroot: .zero 8\n.root root, 0, kelp_value\n.text\n"

/* Takes instructions 0 to 5, and leaves an object in r6 and the first argument in r9. */
#define WITH(class) \
	CLASSES "r9 = r1\nr1 = " class " ll\ncall kelp_new_object\nr6 = r0\nif r6 == 0 goto done\n"
#define NODE WITH("node")
#define ALLOCATE "r1 = 8\ncall kelp_new_bytes\n"
#define DONE "\ndone: r0 = 0\nexit\n"
#define HEAP_RULE(name, before, safe, unsafe, after, insn, why) \
	RULE(name, XDP, before, safe, unsafe, after DONE, insn, why)

#define UPDATE                                                                \
	"\nr1 = table ll\nr2 = r10\nr2 += -32\nr3 = r10\nr3 += -16\nr4 = 0\n" \
	"call map_update_elem"
#define INDEX(mask) "r7 = *(u32 *)(r9 + 12)\nr7 &= " #mask "\n"

static const struct verdict_case cases[] = {
	HEAP_RULE(null, CLASSES "r1 = node ll\ncall kelp_new_object\n", "if r0 == 0 goto done\n",
		  "r1 = 0\n", "*(u64 *)(r0 + 16) = 1", 4, "or null"),
	HEAP_RULE(past_the_end, NODE, "r0 = *(u8 *)(r6 + 31)", "r0 = *(u8 *)(r6 + 32)", "", 6,
		  "which has only bytes 0..31"),
	HEAP_RULE(header, NODE, "r0 = *(u64 *)(r6 + 0)", "r0 = *(u64 *)(r6 - 8)", "", 6,
		  "which has only bytes 0..31"),
	HEAP_RULE(number_into_slot, NODE, "*(u64 *)(r6 + 8) = 0", "*(u64 *)(r6 + 8) = 3", "", 6,
		  "stores the number 3 where only a kelp_value may be"),
	HEAP_RULE(reference_into_number, NODE, "*(u64 *)(r6 + 8) = r6", "*(u64 *)(r6 + 16) = r6",
		  "", 6, "it must be a number"),
	HEAP_RULE(part_of_a_slot, NODE, "r0 = *(u32 *)(r6 + 16)", "r0 = *(u32 *)(r6 + 12)", "", 6,
		  "neither plain data nor one whole reference"),
	HEAP_RULE(across_slots, NODE, "*(u64 *)(r6 + 17) = 0", "*(u64 *)(r6 + 4) = 0", "", 6,
		  "neither plain data nor one whole reference"),
	HEAP_RULE(atomic, NODE "r1 = 2\n", "lock *(u64 *)(r6 + 16) += r1",
		  "lock *(u64 *)(r6 + 8) += r1", "", 7, "atomically, where a reference is"),
	HEAP_RULE(bits_as_result, NODE "r1 = *(u64 *)(r6 + 8)\n", "call kelp_to_int\n", "r0 = r1\n",
		  "exit", 8, "a kelp_value; it must be a number"),
	HEAP_RULE(tag_bit, NODE "r1 = *(u64 *)(r6 + 8)\n", "if r1 == r6 goto +0",
		  "if r1 & 1 goto +0", "", 7, "could depend on an address"),
	HEAP_RULE(guessing_an_address, NODE "r1 = *(u64 *)(r6 + 8)\n", "r6 += 0\n", "r6 += 1\n",
		  "if r1 == r6 goto +0", 8, "could depend on an address"),
	HEAP_RULE(untested_value, NODE "r1 = *(u64 *)(r6 + 8)\nr2 = node ll\n",
		  "call kelp_as_class\n", "r0 = r1\n",
		  "if r0 == 0 goto done\nr0 = *(u64 *)(r0 + 16)", 11,
		  "a kelp_value; it must be a pointer to memory"),
	HEAP_RULE(other_class, NODE "r1 = pairs ll\ncall kelp_new_object\n",
		  "*(u64 *)(r6 + 8) = r0", "*(u64 *)(r6 + 0) = r0", "", 9,
		  "only nil or an object of class node"),
	HEAP_RULE(interior_into_slot, NODE "r1 = r6\n", "r1 += 0\n", "r1 += 8\n",
		  "*(u64 *)(r6 + 8) = r1", 8, "where only a kelp_value may be"),
	HEAP_RULE(stack_into_slot, NODE, "*(u64 *)(r6 + 8) = r6", "*(u64 *)(r6 + 8) = r10", "", 6,
		  "stores a pointer into the stack frame"),
	HEAP_RULE(number_as_value, NODE, "r1 = 0\n", "r1 = 16\n", "call kelp_to_int", 7,
		  "it must be a kelp_value"),
	HEAP_RULE(unknown_class, CLASSES, "r1 = 6\n", "r1 = 7\n", "call kelp_new_object", 1,
		  "it must be one class"),
	HEAP_RULE(built_in_class, CLASSES, "r1 = node ll\n", "r1 = kelp_array ll\n",
		  "call kelp_new_object", 2, "does not take the class kelp_array"),
	HEAP_RULE(wrong_array, CLASSES ALLOCATE "r1 = r0\nif r1 == 0 goto done\n",
		  "call kelp_bytes_length", "call kelp_array_length", "", 4,
		  "it must be a struct kelp_array"),
	HEAP_RULE(slice,
		  CLASSES ALLOCATE "r1 = r0\nif r1 == 0 goto done\nr2 = 0\nr3 = 4\n"
				   "call kelp_bytes_at\nif r0 == 0 goto done\n",
		  "r0 = *(u32 *)(r0 + 0)", "r0 = *(u32 *)(r0 + 1)", "", 8,
		  "which has only bytes 0..3"),
	HEAP_RULE(strided_members, WITH("pairs"), INDEX(48), INDEX(56),
		  "r6 += r7\nr0 = *(u64 *)(r6 + 0)", 9,
		  "neither plain data nor one whole reference"),
	HEAP_RULE(helper_buffer, NODE "r1 = r9\nr2 = 0\nr3 = r6\nr4 = 8\n", "r3 += 16\n",
		  "r3 += 9\n", "call xdp_load_bytes", 11, "where a reference is"),
	HEAP_RULE(two_objects, NODE "r7 = *(u64 *)(r6 + 0)\nif r7 == 0 goto done\nr0 = r6\n",
		  "r0 -= r6\n", "r0 -= r7\n", "exit", 10, "computed from an address"),
	HEAP_RULE(update_with_a_number, NODE, "*(u64 *)(r10 - 8) = r6", "*(u64 *)(r10 - 8) = 8",
		  UPDATE, 14, "the value for map table has at byte 8 the number 8"),
	HEAP_RULE(update_with_an_address, NODE, "*(u64 *)(r10 - 16) = 8", "*(u64 *)(r10 - 16) = r6",
		  UPDATE, 14, "may be part of an address"),
	HEAP_RULE(outside_at_a_collection, NODE, INDEX(32), INDEX(33),
		  "r6 += r7\n" ALLOCATE "if r7 != 0 goto done\nr0 = *(u8 *)(r6 + 16)", 12,
		  "the collector could not follow"),
	HEAP_RULE(number_on_another_path, NODE INDEX(1) "if r7 == 0 goto +1\n", "r6 = 0\n",
		  "r6 = 64\n",
		  ALLOCATE "if r7 != 0 goto done\nif r6 == 0 goto done\nr0 = *(u8 *)(r6 + 16)", 13,
		  "the collector could not follow"),
	HEAP_RULE(displaced_null, CLASSES "r1 = node ll\ncall kelp_new_object\nr6 = r0\nr7 = r0\n",
		  "r7 = r6\n", "r7 += 8\n", ALLOCATE "if r6 == 0 goto done\nr0 = *(u8 *)(r7 + 16)",
		  9, "the collector could not follow"),
	RULE(tail_call, XDP,
	     NODE "r1 = r9\ncall inner\nr0 = *(u8 *)(r6 + 16)" DONE
		  "inner: r2 = programs ll\nr3 = 0\n",
	     "r0 = 0\n", "call tail_call\n", "exit\n", 8, "from before a tail call"),
};

static bool last_store_has_barrier(const char *text)
{
	struct verified verified;
	bool has_barrier;

	verify_text(&verified, KELP_TYPE_XDP, text, NULL);
	assert_int_equal(verified.result, 0);
	has_barrier =
		facts_at(verified.facts.entry, verified.facts.program->insns.count - 3)->flags &
		FACT_BARRIER;
	verified_release(&verified);
	return has_barrier;
}

static void barriers_stay_only_where_they_may_be_needed(void **state UNUSED)
{
	assert_false(last_store_has_barrier(NODE "*(u64 *)(r6 + 8) = r6" DONE));
	assert_true(last_store_has_barrier(NODE ALLOCATE "*(u64 *)(r6 + 8) = r0" DONE));
	assert_false(last_store_has_barrier(NODE ALLOCATE "*(u64 *)(r6 + 8) = 0" DONE));
	assert_false(last_store_has_barrier(NODE ALLOCATE
					    "r1 = 5\ncall kelp_int\n*(u64 *)(r6 + 8) = r0" DONE));
	assert_true(last_store_has_barrier(NODE "r1 = root ll\n*(u64 *)(r1 + 0) = r6" DONE));
	assert_true(last_store_has_barrier(NODE INDEX(1) "if r7 == 0 goto +2\n" ALLOCATE
							 "*(u64 *)(r6 + 8) = r6" DONE));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(barriers_stay_only_where_they_may_be_needed),
	};

	return run_verdict_cases(cases, ARRAY_SIZE(cases)) |
	       cmocka_run_group_tests(tests, NULL, NULL);
}
