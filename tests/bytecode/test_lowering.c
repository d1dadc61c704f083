/* What compilers emit beyond RFC 9669 and frames of 512 bytes gives one result in every engine. */
#include "tests/support/command.h"
#include "tests/support/handles.h"
#include "tests/support/load.h"
#include "tests/support/test.h"
#include "tests/support/verdict.h"

/* A raw program, and its verdicts on packets whose bytes are all 0, all 1, all 2 and all 3. */
struct sample {
	const char *name, *text;
	u32 verdicts[4];
};

#define BYTE_IN_R6 "if r2 >= 32 goto +2; r0 = 99; exit; r6 = *(u8 *)(r1 + 0)\n"
#define AT(reg, offset) reg " = r10; " reg " += " offset "\n"
#define JUMP(table, index) \
	"r3 = " index "; r3 <<= 3; r4 = " table " ll; r4 += r3; r3 = *(u64 *)(r4 + 0); gotox r3\n"
#define TABLES(tables) ".section .jumptables\n" tables ".text\n"

static const struct sample samples[] = {
	{ "pointer_below_large_buffer",
	  BYTE_IN_R6 "*(u64 *)(r10 - 32768) = r1\n" AT(
		  "r2",
		  "-32760") "r3 = r6; r3 <<= 7; r2 += r3; *(u8 *)(r2 + 0) = 7\n"
			    "r1 = *(u64 *)(r10 - 32768); r0 = *(u8 *)(r1 + 1); r2 = *(u8 *)(r10 - 32632); r0 += r2; exit\n",
	  { 0, 8, 2, 3 } },
	{ "large_frame_starts_as_zeros",
	  BYTE_IN_R6
	  "r7 = 2; a: r1 = r6; call f; r7 += -1; if r7 != 0 goto a; exit\n"
	  "f:\n" AT(
		  "r2",
		  "-2000") "r2 += r1; r0 = *(u8 *)(r2 + 0); r0 += r1; *(u8 *)(r2 + 0) = 9; exit\n",
	  { 0, 1, 2, 3 } },
	{ "large_frame_is_lent",
	  BYTE_IN_R6 "*(u64 *)(r10 - 8) = 40\n" AT(
		  "r1",
		  "-1024") "r2 = r6; call f\n"
			   "r0 = *(u64 *)(r10 - 1024); r1 = *(u64 *)(r10 - 8); r0 += r1; exit\n"
			   "f: *(u64 *)(r10 - 512) = 5; *(u64 *)(r1 + 0) = r2; r0 = 0; exit\n",
	  { 40, 41, 42, 43 } },
	{ "two_switches",
	  TABLES("t: .quad .La-.text, .Lb-.text, .Lb-.text, .Lc-.text\nu: .quad .Ld, .Lc\n")
		  BYTE_IN_R6
	  "r6 &= 3; r0 = 5\n" JUMP("t", "r6") ".La: r0 = 10; exit\n.Lb: r6 &= 1; r7 = 20\n" JUMP(
		  "u", "r6") ".Ld: r0 = r7\n.Lc: exit\n",
	  { 10, 5, 20, 5 } },
	{ "computed_goto_compares_labels",
	  ".rodata\nt: .quad .La, .Lb\n" TABLES("one: .quad .Lb\n") BYTE_IN_R6
	  "r6 &= 1; r6 <<= 3; r4 = t ll; r4 += r6; r3 = *(u64 *)(r4 + 0)\n"
	  "r4 = one ll; r4 = *(u64 *)(r4 + 0); r0 = 0; if r3 != r4 goto +1; r0 = 50; gotox r3\n"
	  ".La: r0 += 1\n.Lb: exit\n",
	  { 1, 50, 1, 50 } },
	{ "seven_arguments_are_passed_on",
	  BYTE_IN_R6
	  "*(u64 *)(r10 - 8) = 1000; *(u64 *)(r11 - 8) = r1; *(u64 *)(r11 - 16) = 10\n"
	  "r5 = r6; call f; r1 = *(u64 *)(r10 - 8); r0 += r1; exit\n"
	  "f: r1 = *(u64 *)(r11 + 8); r2 = *(u64 *)(r11 + 16); *(u64 *)(r10 - 8) = r5\n"
	  "r1 = *(u8 *)(r1 + 31); r2 *= r1; *(u64 *)(r11 - 8) = r2\n" AT(
		  "r1", "-8") "call g; exit\n"
			      "g: r0 = *(u64 *)(r11 + 8); r1 = *(u64 *)(r1 + 0); r0 += r1; exit\n",
	  { 1000, 1011, 1022, 1033 } },
	{ "pair_is_passed_back",
	  ".file \"pair.c\"\n" BYTE_IN_R6 "r1 = r6; call f; r0 += r2; exit\n"
	  "f: r1 += 1; call g; exit\ng: r0 = r1; r2 = r1; r2 *= 100; exit\n",
	  { 101, 202, 303, 404 } },
	{ "ordered_accesses",
	  BYTE_IN_R6 "*(u64 *)(r10 - 8) = -1; store_release((u8 *)(r10 - 8), w6)\n"
		     "w0 = load_acquire((u16 *)(r10 - 8)); exit\n",
	  { 0xff00, 0xff01, 0xff02, 0xff03 } },
	{ "copy_and_set_return_their_destination",
	  BYTE_IN_R6 "r2 = r1\n" AT(
		  "r1",
		  "-16") "r3 = 16; call memcpy\n"
			 "r1 = r0; r2 = 0x107; r3 = 2; call memset\n"
			 "r1 = r0; r1 += 1; r2 = r0; r3 = 8; call memmove; r0 = *(u32 *)(r0 + 0); exit\n",
	  { 0x707, 0x1010707, 0x2020707, 0x3030707 } },
	{ "copy_among_made_up_addresses",
	  BYTE_IN_R6 "r7 = r10; r7 *= 3; if r7 == 0 goto +0; r2 = r1\n" AT(
		  "r1", "-16") "r3 = 16; call memcpy; r0 = *(u8 *)(r0 + 15); exit\n",
	  { 0, 1, 2, 3 } },
	{ "packet_is_set",
	  BYTE_IN_R6 "r7 = r1; r2 = 9; r3 = r6; r3 &= 3; call memset; r0 = *(u8 *)(r7 + 1); exit\n",
	  { 0, 1, 9, 9 } },
	{ "compare_gives_a_sign",
	  BYTE_IN_R6
	  "*(u32 *)(r10 - 4) = 0x01010101\n" AT("r2", "-4") "r3 = 4; call memcmp; exit\n",
	  { UINT32_MAX, 0, 1, 1 } },
	{ "gccs_library",
	  BYTE_IN_R6 "r1 = -7; r2 = r6; call __divdi3; r1 = r0; call __bswapsi2; exit\n",
	  { 0, 0xf9ffffff, 0xfdffffff, 0xfeffffff } },
	{ "helper_through_a_variable",
	  ".file \"slow.c\"\n.data\nnow: .quad 5\nfive: .quad 5\n.text\n"
	  "r1 = five ll; r2 = *(u64 *)(r1 + 0); r2 += 1; *(u64 *)(r1 + 0) = r2; r6 = r2\n"
	  "r1 = now ll; *(u64 *)(r10 - 8) = r1; r2 = *(u64 *)(r10 - 8); r2 = *(u64 *)(r2 + 0)\n"
	  "callx r2; r0 += r6; exit\n",
	  { 6, 7, 8, 9 } },
};

