/* Classes as the loader reads them, and the heap's checker. */
#include "runtime/heap/heap.h"
#include "tests/support/command.h"
#include "tests/support/load.h"
#include "tests/support/test.h"

static void assert_runs(const ref_layout *refs, const struct ref_run *runs, u32 count)
{
	assert_int_equal(refs->count, count);
	assert_memory_equal(refs->at, runs, count * sizeof(*runs));
}

static void classes_come_from_btf_and_read_back(void **state UNUSED)
{
	struct object object, again;
	u32 node = CLS_FIRST_DECLARED;
	char *listing;

	load_path(&object, FORMAT_ELF, TEST_PROG("heap"));
	while (strcmp(object.classes.at[node].name, "node") != 0)
		node++;
	assert_runs(&object.classes.at[node].refs,
		    (struct ref_run[]){ { 0, 2, node }, { 16, 1, CLS_VALUE } }, 2);
	assert_runs(&map_named(&object, "records")->refs,
		    (struct ref_run[]){ { 8, 1, node }, { 16, 1, CLS_VALUE } }, 2);
	listing = listing_of(link_named(&object, "ring"));
	load_text(&again, listing);
	assert_same_insns(link_named(&again, NULL), link_named(&object, "ring"));
	assert_int_equal(again.classes.count, object.classes.count);
	for (u32 id = CLS_FIRST_DECLARED; id < object.classes.count; id++)
		assert_runs(&again.classes.at[id].refs, object.classes.at[id].refs.at,
			    object.classes.at[id].refs.count);
	assert_runs(&map_named(&again, ".bss")->refs, map_named(&object, ".bss")->refs.at,
		    map_named(&object, ".bss")->refs.count);
	free(listing);
	object_release(&again);
	object_release(&object);
}

static void bad_declarations_are_named(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ ".class a, 8\n.class a, 8\nexit", "already a class called a" },
		{ ".class a, 65537\nexit", "the limit is 65536" },
		{ ".class a, 16\n.ref a, 4, a\nexit", "not a multiple of 8" },
		{ ".class a, 16\n.ref a, 8, a, 2\nexit",
		  ":2: the references do not fit in class a" },
		{ ".class a, 16\n.ref a, 0, a, 2\n.ref a, 8, kelp_value\nexit",
		  "overlap at offset 8" },
		{ ".class a, 16\n.ref a, 0, b\nexit", "no class called b" },
		{ ".root m, 0, kelp_value\nexit", "no map or global called m" },
		{ ".map m, queue, value=8, entries=1\n.root m, 0, kelp_value\nexit",
		  "m cannot hold references" },
		{ ".map m, array, key=4, value=8, entries=1, lock=4\n.root m, 0, kelp_value\nexit",
		  "overlaps a reference" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_load_fails(FORMAT_ASSEMBLY, cases[i][0], strlen(cases[i][0]), cases[i][1]);
}

static void a_union_over_a_reference_is_refused(void **state UNUSED)
{
	static const char source[] = "#include \"kelp_prog.h\"\n"
				     "struct pun { union { kelp_value value; __u64 bits; }; };\n"
				     "SEC(\"xdp\") int f(void) { return !kelp_new(struct pun); }\n";

	scratch_file("pun.c", source, strlen(source));
	assert_contains(run_shell(CLANG_COMMAND " -target bpf -O2 -g -I" SOURCE_DIR
						"/include -c pun.c && kelp verify pun.o")
				.err,
			"class pun has a reference in a union");
}

static void the_checker_finds_each_fault(void **state UNUSED)
{
	struct root root = { 0 };
	const struct stack_map map = { 1, &root };
	u64 holder, young, *slots;
	const struct roots roots = { &holder, &map }, none = { 0 };
	struct object object;
	struct budget budget = { 0 };
	struct heap *heap;

	load_text(&object, ".class node, 8\n.ref node, 0, node\nexit");
	heap = heap_create(&object, 1 << 20, false, &budget);
	assert_non_null(heap);
	holder = heap_allocate(heap, CLS_FIRST_DECLARED, 8, none);
	heap_collect(heap, roots);
	slots = (u64 *)(header_of(holder) + 1);
	*slots = young = heap_allocate(heap, CLS_FIRST_DECLARED, 8, roots);
	assert_contains(heap_verify(heap, roots), "without a barrier");
	heap_barrier(heap, slots, young);
	assert_null(heap_verify(heap, roots));
	*slots = heap_allocate(heap, CLS_BYTES, 8, roots);
	assert_contains(heap_verify(heap, roots), "another class");
	*slots = young;
	heap_collect(heap, roots);
	assert_null(heap_verify(heap, roots));
	assert_int_equal(heap_used(heap), 32);
	assert_contains(heap_verify(heap, (struct roots){ &young, &map }), "leads to no object");
	header_of(holder)->size = 16;
	assert_contains(heap_verify(heap, roots), "header is damaged");
	heap_destroy(heap);
	object_release(&object);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(classes_come_from_btf_and_read_back),
		cmocka_unit_test(bad_declarations_are_named),
		cmocka_unit_test(a_union_over_a_reference_is_refused),
		cmocka_unit_test(the_checker_finds_each_fault),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
