/* Objects as clang builds them, the oddities of older ones, and damaged ones. */
#include <errno.h>
#include <linux/bpf.h>

#include "bytecode/inspect/inspect.h"
#include "bytecode/inspect/listing.h"
#include "bytecode/abi/map_kinds.h"
#include "tests/support/command.h"
#include "tests/support/load.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#define COMPILE CLANG_COMMAND " -target bpf -I" SOURCE_DIR "/include "
#define SOURCE SOURCE_DIR "/tests/progs/objects/loader.bpf.c"

static int load_sample(void **state)
{
	static struct object object;

	load_path(&object, FORMAT_ELF, TEST_PROG("objects/loader"));
	*state = &object;
	return 0;
}

static int release_sample(void **state)
{
	object_release(*state);
	return 0;
}

static const struct entry_point *entry_named(const struct object *object, const char *name)
{
	const int entry = object_find_entry(object, name, NULL);

	assert_true(entry >= 0);
	return &object->entries.at[entry];
}

static int try_link(struct object *object, const char *name, enum kelp_type type,
		    struct kelp_error *error)
{
	const struct program *program;

	return object_link(object, entry_named(object, name) - object->entries.at, type, &program,
			   error);
}

static void maps_come_from_btf(void **state)
{
	const struct object *object = *state;
	const struct map_def *records = map_named(object, "records");
	const struct map_def *tables = map_named(object, "tables"),
			     *stages = map_named(object, "stages");

	assert_int_equal(records->kind, BPF_MAP_TYPE_HASH);
	assert_int_equal(records->key_size, 4);
	assert_int_equal(records->value_size, 20);
	assert_int_equal(records->flags, BPF_F_NO_PREALLOC);
	assert_int_equal(records->lock_offset, 4);
	assert_true(map_def_fits(records, tables->inner));
	assert_int_equal(tables->slots.count, 1);
	assert_int_equal(tables->slots.at[0].key, 2);
	assert_ptr_equal(&object->maps.at[tables->slots.at[0].target], records);
	assert_int_equal(stages->slots.at[0].key, 3);
	assert_string_equal(object->entries.at[stages->slots.at[0].target].name, "second");
	assert_int_equal(map_named(object, "sockets")->max_entries, 0);
}

static u64 value_of(const struct object *object, const char *name)
{
	const struct global *global = global_named(object, name);
	const u8 *initial = object->maps.at[global->map].initial;
	u64 value = 0;

	if (initial)
		memcpy(&value, initial + global->offset, MIN(global->size, sizeof(value)));
	return value;
}

static void globals_have_values_and_take_settings(void **state)
{
	struct object *object = *state;
	const u32 four[4] = { 9 };
	struct kelp_error error;

	assert_int_equal(value_of(object, "limit"), 100);
	assert_int_equal(value_of(object, "port"), 80);
	assert_int_equal(value_of(object, "total"), 5);
	assert_int_equal(value_of(object, "global_step.calls"), 0);
	assert_true(map_named(object, ".rodata.config")->is_constant);
	assert_false(map_named(object, ".data")->is_constant);

	assert_int_equal(object_apply(object, &(struct kelp_setting){ "zeroed", four, 16 }, NULL),
			 0);
	assert_int_equal(value_of(object, "zeroed"), 9);
	assert_int_equal(object_apply(object, &(struct kelp_setting){ "sockets", NULL, 3 }, NULL),
			 0);
	assert_int_equal(map_named(object, "sockets")->max_entries, 3);
	assert_int_equal(object_apply(object, &(struct kelp_setting){ "port", four, 4 }, &error),
			 -EINVAL);
	assert_contains(error.message, "port has 2 bytes, not 4");
	assert_int_equal(object_apply(object, &(struct kelp_setting){ ".bss", NULL, 2 }, &error),
			 -ENOENT);
	assert_contains(error.message, " records");
}

