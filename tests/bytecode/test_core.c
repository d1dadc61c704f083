/* CO-RE relocations: their answers, what is said where there is none, and hostile targets. */
#include <errno.h>
#include <linux/bpf.h>

#include "bytecode/btf.h"
#include "bytecode/text.h"
#include "tests/support/command.h"
#include "tests/support/load.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

#define PROBES TEST_PROG("objects/core")
#define TARGET TEST_PROG("objects/core_target")
#define KERNEL "/sys/kernel/btf/vmlinux"

static struct kelp_options with_btf(const char *path, u32 flags)
{
	struct kelp_options options = { .flags = flags };
	size_t size = 0;

	options.btf = path ? read_whole_file(path, &size) : NULL;
	options.btf_size = size;
	return options;
}

static u32 verdict_of(const char *path, const struct kelp_options *options)
{
	u8 bytes[128];
	struct kelp_packet packet = { .data = bytes,
				      .len = sizeof(bytes),
				      .wire_len = sizeof(bytes) };
	struct kelp_error error;
	struct kelp *kelp = kelp_open_file(path, options, &error);
	u32 verdict;

	if (!kelp)
		fail_msg("%s", error.message);
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = i;
	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
	kelp_close(kelp);
	return verdict;
}

static u32 run_probes(const char *btf, u32 flags)
{
	struct kelp_options options = with_btf(btf, flags);
	struct object object;
	u32 count = 0;

	load_path(&object, FORMAT_ELF, PROBES);
	vec_for_each(entry, &object.entries) {
		if (text_starts_with(entry->name, "bad_") ||
		    (!btf && text_starts_with(entry->name, "file_")))
			continue;
		options.program = entry->name;
		if (verdict_of(PROBES, &options) != XDP_PASS)
			fail_msg("%s has the wrong answer", entry->name);
		count++;
	}
	object_release(&object);
	free((void *)options.btf);
	return count;
}

static void built_in_types_give_linuxs_answers(void **state UNUSED)
{
	assert_int_equal(run_probes(NULL, KELP_IN_PROCESS), 43);
	assert_int_equal(run_probes(NULL, KELP_IN_PROCESS | KELP_INTERPRET), 43);
}

static void a_file_gives_the_rest_and_changes_nothing_built_in(void **state UNUSED)
{
	assert_int_equal(run_probes(TARGET, 0), 50);
}

