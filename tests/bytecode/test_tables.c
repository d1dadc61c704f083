/* What the verifier and the engines take for granted of every row in bytecode/abi/. */
#include <linux/bpf.h>

#include "bytecode/abi/externs.h"
#include "bytecode/abi/map_kinds.h"
#include "tests/support/test.h"

static void for_each_call(void (*check)(const struct helper *))
{
	for (u32 id = 0; id < EXTERN_END; id++) {
		const struct helper *helper = helper_by_id(id) ?: extern_by_id(id);

		if (helper)
			check(helper);
	}
}

static void check_buffers(const struct helper *helper)
{
	const u32 map = helper_register(helper, ARG_MAP);

	for (u32 reg = 1; reg <= ARG_COUNT; reg++) {
		const u32 traits = arg_traits(helper->args[reg - 1]);

		if (traits & ARG_SIZED_BY_MAP)
			assert_true(map && map < reg);
		else if (traits & (ARG_READS | ARG_WRITES) && !helper->sizes[reg - 1])
			assert_true(
				arg_traits(helper->args[helper_size_register(helper, reg) - 1]) &
				ARG_MEASURES);
	}
}

static void every_buffer_has_a_size(void **state UNUSED)
{
	for_each_call(check_buffers);
}

static void check_pointers(const struct helper *helper)
{
	const struct kind_row *given = &value_kinds[helper->gives];
	const bool gives = helper->result == RESULT_POINTER_OR_NULL;

	assert_int_equal(gives, given->region == REGION_MEMORY);
	assert_int_equal(!!helper_register(helper, ARG_POINTER),
			 value_kinds[helper->takes].region == REGION_MEMORY);
	if (gives) {
		assert_true(given->size || helper_register(helper, ARG_CONSTANT_SIZE));
		assert_true(kind_has(helper->gives, KIND_TRANSIENT));
		assert_true(helper->flags & HELPER_ACQUIRES ||
			    kind_has(helper->gives, KIND_ONE_OF_MANY));
	}
	if (helper->flags & HELPER_ACQUIRES && !helper_register(helper, ARG_NEW_DYNPTR))
		assert_int_not_equal(given->resource, RESOURCE_NONE);
	if (helper->flags & HELPER_RELEASES && !helper_register(helper, ARG_DYNPTR))
		assert_int_not_equal(value_kinds[helper->takes].resource, RESOURCE_NONE);
}

static void pointers_have_a_kind_and_a_size_and_resources_a_row(void **state UNUSED)
{
	for_each_call(check_pointers);
}

static void check_maps(const struct helper *helper)
{
	bool fits_some = false;

	for (u32 kind = map_kind_after(0); kind; kind = map_kind_after(kind))
		fits_some |= map_kind_has(kind, helper->map);
	assert_int_equal(fits_some, !!helper_register(helper, ARG_MAP));
}

static void a_call_that_takes_a_map_fits_some_kind(void **state UNUSED)
{
	for_each_call(check_maps);
}

static void a_kind_of_map_has_storage_and_uses_or_neither(void **state UNUSED)
{
	for (u32 kind = map_kind_after(0); kind; kind = map_kind_after(kind)) {
		const struct map_kind *row = map_kind(kind);

		assert_int_equal(row->storage != STORAGE_NONE, !!row->traits);
		assert_int_equal(row->content != CONTENT_HIDDEN, map_kind_has(kind, MAP_LOOKUP));
	}
}

static void an_external_function_goes_by_its_whole_name(void **state UNUSED)
{
	assert_ptr_equal(extern_by_name("kelp_next"), extern_by_id(EXTERN_NEXT));
	assert_null(extern_by_name("next"));
	assert_null(extern_by_name("bpf_next"));
	assert_null(extern_by_name("kelp_"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_buffer_has_a_size),
		cmocka_unit_test(pointers_have_a_kind_and_a_size_and_resources_a_row),
		cmocka_unit_test(a_call_that_takes_a_map_fits_some_kind),
		cmocka_unit_test(a_kind_of_map_has_storage_and_uses_or_neither),
		cmocka_unit_test(an_external_function_goes_by_its_whole_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