static void a_program_gets_what_it_reaches(void **state)
{
	const struct program *first = link_named(*state, "first"),
			     *second = link_named(*state, "second");
	const struct source_line *line = program_line(second, second->functions.at[1].start);

	assert_int_equal(first->functions.count, 4);
	assert_int_equal(first->missing.count, 0);
	assert_int_equal(second->functions.count, 2);
	assert_string_equal(second->functions.at[1].name, "global_step");
	assert_int_equal(insn_target(second->insns.at[1], 1), second->functions.at[1].start);
	assert_int_equal(second->maps.count, 1);
	assert_contains(line->file, "loader.bpf.c");
	assert_contains(line->text, "n + calls++");
	assert_listing_reads_back(first);
}

static void types_come_from_section_then_btf_then_the_caller(void **state)
{
	struct kelp_error error;

	assert_int_equal(entry_named(*state, "first")->type, KELP_TYPE_XDP);
	assert_int_equal(entry_named(*state, "typed_by_btf")->type, KELP_TYPE_TC);
	assert_int_equal(try_link(*state, "untyped", KELP_TYPE_AUTO, &error), -EINVAL);
	assert_contains(error.message, "--type");
	assert_int_equal(try_link(*state, "untyped", KELP_TYPE_SOCKET, &error), 0);
	assert_int_equal(object_find_entry(*state, NULL, &error), -EINVAL);
	assert_contains(error.message, "7 programs; choose one with --program: ");
	assert_string_equal(entry_named(*state, "kprobe/somewhere")->name, "foreign");
}

static void all_that_is_missing_is_listed_at_once(void **state)
{
	struct kelp_error error;

	assert_int_equal(try_link(*state, "needy", KELP_TYPE_AUTO, &error), -EOPNOTSUPP);
	assert_int_equal(error.kind, KELP_ERROR_UNSUPPORTED);
	assert_contains(error.message, "external function kernel_function");
	assert_contains(error.message, "external symbol jiffies");
	assert_contains(error.message, "helper bpf_get_current_pid_tgid");
	assert_contains(error.message, "map kind reuseport_sockarray");
	assert_int_equal(try_link(*state, "foreign", KELP_TYPE_AUTO, &error), -EOPNOTSUPP);
	assert_contains(error.message, "program type kprobe");
	assert_int_equal(try_link(*state, "first", KELP_TYPE_AUTO, &error), 0);
}

static void a_context_declared_in_part_gets_the_real_offsets(void **state)
{
	char *text = listing_of(link_named(*state, "partial_context"));

	assert_int_equal(offsetof(struct __sk_buff, mark), 8);
	assert_contains(text, " = *(u32 *)(r1 + 0x8)");
	assert_contains(text, " = 0x0\n");
	free(text);
}

static void rings_round_up_wherever_their_size_is_set(void **state UNUSED)
{
	static const u32 sizes[][2] = { { 1, 4096 },	      { 4096, 4096 },
					{ 4097, 8192 },	      { 3 << 12, 1 << 14 },
					{ 1 << 30, 1 << 30 }, { UINT32_MAX, UINT32_MAX } };
	static const char source[] =
		"#include \"kelp_prog.h\"\n"
		"struct ring { __uint(type, BPF_MAP_TYPE_RINGBUF); __uint(max_entries, 5000); } ring SEC(\".maps\");\n"
		"struct { __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS); __uint(max_entries, 3); __type(key, int);\n"
		"	__array(values, struct ring); } outer SEC(\".maps\");\n"
		"__u32 legacy[5] SEC(\"maps\") = { BPF_MAP_TYPE_RINGBUF, 0, 0, 5000 };\n"
		"SEC(\"xdp\") int f(void *ctx) { return 0; }\n";
	struct object object;

	scratch_file("rings.c", source, strlen(source));
	assert_int_equal(run_shell(COMPILE "-O2 -g -c rings.c").status, 0);
	load_path(&object, FORMAT_ELF, scratch_path("rings.o"));
	assert_int_equal(map_named(&object, "ring")->max_entries, 8192);
	assert_int_equal(map_named(&object, "legacy")->max_entries, 8192);
	assert_int_equal(map_named(&object, "outer")->inner->max_entries, 8192);
	assert_int_equal(map_named(&object, "outer")->max_entries, 3);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		const struct kelp_setting setting = { "ring", NULL, sizes[i][0] };

		assert_int_equal(object_apply(&object, &setting, NULL), 0);
		assert_int_equal(map_named(&object, "ring")->max_entries, sizes[i][1]);
	}
	object_release(&object);
	load_text(&object,
		  ".map ring, ringbuf, entries=9\n.map unsized, ringbuf\n"
		  ".map outer, array_of_maps, key=4, value=4, entries=1, inner=ring\nexit\n");
	assert_int_equal(map_named(&object, "ring")->max_entries, 4096);
	assert_int_equal(map_named(&object, "outer")->inner->max_entries, 4096);
	assert_int_equal(map_named(&object, "unsized")->max_entries, 0);
	object_release(&object);
}