static void what_is_reached_and_unresolved_is_named(void **state UNUSED)
{
	static const struct {
		const char *program, *options, *subject, *problem, *line;
	} cases[] = {
		{ "bad_member", "", "absent in struct iphdr___part", "--btf FILE", "(bad_member" },
		{ "bad_type", "", "pid in struct task_struct___part", "--btf FILE", "task->pid;" },
		{ "bad_type", "--btf " TARGET, "pid in", "nor in the file", "task->pid;" },
		{ "bad_enumerator", "", "WIDE___a in enum wide___local", "--btf", "core.bpf.c:" },
		{ "bad_width", "", "tos in struct iphdr___part", "size differs", "(bad_width" },
		{ "bad_size", "", "uses struct bpf_ringbuf___part", "--btf", "core.bpf.c:" },
		{ "bad_twins", "--btf " TARGET, "differs in", "disagree", "core.bpf.c:" },
		{ "bad_distance", "--btf " TARGET, "last in", "does not fit", "(bad_distance" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct outcome outcome = run_shell("kelp verify " PROBES " --program %s %s",
							 cases[i].program, cases[i].options);

		assert_contains(outcome.err, cases[i].subject);
		assert_contains(outcome.err, cases[i].problem);
		assert_contains(outcome.err, cases[i].line);
		assert_int_equal(outcome.status, 3);
	}
}

static void verdicts_are_about_what_is_reached(void **state UNUSED)
{
	struct outcome outcome = run_shell("kelp verify --json " PROBES " --program bad_otherwise");

	assert_contains(outcome.out, "\"refusal\"");
	assert_null(strstr(outcome.err, "--btf"));
	assert_int_equal(outcome.status, 1);
	outcome = run_shell("kelp verify --json " PROBES " --program bad_member");
	assert_contains(outcome.out, "{\"verified\":false,\"error\":{\"kind\":\"unsupported\"");
	outcome = run_shell("kelp verify --json " PROBES " --program guarded_member");
	assert_contains(outcome.out, "\"verified\":true");
	outcome = run_shell("kelp disasm " PROBES " --program guarded_member");
	assert_contains(outcome.out, "# unresolved: absent in struct iphdr___part");
}

/* Returns the path of an object whose program returns @expression. */
static const char *compile(const char *name, const char *declarations, const char *expression)
{
	char text[1024];
	struct outcome outcome;

	scratch_file(
		"source.c", text,
		snprintf(text, sizeof(text),
			 "%s;\n__attribute__((section(\"xdp\"))) int f(void *c) { return %s; }\n",
			 declarations, expression));
	outcome = run_shell(CLANG_COMMAND " -target bpf -O2 -g -w -c source.c -o %s", name);
	assert_string_equal(outcome.err, "");
	return scratch_path(name);
}

/* Older clangs cannot ask whether types match, so the object's one relocation is given that kind.
 */
static const char *asking_for_match(const char *declarations)
{
	enum { HEADER_SIZE = 32, PART_AT = 24, FIRST_RECORD = 12 };
	size_t size;
	char *bytes =
		read_whole_file(compile("local.o", declarations,
					"__builtin_preserve_type_info(*(struct t___x *)0, 0)"),
				&size);
	char *header = memmem(bytes, size, "\x9f\xeb\x01\0\x20\0\0\0", 8);
	const char *path;
	u32 part;

	assert_non_null(header);
	memcpy(&part, header + PART_AT, sizeof(part));
	header[HEADER_SIZE + part + FIRST_RECORD + offsetof(struct bpf_core_relo, kind)] =
		BPF_CORE_TYPE_MATCHES;
	path = scratch_file("local.o", bytes, size);
	free(bytes);
	return path;
}

static void types_match_by_names_and_shapes(void **state UNUSED)
{
	static const struct {
		const char *local;
		bool matches;
	} cases[] = {
		{ "struct t___x { long long wide; unsigned a[2]; }", true },
		{ "struct t___x { unsigned long wide; }", false },
		{ "struct t___x { int wide; }", false },
		{ "struct t___x { unsigned a[3]; }", false },
		{ "struct t___x { int absent; }", false },
		{ "struct t___x { union { char b; }; struct in___y { int c; } in; }", true },
		{ "struct t___x { char b; }", false },
		{ "struct t___x { struct other { int c; } in; }", false },
		{ "struct t___x { struct t *next; }", true },
		{ "struct t___x { union t *next; }", false },
		{ "struct t___x { enum e___y { B___y = 7 } e; }", true },
		{ "struct t___x { enum e { C } e; }", false },
		{ "struct t___x { void (*call)(const int); }", true },
		{ "struct t___x { void (*call)(int, int); }", false },
	};
	const struct kelp_options options = with_btf(
		compile("target.o",
			"struct t { unsigned a[2]; long wide; union { char b; int d; }; struct t *next;"
			"struct in { int c, d; } in; enum e { A, B } e; void (*call)(int); } t",
			"0"),
		KELP_IN_PROCESS);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (verdict_of(asking_for_match(cases[i].local), &options) != cases[i].matches)
			fail_msg("the wrong answer for %s", cases[i].local);
	free((void *)options.btf);
}

/* Raw BTF, whose strings are "wide" at 1, "WIDE" at 6 and "twin" at 11. */
static struct kelp_options with_types(const u32 *words, size_t size)
{
	static const char strings[] = "\0wide\0WIDE\0twin";
	const struct btf_header header = { .magic = BTF_MAGIC,
					   .version = BTF_VERSION,
					   .hdr_len = sizeof(header),
					   .type_len = size,
					   .str_off = size,
					   .str_len = sizeof(strings) };
	const size_t total = sizeof(header) + size + sizeof(strings);
	u8 *bytes = malloc(total);

	assert_non_null(bytes);
	memcpy(mempcpy(mempcpy(bytes, &header, sizeof(header)), words, size), strings,
	       sizeof(strings));
	return (struct kelp_options){ .flags = KELP_IN_PROCESS, .btf = bytes, .btf_size = total };
}

static void raw_btf_gives_ids_and_wide_enumerators(void **state UNUSED)
{
	static const u32 words[] = { 1, BTF_KIND_ENUM64 << 24 | 1, 8, 6, 5, 1U << 31 };
	const struct kelp_options options = with_types(words, sizeof(words));
	const char *path =
		compile("wide.o", "enum wide { WIDE = 1 }",
			"__builtin_preserve_enum_value(*(enum wide *)WIDE, 1) == (1UL << 63) + 5"
			"&& __builtin_btf_type_id(*(enum wide *)0, 1) == 1");

	assert_int_equal(verdict_of(path, &options), 1);
	free((void *)options.btf);
}

/* Each structure holds the next twice, without names, so a search has 2^50 places to look. */
static void an_endless_search_is_cut_short(void **state UNUSED)
{
	enum { LEVELS = 50 };
	u32 words[LEVELS][9] = { 0 };
	struct kelp_options options;
	struct kelp_error error;

	for (u32 i = 0; i < LEVELS; i++) {
		words[i][0] = i ? 0 : 11;
		words[i][1] = BTF_KIND_STRUCT << 24 | 2;
		words[i][4] = words[i][7] = i + 1 < LEVELS ? i + 2 : 0;
	}
	options = with_types((const u32 *)words, sizeof(words));
	assert_null(kelp_open_file(PROBES, &options, &error));
	assert_int_equal(error.code, -E2BIG);
	assert_contains(error.message, "CO-RE");
	free((void *)options.btf);
}

static void the_kernels_own_types_load(void **state UNUSED)
{
	struct kelp_options options;

	require_path(KERNEL);
	options = with_btf(KERNEL, 0);
	assert_int_equal(
		verdict_of(
			compile("kernel.o", "struct list_head { void *prev; }",
				"__builtin_preserve_field_info(((struct list_head *)0)->prev, 0)"),
			&options),
		sizeof(void *));
	free((void *)options.btf);
}

static void a_file_that_is_not_btf_is_named(void **state UNUSED)
{
	struct outcome outcome = run_shell("kelp verify " TARGET " --btf " SOURCE_DIR "/LICENSE");

	assert_contains(outcome.err, "--btf is not sound BTF: its magic number");
	assert_int_equal(outcome.status, 2);
	outcome = run_shell("kelp verify " TARGET " --btf " BUILD_DIR "/libkelp.so");
	assert_contains(outcome.err, "has no whole .BTF section");
}

static void damage_to_either_gives_an_error_or_an_object(void **state UNUSED)
{
	enum { ROUNDS = 1000 };
	struct object_source source = { .format = FORMAT_ELF };
	u8 *target = (u8 *)read_whole_file(TARGET, &source.btf_size);
	u8 *probes = (u8 *)read_whole_file(PROBES, &source.size);
	struct random random = { 5 };
	u32 loaded = 0;

	source.bytes = probes;
	source.btf = target;
	for (int round = 0; round < ROUNDS; round++) {
		u8 *byte = round % 2 ? &target[random_below(&random, source.btf_size)] :
				       &probes[random_below(&random, source.size)];
		const u8 change = BIT(random_below(&random, 8));
		struct kelp_error error;
		struct object object;

		*byte ^= change;
		if (object_load_source(&object, &source, &error))
			assert_int_equal(error.kind, KELP_ERROR_INPUT);
		else
			loaded++;
		object_release(&object);
		*byte ^= change;
	}
	assert_in_range(loaded, ROUNDS / 2, ROUNDS - ROUNDS / 100);
	free(probes);
	free(target);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(built_in_types_give_linuxs_answers),
		cmocka_unit_test(a_file_gives_the_rest_and_changes_nothing_built_in),
		cmocka_unit_test(what_is_reached_and_unresolved_is_named),
		cmocka_unit_test(verdicts_are_about_what_is_reached),
		cmocka_unit_test(types_match_by_names_and_shapes),
		cmocka_unit_test(raw_btf_gives_ids_and_wide_enumerators),
		cmocka_unit_test(an_endless_search_is_cut_short),
		cmocka_unit_test(the_kernels_own_types_load),
		cmocka_unit_test(a_file_that_is_not_btf_is_named),
		cmocka_unit_test(damage_to_either_gives_an_error_or_an_object),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