static void assert_verdicts(struct kelp_source source, u32 flags, const u32 expected[4])
{
	struct kelp *kelp = must_open(source, &(struct kelp_options){ .flags = flags });
	struct kelp_packet packets[4];
	u32 verdicts[4];
	u8 bytes[4][32];

	for (int i = 0; i < 4; i++)
		packets[i] = (struct kelp_packet){ .data = memset(bytes[i], i, sizeof(bytes[i])),
						   .len = sizeof(bytes[i]) };
	assert_int_equal(kelp_run(kelp, packets, 4, verdicts), 0);
	for (int i = 0; i < 4; i++)
		assert_int_equal(verdicts[i], expected[i]);
	kelp_close(kelp);
}

static void check_sample(void **state)
{
	const struct sample *sample = *state;
	const struct kelp_source source = assembly_source(sample->text);

	assert_verdicts(source, 0, sample->verdicts);
	assert_verdicts(source, KELP_IN_PROCESS, sample->verdicts);
	assert_verdicts(source, KELP_IN_PROCESS | KELP_INTERPRET, sample->verdicts);
}

static void listings_read_back(void **state UNUSED)
{
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		struct object object;
		char *listing;

		load_text(&object, samples[i].text);
		listing = listing_of(link_named(&object, NULL));
		assert_verdicts(assembly_source(listing), KELP_IN_PROCESS, samples[i].verdicts);
		free(listing);
		object_release(&object);
	}
}

