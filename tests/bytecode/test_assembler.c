/* Assembly as people and tools write it, and what is said when it is wrong. */
#include <linux/bpf.h>

#include "tests/support/load.h"
#include "tests/support/test.h"

static void assert_same_code(const char *text, const char *plain)
{
	struct object a, b;

	load_text(&a, text);
	load_text(&b, plain);
	assert_same_insns(link_named(&a, NULL), link_named(&b, NULL));
	object_release(&a);
	object_release(&b);
}

static void spelling_does_not_matter(void **state UNUSED)
{
	static const char *const variants[] = {
		"\xef\xbb\xbfr0 = *(u8 *)(r1 - 8)\r\nif r0 == 10 goto end\r\n\r\ncall 5\r\nend:\r\nexit",
		"r0 = *(u8 *)(r1 - 8)\rif r0 == 10 goto +1\rcall 5\rexit\r",
		"R0 = *(U8 *)(R1 - 0X8)\nIF R0 == 0XA GOTO End\nCALL BPF_KTIME_GET_NS\nEnd: EXIT\n",
		"r0=*(u8*)(r1+-8);if r0==0b1010 goto 1;call ktime_get_ns;exit;\n",
		"\tw0\xc2\xa0=  *( u8 * )( r1 - 010 )  \n if r0 == 10 goto \"the end\"\ncall 5\n\"the end\":exit\n",
		("# a \"comment\n; r0 = 1\nr0 = *(u8 *)(r1 - 8) // /* one\n/* two\n # */ if r0 == 10 goto +1\n"
		 "call 5 ; the time\nexit # ; r0 = 1\n"),
	};

	for (size_t i = 0; i < ARRAY_SIZE(variants); i++)
		assert_same_code(variants[i],
				 "r0 = *(u8 *)(r1 - 8)\nif r0 == 10 goto +1\ncall 5\nexit\n");
	assert_same_code("w0 = 0xffffffff\nr0 = *(u8 *)(r1)", "w0 = -1\nr0 = *(u8 *)(r1 + 0)");
}

static void errors_give_the_line_and_the_cause(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "", "test: the file is empty" },
		{ "# nothing\n", "test: there are no instructions" },
		{ "exit\r\n\r\nmov r0, 1\r\n", "test:3: mov r0, 1: there is no such instruction" },
		{ "/*\n*/ r11 = 0", "test:2: r11 = 0: there is no register above r10" },
		{ "r0 += w1", "no instruction goes on with \"w1\"" },
		{ "if r0 == 1", "incomplete" },
		{ "r0 = 0x100000000", "does not fit in 32 bits" },
		{ "r0 = 0x10000000000000000 ll", "test:1:" },
		{ "r0 = *(u8 *)(r1 + 32768)", "from -32768 to 32767" },
		{ "r1 = be16 r2", "same register twice" },
		{ "exit\ngoto Done\ndone: exit", "test:2: Done is not defined" },
		{ "a: exit\na: exit", "test:2: a is already defined on line 1" },
		{ "call lookup", "no label or helper called lookup" },
		{ "goto far\n.zero 262144\nfar: exit", "only gotol can reach" },
		{ "r0 = 0 ; exit", "could be a comment or an instruction" },
		{ "exit\n/* open", "test:2: this comment never ends" },
		{ ".bogus 1", ".bogus: there is no such directive" },
		{ ".data\nexit", "put .text before it" },
		{ ".data\n.byte 256", "does not fit in 8 bits" },
		{ ".data\n.ascii \"open", "closing quote" },
		{ ".bss\n.zero 4000000000", "MiB of code and data" },
		{ ".map m, heap", "expected a map kind" },
		{ ".map m, hash, size=4", "expected key, value" },
		{ ".map m, hash, value=4, lock=4", "inside the value" },
		{ ".map m, hash\nr1 = m+4 ll", "takes no offset" },
		{ ".map m, prog_array\n.slot m, 0, m\nexit", "not one of the object's programs" },
		{ "\x1b[2J", "test:1: ?[2J" },
		{ "0000000000000000:  R_BPF_64_64\tm", "has relocations" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_load_fails(FORMAT_ASSEMBLY, cases[i][0], strlen(cases[i][0]), cases[i][1]);
	assert_load_fails(FORMAT_ASSEMBLY, "\xff\xfex\0", 4, "save it as UTF-8");
	assert_load_fails(FORMAT_INSTRUCTIONS, "123456789", 9, "not a whole number");
}

