/* The x86-64 encoders against Capstone, and branch distances across the short form's limits. */

#include "jit/x86_64/encode.h"
#include "tests/support/disassemble.h"
#include "tests/support/emitted.h"
#include "tests/support/test.h"

#define assert_emits(emit, expected)                                                   \
	do {                                                                           \
		struct code *code = fresh_code();                                      \
		emit;                                                                  \
		assert_string_equal(emitted_text(code, KELP_TARGET_X86_64), expected); \
	} while (0)

static const char *const names[] = { "rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi",
				     "r8",  "r9",  "r10", "r11", "r12", "r13", "r14", "r15" };

static void every_row_decodes_to_its_mnemonic(void **state UNUSED)
{
#define AS_ROW(name, mnemonic, prefix, map, opcode, field, imm, traits) \
	{ mnemonic " ", field, traits },
	static const struct {
		const char *mnemonic;
		int field, traits;
	} rows[] = { X86_OPS(AS_ROW) };

	for (enum x86_op op = 0; op < X86_OP_COUNT; op++) {
		const bool only_memory = op == X86_LEA || op == X86_PREFETCH;
		struct code *code = fresh_code();
		const char *text;

		x86(code, op, op == X86_MOVSX32, R9,
		    only_memory ? rm_memory(R10, 8) : rm_register(R10), 1);
		text = emitted_text(code, KELP_TARGET_X86_64);
		if (strncmp(text, rows[op].mnemonic, strlen(rows[op].mnemonic)) != 0 ||
		    strchr(text, ';'))
			fail_msg("%s is encoded as %s", rows[op].mnemonic, text);
		assert_contains(text, "10");
		assert_int_equal(strchr(text, '9') != NULL, rows[op].field == FROM_REG);
		assert_int_equal(strstr(text, "ymm") != NULL,
				 (rows[op].traits & X86_YMM) == X86_YMM);
	}
#define AS_CHECK(name, mnemonic, bytes) assert_emits(x86_fixed(code, X86_##name), mnemonic);
	X86_FIXED(AS_CHECK)
}

static void check_address(u8 base, u8 index, s32 offset)
{
	char expected[80], indexed[16] = "", displaced[24] = "";

	if (index != X86_NO_INDEX)
		snprintf(indexed, sizeof(indexed), " + %s*4", names[index]);
	if (offset)
		snprintf(displaced, sizeof(displaced), " %c 0x%x", offset < 0 ? '-' : '+',
			 abs(offset));
	snprintf(expected, sizeof(expected), "lea r9, [%s%s%s]", names[base], indexed, displaced);
	assert_emits(x86(code, X86_LEA, true, R9,
			 rm_indexed(base, index, index == X86_NO_INDEX ? 0 : 2, offset), 0),
		     expected);
}

static void every_base_index_and_displacement(void **state UNUSED)
{
	static const s32 offsets[] = { 0, 127, 128, -128, -129, INT32_MAX };

	for (int base = RAX; base <= R15; base++)
		for (int index = RAX; index <= R15; index++)
			for (size_t i = 0; i < ARRAY_SIZE(offsets); i++)
				check_address(base, index == RSP ? X86_NO_INDEX : index,
					      offsets[i]);
}

static void special_forms(void **state UNUSED)
{
	assert_emits(x86(code, X86_STORE8, false, RSI, rm_memory(RAX, 0), 0),
		     "mov byte ptr [rax], sil");
	assert_emits(x86(code, X86_MOVZX8, false, RAX, rm_register(RBP), 0), "movzx eax, bpl");
	assert_emits(x86(code, X86_STORE16_IMM, false, 0, rm_memory(R8, 0), 0x1234),
		     "mov word ptr [r8], 0x1234");
	assert_emits(x86(code, X86_ADD_IMM, true, 0, rm_register(RBX), 127), "add rbx, 0x7f");
	assert_emits(x86(code, X86_ADD_IMM, true, 0, rm_register(RBX), 128), "add rbx, 0x80");
	assert_emits(x86_vex(code, X86_SARX, true, R8, R15, rm_register(RCX), 0),
		     "sarx r8, rcx, r15");
	assert_emits(x86_vex(code, X86_VPBLENDVB, false, 1, 12, rm_register(3), 9 << 4),
		     "vpblendvb ymm1, ymm12, ymm3, ymm9");
	assert_emits(x86_vex(code, X86_VPSRLD_IMM, false, 0, 12, rm_register(3), 5),
		     "vpsrld ymm12, ymm3, 5");
	assert_emits(x86_cmov(code, CC_GE, R12, rm_register(RDX)), "cmovge r12, rdx");
	assert_emits(x86_bswap(code, false, R11), "bswap r11d");
	assert_emits((x86_push(code, R15), x86_pop(code, RBX)), "push r15; pop rbx");
	assert_emits(x86_mov_imm(code, R8, 0xffff), "mov r8d, 0xffff");
	assert_emits(x86_mov_imm(code, RCX, -2),
		     spelt("mov rcx, -2", "mov rcx, 0xfffffffffffffffe"));
}