static void clangs_assembly_loads_as_its_object_does(void **state UNUSED)
{
	static const char *const options[] = { "-O2", "-O1 -mcpu=v1", "-Os -mcpu=v3" };

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		struct object elf, text;

		assert_int_equal(run_shell("for stage in -c -S; do " COMPILE "-g %s $stage " SOURCE
					   " || exit; done",
					   options[i])
					 .status,
				 0);
		load_path(&elf, FORMAT_ELF, scratch_path("loader.bpf.o"));
		load_path(&text, FORMAT_ASSEMBLY, scratch_path("loader.bpf.s"));
		assert_int_equal(text.entries.count, elf.entries.count);
		vec_for_each(entry, &elf.entries) {
			assert_int_equal(link_named(&text, entry->name)->type,
					 link_named(&elf, entry->name)->type);
			assert_int_equal(link_named(&text, entry->name)->missing.count,
					 link_named(&elf, entry->name)->missing.count);
			assert_same_insns(link_named(&text, entry->name),
					  link_named(&elf, entry->name));
		}
		assert_int_equal(map_named(&text, "stages")->slots.count, 1);
		object_release(&elf);
		object_release(&text);
	}
}

static void load_c(struct object *object, const char *source)
{
	scratch_file("t.c", source, strlen(source));
	assert_int_equal(run_shell(COMPILE "-O2 -include kelp_prog.h -c t.c").status, 0);
	load_path(object, FORMAT_ELF, scratch_path("t.o"));
}

static void a_bare_function_is_a_program(void **state UNUSED)
{
	struct object object;

	load_c(&object, "__noinline int part(int n) { return n * n; }\n"
			"int whole(int *n) { return part(*n) + 1; }\n");
	assert_null(object.btf);
	assert_int_equal(object.entries.count, 1);
	assert_string_equal(link_named(&object, NULL)->name, "whole");
	assert_null(program_line(link_named(&object, NULL), 0));
	object_release(&object);
}

static void an_address_in_data_blocks_only_its_users(void **state UNUSED)
{
	struct kelp_error error;
	struct object object;

	load_c(&object, "int number = 1, *pointer = &number;\n"
			"SEC(\"xdp\") int user(void *ctx) { return !pointer; }\n"
			"SEC(\"xdp\") int other(void *ctx) { return number; }\n");
	assert_int_equal(try_link(&object, "user", KELP_TYPE_AUTO, &error), -EOPNOTSUPP);
	assert_contains(error.message, "an address as an initial value, in pointer");
	assert_int_equal(try_link(&object, "other", KELP_TYPE_AUTO, &error), 0);
	object_release(&object);
}