static void llvm_objdump_output_is_read(void **state UNUSED)
{
	assert_same_code("\nt.o:\tfile format elf64-bpf\n\nDisassembly of section xdp:\n\n"
			 "0000000000000000 <p>:\n"
			 "; int p(void)\n"
			 "       0:\t15 01 01 00 00 00 00 00\tif r1 == 0x0 goto +0x1 <LBB0_2>\n"
			 "       1:\t85 10 00 00 03 00 00 00\tcall 0x3\n\n"
			 "0000000000000010 <LBB0_2>:\n"
			 "       2:\tc3 21 00 00 01 00 00 00\tlock *(u32 *)(r1 + 0x0) += r2\n"
			 "       3:\tc3 21 00 00 e1 00 00 00\t<unknown>\n"
			 "       4:\t95 00 00 00 00 00 00 00\texit\n\n"
			 "0000000000000028 <.Lf>:\n"
			 "       5:\tb7 00 00 00 01 00 00 00\tr0 = 0x2\n"
			 "       6:\t95 00 00 00 00 00 00 00\texit\n",
			 "if r1 == 0 goto +1\ncall f\nw2 = atomic_fetch_add((u32 *)(r1 + 0), w2)\n"
			 "w2 = xchg32_32(r1 + 0, w2)\nexit\nf: r0 = 2\nexit\n");
}

static void calls_and_callbacks_make_functions(void **state UNUSED)
{
	const struct program *program;
	struct object object;

	load_text(&object,
		  "r2 = each ll\ncall loop\nexit\n\nloop: exit\neach: r0 = 0\nlast: exit\n");
	program = link_named(&object, NULL);
	assert_int_equal(program->type, KELP_TYPE_RAW);
	assert_int_equal(program->functions.count, 3);
	assert_string_equal(program->functions.at[2].name, "each");
	assert_int_equal(program->functions.at[2].count, 2);
	assert_int_equal(program->insns.at[0].src, WIDE_FUNCTION);
	assert_int_equal(insn_target(program->insns.at[0], 0), 5);
	assert_int_equal(program->insns.at[2].src, CALL_LOCAL);
	assert_int_equal(program_line(program, 4)->line, 5);
	assert_string_equal(program_line(program, 4)->text, "exit");
	object_release(&object);
}

static void maps_and_data_are_declared(void **state UNUSED)
{
	const struct program *program;
	const struct map_def *outer;
	struct object object;

	load_text(&object, ".rodata\nlimit: .short 1, -2\ntext: .asciz \"a#\\n\\x41\\101\"\n"
			   ".map one, hash, key=4, value=16, entries=8, flags=1, lock=8\n"
			   ".map all, array_of_maps, key=4, value=4, entries=2, inner=one\n"
			   ".slot all, 1, one\n.comm total, 8\n"
			   ".text\nr1 = all ll\nr2 = text+1 ll\nr3 = total ll\nexit\n");
	program = link_named(&object, NULL);
	assert_int_equal(insn_wide_imm(&program->insns.at[0]), 1);
	assert_int_equal(insn_wide_imm(&program->insns.at[2]), 5ULL << 32 | 2);
	outer = map_named(&object, "all");
	assert_int_equal(outer->inner->kind, BPF_MAP_TYPE_HASH);
	assert_int_equal(outer->inner->lock_offset, 8);
	assert_int_equal(outer->slots.at[0].key, 1);
	assert_true(map_named(&object, ".rodata")->is_constant);
	assert_memory_equal(map_named(&object, ".rodata")->initial,
			    "\1\0\xfe\xff"
			    "a#\nAA",
			    10);
	assert_int_equal(global_named(&object, "text")->size, 6);
	assert_null(map_named(&object, ".bss")->initial);
	assert_listing_reads_back(program);
	object_release(&object);
}

static void a_listing_has_labels_and_names(void **state UNUSED)
{
	struct object object;
	char *text;

	load_text(&object, "if r1 == 0 goto +1\ncall 5\ncall +1\nexit\n.quad 0xff\n");
	text = listing_of(link_named(&object, NULL));
	assert_string_equal(text, "main:\n"
				  "     0:\tif r1 == 0x0 goto .L2\n"
				  "     1:\tcall 0x5 # bpf_ktime_get_ns\n"
				  ".L2:\n"
				  "     2:\tcall function_4\n"
				  "     3:\texit\n"
				  "\nfunction_4:\n"
				  "     4:\t.quad 0x00000000000000ff # its opcode is unknown\n");
	free(text);
	object_release(&object);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spelling_does_not_matter),
		cmocka_unit_test(errors_give_the_line_and_the_cause),
		cmocka_unit_test(llvm_objdump_output_is_read),
		cmocka_unit_test(calls_and_callbacks_make_functions),
		cmocka_unit_test(maps_and_data_are_declared),
		cmocka_unit_test(a_listing_has_labels_and_names),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