static void padding_decodes_at_every_length(void **state UNUSED)
{
	u8 bytes[64];

	for (size_t size = 1; size <= sizeof(bytes); size++) {
		x86_nops(bytes, size);
		for (const char *text = disassemble(KELP_TARGET_X86_64, bytes, size, 0); text;
		     text = strstr(text + 1, "; "))
			assert_memory_equal(text + strspn(text, "; "), "nop", 3);
	}
}

static void pool_is_shared_and_reached_past_an_immediate(void **state UNUSED)
{
	const u64 value = 0x1122334455667788;
	struct code *code = fresh_code();

	x86(code, X86_IMUL_IMM, true, RAX, rm_pool(code, &value, 8), 1000);
	x86(code, X86_MOV, true, RAX, rm_pool(code, &value, 8), 0);
	assert_string_equal(
		emitted_text(code, KELP_TARGET_X86_64),
		"imul rax, qword ptr [rip + 0x35], 0x3e8; mov rax, qword ptr [rip + 0x2e]");
	assert_int_equal(code_layout(code), 64 + sizeof(value));
	assert_memory_equal(emitted_bytes(code) + 64, &value, sizeof(value));
}

static void check_branch(bool conditional, bool backwards, u32 gap)
{
	struct code *code = fresh_code();
	const u32 target = code_label(code);
	const u32 size = gap <= (backwards ? 126U : 127U) ? 2 : 5 + conditional;
	const u8 *bytes;
	char expected[32];

	emit_filler(code, 16);
	code_bind(code, target);
	emit_filler(code, backwards ? gap : 0);
	if (conditional)
		x86_jcc(code, CC_BE, target);
	else
		x86_jmp(code, target);
	emit_filler(code, backwards ? 0 : gap);
	if (!backwards)
		code_bind(code, target);
	bytes = emitted_bytes(code);
	assert_int_equal(code->text_size, 16 + gap + size);
	snprintf(expected, sizeof(expected), "%s 0x%x", conditional ? "jbe" : "jmp",
		 backwards ? 16 : code->text_size);
	gap = backwards ? gap : 0;
	assert_string_equal(disassemble(KELP_TARGET_X86_64, bytes + 16 + gap, size, 16 + gap),
			    expected);
}

static void branches_are_short_exactly_while_they_reach(void **state UNUSED)
{
	for (u32 gap = 0; gap < 300; gap++)
		for (int kind = 0; kind < 4; kind++)
			check_branch(kind & 1, kind & 2, gap);
}

/* Each jump spans the next and just reaches, so widening the last widens all, one a round. */
static void a_cascade_of_widenings_ends_right(void **state UNUSED)
{
	enum { JUMPS = 100, GAP = 123 };
	struct code *code = fresh_code();
	const u8 *bytes;

	for (u32 i = 0; i < JUMPS; i++) {
		x86_jmp(code, code_label(code));
		emit_filler(code, 2);
		if (i)
			code_bind(code, i - 1);
		emit_filler(code, GAP - 2);
	}
	emit_filler(code, 200);
	code_bind(code, JUMPS - 1);
	bytes = emitted_bytes(code);
	for (u32 i = 0; i < JUMPS; i++) {
		const u32 at = i * (GAP + 5);
		char expected[32];

		snprintf(expected, sizeof(expected), "jmp 0x%x", code_address(code, i));
		assert_string_equal(disassemble(KELP_TARGET_X86_64, bytes + at, 5, at), expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_row_decodes_to_its_mnemonic),
		cmocka_unit_test(every_base_index_and_displacement),
		cmocka_unit_test(special_forms),
		cmocka_unit_test(padding_decodes_at_every_length),
		cmocka_unit_test(pool_is_shared_and_reached_past_an_immediate),
		cmocka_unit_test(branches_are_short_exactly_while_they_reach),
		cmocka_unit_test(a_cascade_of_widenings_ends_right),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
