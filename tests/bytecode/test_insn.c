/* The table of forms: what it calls well formed, and that text and bytes agree through it. */
#include "bytecode/form.h"
#include "tests/support/load.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

static size_t decode_hex(const char *hex, struct insn insns[2])
{
	u8 bytes[2 * sizeof(struct insn)] = { 0 };
	const size_t size = MIN(strspn(hex, "0123456789abcdef") / 2, sizeof(bytes));

	for (size_t i = 0; i < size; i++)
		bytes[i] = strtoul((const char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	memcpy(insns, bytes, sizeof(bytes));
	return size / sizeof(struct insn);
}

static void assert_assembles_to(const char *text, const struct insn *insn)
{
	const struct program *program;
	struct object object;

	load_text(&object, text);
	program = link_named(&object, NULL);
	assert_int_equal(program->insns.count, insn_slots(*insn));
	if (memcmp(program->insns.at, insn, insn_slots(*insn) * sizeof(*insn)) != 0)
		fail_msg("\"%s\" has another encoding", text);
	object_release(&object);
}

/* The encodings are llvm-mc's, except for the last four, which it has no text for. */
static void text_and_encoding_are_llvms(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "b4010000ffffffff", "w1 = -0x1" },
		{ "d310020000010000", "w0 = load_acquire((u8 *)(r1 + 0x2))" },
		{ "db10020000010000", "r0 = load_acquire((u64 *)(r1 + 0x2))" },
		{ "cb31020010010000", "store_release((u16 *)(r1 + 0x2), w3)" },
		{ "0d03000000000000", "gotox r3" },
		{ "79b1080000000000", "r1 = *(u64 *)(r11 + 0x8)" },
		{ "7a0bf8ff05000000", "*(u64 *)(r11 - 0x8) = 0x5" },
		{ "37010100fdffffff", "r1 s/= -0x3" },
		{ "9c21010000000000", "w1 s%= w2" },
		{ "8401000000000000", "w1 = -w1" },
		{ "bc21100000000000", "w1 = (s16)w2" },
		{ "bf21200000000000", "r1 = (s32)r2" },
		{ "dc01000010000000", "r1 = be16 r1" },
		{ "d401000040000000", "r1 = le64 r1" },
		{ "d701000020000000", "r1 = bswap32 r1" },
		{ "18010000fbffffff00000000ffffffff", "r1 = -0x5 ll" },
		{ "18510000030000000000000000000000", "ld_pseudo r1, 0x5, 0x3" },
		{ "9121010000000000", "r1 = *(s8 *)(r2 + 0x1)" },
		{ "7312010000000000", "*(u8 *)(r2 + 0x1) = r1" },
		{ "72020100ffffffff", "*(u8 *)(r2 + 0x1) = -0x1" },
		{ "300000000e000000", "r0 = *(u8 *)skb[0xe]" },
		{ "4010000000000000", "r0 = *(u32 *)skb[r1]" },
		{ "db21f8ff40000000", "lock *(u64 *)(r1 - 0x8) |= r2" },
		{ "c321000001000000", "w2 = atomic_fetch_add((u32 *)(r1 + 0x0), w2)" },
		{ "db210000e1000000", "r2 = xchg_64(r1 + 0x0, r2)" },
		{ "c3210000f1000000", "w0 = cmpxchg32_32(r1 + 0x0, w0, w2)" },
		{ "6601fdffffffffff", "if w1 s> -0x1 goto -0x3" },
		{ "4d21030000000000", "if r1 & r2 goto +0x3" },
		{ "0600000005000000", "gotol +0x5" },
		{ "e500030000000000", "may_goto +0x3" },
		{ "8d03000000000000", "callx r3" },
		{ "8500000005000000", "call 0x5" },
		{ "8510000005000000", "call +0x5" },
		{ "8520000005000000", "call_extern 0x5" },
		{ "5010000009000000", "r0 = *(u8 *)skb[r1 + 0x9]" },
		{ "18610000030000000000000008000000", "ld_pseudo r1, 0x6, 0x3, 0x8" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char text[INSN_TEXT_SIZE];
		struct insn insn[2];

		assert_null(insn_malformed(insn, decode_hex(cases[i][0], insn)));
		assert_string_equal(insn_print(insn, text), cases[i][1]);
		assert_assembles_to(cases[i][1], insn);
	}
}

static void malformed_instructions_are_explained(void **state UNUSED)
{
	static const char *const cases[][2] = {
		{ "ff00000000000000", "opcode is unknown" },
		{ "9600000000000000", "opcode is unknown" }, /* a 32-bit exit */
		{ "9921000000000000", "opcode is unknown" }, /* a sign-extending 64-bit load */
		{ "3800000000000000", "opcode is unknown" }, /* a 64-bit legacy load */
		{ "d321000000000000", "imm field" },	     /* a one-byte atomic */
		{ "df01000010000000", "opcode is unknown" },
		{ "b70b000000000000", "above r10" },
		{ "bfb0000000000000", "above r10" },
		{ "61b1080000000000", "above r10" }, /* half of an argument */
		{ "7bbbf8ff00000000", "above r10" },
		{ "9501000000000000", "dst field" },
		{ "8530000001000000", "src field" },
		{ "3700020001000000", "offset field" },
		{ "bc21200000000000", "offset field" },
		{ "dc01000008000000", "imm field" },
		{ "db21000010000000", "imm field" },
		{ "1801000000000000", "second half" },
		{ "18010000000000000100000000000000", "second half" },
		{ "18510000000000000000000001000000", "field" },
		{ "18110000000000000000000000000000", "src field" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct insn insn[2];
		const char *fault = insn_malformed(insn, decode_hex(cases[i][0], insn));

		assert_non_null(fault);
		assert_contains(fault, cases[i][1]);
	}
}

static void conformance_refusals_are_malformed(void **state UNUSED)
{
	static const char path[] = SHARED_PATH("conformance/refuse.tsv");
	u32 count = 0;
	char *table;

	require_path(path);
	table = read_whole_file(path, NULL);
	for (const char *tab = strchr(table, '\n'); (tab = strchr(tab + 1, '\t')); count++) {
		struct insn insn[2];

		assert_non_null(insn_malformed(insn, decode_hex(tab + 1, insn)));
	}
	assert_int_equal(count, 45);
	free(table);
}

static u32 random_field(struct random *random)
{
	static const u32 edges[] = { 0, 1, -1, 0x7fff, 0x8000, INT32_MAX, INT32_MIN };

	return random_percent(random, 50) ? random_pick(random, edges) : (u32)random_u64(random);
}

static void random_instance(struct random *random, const struct form *form, struct insn insn[2])
{
	insn[0] = form->fixed;
	insn[1] = (struct insn){ .imm = form->operands & USES_NEXT ? random_field(random) : 0 };
	if (form->operands & USES_DST)
		insn->dst = random_below(random, REG_COUNT);
	if (form->operands & USES_SRC)
		insn->src = random_below(random, REG_COUNT);
	if (form->operands & USES_OFF)
		insn->off = (s16)random_field(random);
	if (form->operands & USES_IMM)
		insn->imm = (s32)random_field(random);
}

static void every_form_reads_back(void **state UNUSED)
{
	struct random random = { 1 };

	for (const struct form *form = form_next(NULL); form; form = form_next(form)) {
		for (int round = 0; round < 40; round++) {
			char text[INSN_TEXT_SIZE];
			struct insn insn[2];

			random_instance(&random, form, insn);
			assert_null(insn_malformed(insn, 2));
			assert_assembles_to(insn_print(insn, text), insn);
		}
	}
}

/* Near targets give labels and functions, and flipped bits give malformed slots. */
static void any_instructions_read_back_from_their_listing(void **state UNUSED)
{
	enum { SLOTS = 24 };
	const struct form *forms[512];
	struct random random = { 2 };
	u32 form_count = 0;

	for (const struct form *form = form_next(NULL); form; form = form_next(form))
		forms[form_count++] = form;
	assert_true(form_count > 0);
	for (int round = 0; round < 2000; round++) {
		struct insn insns[SLOTS + 1];
		const struct program *program;
		struct object object;

		for (u32 pc = 0; pc < SLOTS; pc += insn_slots(insns[pc])) {
			random_instance(&random, forms[random_below(&random, form_count)],
					&insns[pc]);
			if (random_percent(&random, 10))
				insns[pc] = (struct insn){ CLASS_JMP | JMP_CALL, .src = CALL_LOCAL,
							   .imm = 1 };
			insns[pc].off %= 8;
			insns[pc].imm = insns[pc].imm % 70 * (random_percent(&random, 10) ? -3 : 1);
		}
		((u8 *)insns)[random_below(&random, SLOTS * sizeof(*insns))] ^= BIT(round % 8);
		load_bytes(&object, FORMAT_INSTRUCTIONS, insns, SLOTS * sizeof(*insns));
		program = link_named(&object, NULL);
		assert_int_equal(program->insns.count, SLOTS);
		assert_memory_equal(program->insns.at, insns, SLOTS * sizeof(*insns));
		assert_listing_reads_back(program);
		object_release(&object);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(text_and_encoding_are_llvms),
		cmocka_unit_test(malformed_instructions_are_explained),
		cmocka_unit_test(conformance_refusals_are_malformed),
		cmocka_unit_test(every_form_reads_back),
		cmocka_unit_test(any_instructions_read_back_from_their_listing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