/* Assembled by clang, so that symbols have neither types nor sizes, as in early objects. */
static void legacy_maps_and_numbered_sections(void **state UNUSED)
{
	static const char source[] =
		".section maps,\"aw\"\n"
		"short: .long 1, 4, 8, 16, 1\n"
		"indexed: .long 12, 4, 4, 2, 0, 0, 0\n"
		"calls: .long 3, 4, 4, 8, 0, 2, 1, 0, 0\n"
		"inner: .long 2, 4, 32, 1, 0, 9, 0, 0, 1\n"
		"outer: .long 12, 4, 4, 2, 0, 0, 0, 9, 0\n"
		".section \"maps/far\",\"aw\"\nfar: .long 12, 4, 4, 2, 0, 6, 0\n"
		".section \"maps/last\",\"aw\"\nlast: .long 2, 4, 24, 1, 0, 0, 0\n"
		".section \"2/7\",\"ax\"\n.globl tail\ntail: r1 = outer ll\nexit\n"
		".section xdp_start,\"ax\"\n.globl start\nstart: goto skip\nskip: exit\n";
	struct object object;

	scratch_file("old.s", source, strlen(source));
	assert_int_equal(run_shell(CLANG_COMMAND " -target bpf -c old.s").status, 0);
	load_path(&object, FORMAT_ELF, scratch_path("old.o"));
	assert_int_equal(map_named(&object, "short")->flags, 1);
	assert_int_equal(map_named(&object, "indexed")->inner->value_size, 8);
	assert_int_equal(map_named(&object, "outer")->inner->value_size, 32);
	assert_int_equal(map_named(&object, "far")->inner->value_size, 24);
	assert_int_equal(map_named(&object, "outer")->slots.at[0].key, 1);
	assert_int_equal(map_named(&object, "calls")->slots.at[0].key, 7);
	assert_int_equal(link_named(&object, "tail")->insns.at[0].imm, 4);
	assert_string_equal(link_named(&object, NULL)->name, "start");
	assert_int_equal(link_named(&object, NULL)->type, KELP_TYPE_XDP);
	assert_int_equal(link_named(&object, NULL)->insns.count, 2);
	object_release(&object);
}

static void assert_file_fails(const char *path, size_t most, const char *cause)
{
	size_t size;
	char *bytes = read_whole_file(path, &size);

	assert_load_fails(FORMAT_ELF, bytes, MIN(size, most), cause);
	free(bytes);
}

static void the_wrong_kind_of_file_is_named(void **state UNUSED)
{
	static const char map[] =
		"struct { int (*type)[1]; } m __attribute__((section(\".maps\")));";

	assert_file_fails(TEST_PROG("objects/loader"), 0, "empty");
	assert_file_fails(TEST_PROG("objects/loader"), 20, "cut off");
	assert_file_fails(TEST_PROG("objects/loader"), 2000, "cut off");
	assert_file_fails(SOURCE, SIZE_MAX, "not an ELF object");
	assert_file_fails("/proc/self/exe", SIZE_MAX, "not for BPF");
	scratch_file("t.c", map, strlen(map));
	assert_int_equal(
		run_shell(COMPILE "-c t.c -o plain.o && " COMPILE "-c t.c -target bpfeb -o big.o")
			.status,
		0);
	assert_file_fails(scratch_path("plain.o"), SIZE_MAX, "compile with -g");
	assert_file_fails(scratch_path("big.o"), SIZE_MAX, "big-endian");
}

static void the_limit_on_instructions_is_exact(void **state UNUSED)
{
	struct insn *insns = calloc(MAX_INSNS + 1, sizeof(*insns));
	struct object object;

	assert_non_null(insns);
	load_bytes(&object, FORMAT_INSTRUCTIONS, insns, MAX_INSNS * sizeof(*insns));
	assert_int_equal(link_named(&object, NULL)->insns.count, MAX_INSNS);
	object_release(&object);
	assert_load_fails(FORMAT_INSTRUCTIONS, insns, (MAX_INSNS + 1) * sizeof(*insns),
			  "more than");
	free(insns);
}

static void assert_btf_fails(const char *types, const char *cause)
{
	char text[512];
	u32 words = 1;

	for (const char *at = types; *at; at++)
		words += *at == ',';
	snprintf(text, sizeof(text),
		 "exit\n.section .BTF\n.long 0x1eb9f, 24, 0, %u, %u, 1, %s\n.byte 0", 4 * words,
		 4 * words, types);
	assert_load_fails(FORMAT_ASSEMBLY, text, strlen(text), cause);
}