/* Two counters, far apart in 4 KiB, take turns. */
static void a_large_frame_sleeps(void **state UNUSED)
{
	static const char text[] =
		".section kelp/flow\n.globl f\nf: r6 = 0\n"
		"a: r6 += 1; r6 &= 1\n" AT(
			"r1",
			"-4096") "r2 = r6; r2 <<= 11; r1 += r2\n"
				 "r2 = *(u64 *)(r1 + 1000); r2 += 1; r2 += r6; *(u64 *)(r1 + 1000) = r2\n"
				 "r1 = r2; call kelp_next; if r0 != 0 goto a; exit\n";
	static u8 udp[42] = { [12] = 8, [14] = 0x45, [17] = 28, [23] = 17, [39] = 8 };
	static const u32 expected[] = { 2, 1, 4, 2 };

	for (u32 interprets = 0; interprets < 2; interprets++) {
		const struct kelp_options options = { .flags = interprets ? KELP_INTERPRET : 0 };
		struct kelp *kelp = must_open(assembly_source(text), &options);

		for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
			struct kelp_packet packet = { .data = udp, .len = sizeof(udp) };
			u32 verdict;

			assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
			assert_int_equal(verdict, expected[i]);
		}
		kelp_close(kelp);
	}
}

/* Builds tests/progs/objects/portable.bpf.c, whose verdicts show what each of its globals and calls
 * gave.
 */
static void assert_builds_and_runs(const char *compiler)
{
	static const u32 expected[] = { 0x01000022, 0x0200003e, 0x0300005d, 0x0400007f };
	const struct outcome built = run_shell("%s -I" SOURCE_DIR "/include -c " SOURCE_DIR
					       "/tests/progs/objects/portable.bpf.c -o p.o",
					       compiler);
	struct kelp_source source = { .format = KELP_FORMAT_ELF, .name = "p.o" };

	assert_string_equal(built.err, "");
	source.bytes = read_whole_file(scratch_path("p.o"), &source.size);
	assert_verdicts(source, KELP_IN_PROCESS, expected);
	free((void *)source.bytes);
}

static void clang_agrees_at_every_level(void **state UNUSED)
{
	assert_builds_and_runs(CLANG_COMMAND " -target bpf -g -O0");
	assert_builds_and_runs(CLANG_COMMAND " -target bpf -g -O2");
}

static void gcc_agrees(void **state UNUSED)
{
	if (run_shell("command -v bpf-gcc").status)
		skip_because("bpf-gcc is not installed");
	assert_builds_and_runs("bpf-gcc -gbtf -O0");
	assert_builds_and_runs("bpf-gcc -gbtf -O2");
}

#define END "; r0 = 0; exit"
#define NESTED(bytes) "*(u8 *)(r10 - " bytes ") = 0; call f; exit; f: call g; exit; g: r0 = 0; exit"