static void inconsistent_btf_is_refused(void **state UNUSED)
{
	assert_btf_fails("0, 0x08000000, 1", "type 1 contains itself");
	assert_btf_fails("0, 0x04000001, 8, 0, 1, 0", "type 1 contains itself");
	assert_btf_fails("0, 0x02000000, 2", "type 1 refers to a missing type");
	assert_btf_fails("1, 0x02000000, 0", "name outside the string table");
	assert_btf_fails("0, 0x04000005, 8", "type 1 is cut off");
	assert_btf_fails("0, 0x1f000000, 0", "unknown kind");
	assert_btf_fails("0, 0x02000000, 0, 0, 0x04000001, 8, 0, 1, 8",
			 "type 2 has a member outside it");
	assert_btf_fails("0, 0x02000000, 0, 0, 0x03000000, 0, 1, 1, 0x20000000",
			 "larger than 4 GiB");
}

/* Returns whether it loaded. Whatever loads must link, list and describe. */
static bool exercise(const u8 *bytes, size_t size, FILE *sink)
{
	struct kelp_error error;
	struct object object;
	const bool loaded = !object_load(&object, FORMAT_ELF, "damaged", bytes, size, &error);

	for (u32 i = 0; loaded && i < object.entries.count; i++) {
		const struct program *program;

		assert_int_equal(object_link_unchecked(&object, i, &program, &error), 0);
		assert_int_equal(program_list(program, sink, &error), 0);
	}
	if (loaded)
		assert_int_equal(object_inspect(&object, false, sink, &error), 0);
	else
		assert_int_equal(error.kind, KELP_ERROR_INPUT);
	object_release(&object);
	return loaded;
}

static void damage_gives_an_error_or_a_usable_object(void **state UNUSED)
{
	enum { ROUNDS = 3000 };
	FILE *sink = fopen("/dev/null", "w");
	struct random random = { 3 };
	u32 loaded = 0;
	size_t size;
	u8 *bytes = (u8 *)read_whole_file(TEST_PROG("objects/loader"), &size);

	assert_non_null(sink);
	for (int round = 0; round < ROUNDS; round++) {
		const size_t at = random_below(&random, size);
		const u8 original = bytes[at];

		bytes[at] =
			round % 2 ? original ^ BIT(random_below(&random, 8)) : random_u64(&random);
		loaded += exercise(bytes, size, sink);
		bytes[at] = original;
	}
	assert_in_range(loaded, ROUNDS / 2, ROUNDS - ROUNDS / 50);
	free(bytes);
	fclose(sink);
}

#define sample_test(name) cmocka_unit_test_setup_teardown(name, load_sample, release_sample)

int main(void)
{
	const struct CMUnitTest tests[] = {
		sample_test(maps_come_from_btf),
		sample_test(globals_have_values_and_take_settings),
		sample_test(a_program_gets_what_it_reaches),
		sample_test(types_come_from_section_then_btf_then_the_caller),
		sample_test(all_that_is_missing_is_listed_at_once),
		sample_test(a_context_declared_in_part_gets_the_real_offsets),
		cmocka_unit_test(rings_round_up_wherever_their_size_is_set),
		cmocka_unit_test(clangs_assembly_loads_as_its_object_does),
		cmocka_unit_test(a_bare_function_is_a_program),
		cmocka_unit_test(an_address_in_data_blocks_only_its_users),
		cmocka_unit_test(legacy_maps_and_numbered_sections),
		cmocka_unit_test(the_wrong_kind_of_file_is_named),
		cmocka_unit_test(the_limit_on_instructions_is_exact),
		cmocka_unit_test(inconsistent_btf_is_refused),
		cmocka_unit_test(damage_gives_an_error_or_a_usable_object),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