static const struct verdict_case rules[] = {
	RULE(frame_is_as_large_as_named, RAW, "*(u8 *)(r10 - 600) = 0; ", "r1 = -1024",
	     "r1 = -1025", "; r1 += r10; r0 = *(u8 *)(r1 + 0); exit", 3, "only bytes -1024..-1"),
	RULE(only_its_own_frame_is_large, RAW,
	     "*(u8 *)(r10 - 600) = 0; call f; exit; f: ", "r1 = -512", "r1 = -513",
	     "; r1 += r10; r0 = *(u8 *)(r1 + 0); exit", 5, "only bytes -512..-1"),
	RULE(largest_frame, RAW, "r1 = r10; ", "r1 += -32768", "r1 += -32769",
	     "; r0 = *(u8 *)(r1 + 0); exit", 2, "only bytes -32768..-1"),
	RULE(whole_stack, RAW, "", NESTED("21504"), NESTED("21505"), "", 3, "65536 of the stack"),
	RULE(pooled_words_do_not_forget, RAW, "*(u8 *)(r10 - 4096) = 0; r3 = -800; r3 += r10; ",
	     "*(u64 *)(r3 + 0) = 0", "*(u64 *)(r3 + 0) = 9",
	     "; *(u64 *)(r3 + 8) = 0; r3 = *(u64 *)(r3 + 0); r3 += r10; r0 = *(u8 *)(r3 - 1); exit",
	     7, "has no bound"),
	RULE(index_stays_in_its_table, RAW, TABLES("t: .quad .La, .La\nu: .quad .Lb, .Lb\n"),
	     "r2 &= 1", "r2 &= 3", "; " JUMP("t", "r2") ".La: r4 = u ll\n.Lb: r0 = 0; exit", 14,
	     "no label"),
	RULE(index_rules_labels_out, RAW, TABLES("t: .quad .La, .La, .Lb\n"), "r2 &= 1", "r2 %= 3",
	     "; " JUMP("t", "r2") ".La: r0 = 0\n.Lb: exit", 9, "r0"),
	REFUSE(gotox_without_a_table, RAW, 1, "no label", "r1 = 0; gotox r1" END),
	RULE(argument_offset, RAW, "", "*(u64 *)(r11 - 8) = 1", "*(u64 *)(r11 + 8) = 1",
	     "; call f; exit; f: r0 = 0; exit", 0, "uses r11"),
	RULE(copy_fits_destination, RAW, "r1 = r10; r1 += -8; r2 = r10; r2 += -64; ", "r3 = 8",
	     "r3 = 9", "; call memcpy" END, 5, "memcpy() writes"),
	RULE(compare_fits_packet, RAW, "r0 = 0; if r2 < 8 goto +4; r2 = r10; r2 += -64; ", "r3 = 8",
	     "r3 = 9", "; call memcmp; exit", 5, "of the packet"),
	RULE(set_bytes_are_known, RAW, "r1 = r10; r1 += -8; ", "r2 = 0", "r2 = 1",
	     "; r3 = 8; call memset; r1 = *(u8 *)(r0 + 7); r0 += r1; r0 = *(u64 *)(r0 + 0); exit",
	     7, "of the stack"),
	ADDRESS_RULE(moved_address, RAW, "", "*(u64 *)(r10 - 8) = 0", "*(u64 *)(r10 - 8) = r10",
		     "; r1 = r10; r1 += -8; r2 = r1; r3 = 8; call memmove" END),
};

int main(void)
{
	struct CMUnitTest of_samples[ARRAY_SIZE(samples)];
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(listings_read_back),
		cmocka_unit_test(a_large_frame_sleeps),
		cmocka_unit_test(clang_agrees_at_every_level),
		cmocka_unit_test(gcc_agrees),
	};

	for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
		of_samples[i] = (struct CMUnitTest){ samples[i].name, check_sample,
						     .initial_state = (void *)&samples[i] };
	return cmocka_run_group_tests(of_samples, NULL, NULL) +
	       cmocka_run_group_tests(tests, NULL, NULL) +
	       run_verdict_cases(rules, ARRAY_SIZE(rules));
}
