/* Classic BPF, translated, verified and interpreted, against libpcap's own interpreter. */
#include <linux/filter.h>

#include "runtime/interp.h"
#include "tests/support/guard.h"
#include "tests/support/load.h"
#include "tests/support/random.h"
#include "tests/support/test.h"
#include "verifier/verifier.h"

/* From <pcap/bpf.h>, whose struct bpf_insn clashes with the kernel's. */
unsigned bpf_filter(const struct sock_filter *insns, const u8 *packet, unsigned wire_len,
		    unsigned len);

struct filter {
	struct object object;
	struct facts facts;
	struct instance *instance;
	const struct sock_filter *classic;
};

static void filter_open(struct filter *filter, const struct sock_filter *classic, size_t count)
{
	const struct instance_options options = { .type = KELP_TYPE_CLASSIC };
	const struct program *program;
	struct kelp_error error;

	*filter = (struct filter){ .classic = classic };
	load_bytes(&filter->object, FORMAT_CLASSIC, classic, count * sizeof(*classic));
	program = link_named(&filter->object, NULL);
	if (verify(program, &(struct verify_options){ 0 }, &filter->facts, &error))
		fail_msg("%s\n%s", error.message, listing_of(program));
	assert_int_equal(instance_create(&filter->object, &options, &filter->instance, NULL), 0);
}

static void filter_close(struct filter *filter)
{
	instance_destroy(filter->instance);
	facts_release(&filter->facts);
	object_release(&filter->object);
}

static u32 filter_run(struct filter *filter, const u8 *bytes, u32 len, u32 wire_len)
{
	u8 *copy = guarded_copy(bytes, len, GUARD_AFTER);
	struct kelp_packet packet = { .data = copy, .len = len, .wire_len = wire_len };
	u32 verdict;

	interp_run(&filter->facts, filter->instance, &packet, 1, &verdict);
	assert_int_equal(packet.status, KELP_STATUS_OK);
	guarded_free(copy, len);
	return verdict;
}

/* Returns the verdict. */
static u32 assert_agrees(struct filter *filter, const u8 *bytes, u32 len, u32 wire_len)
{
	const u32 verdict = filter_run(filter, bytes, len, wire_len);

	assert_int_equal(verdict, bpf_filter(filter->classic, bytes, wire_len, len));
	return verdict;
}

static u32 random_constant(struct random *random)
{
	static const u32 edges[] = {
		31,	   32,	     33, 0x7fff, 0x8000, KELP_MAX_PACKET - 1, KELP_MAX_PACKET,
		INT32_MAX, 1U << 31, -4, -1
	};

	return random_percent(random, 6) ? random_pick(random, edges) : random_below(random, 24);
}

/* Avoids what bpf_filter() leaves undefined: constant divisors of 0 and constant shifts over 31. */
static struct sock_filter random_insn(struct random *random, u32 following)
{
	static const u16 sizes[] = { BPF_B, BPF_H, BPF_W };
	static const u16 arithmetic[] = { BPF_ADD, BPF_SUB, BPF_MUL, BPF_DIV, BPF_MOD,
					  BPF_AND, BPF_OR,  BPF_XOR, BPF_LSH, BPF_RSH };
	static const u16 tests[] = { BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET };
	static const u16 scratch[] = { BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM, BPF_ST, BPF_STX };
	static const u16 others[] = {
		BPF_LD | BPF_IMM,  BPF_LDX | BPF_IMM,	      BPF_LD | BPF_LEN,
		BPF_LDX | BPF_LEN, BPF_MISC | BPF_TAX,	      BPF_MISC | BPF_TXA,
		BPF_ALU | BPF_NEG, BPF_LDX | BPF_MSH | BPF_B,
	};
	const u16 source = random_percent(random, 50) ? BPF_X : BPF_K,
		  op = random_pick(random, arithmetic);
	struct sock_filter insn = { .k = random_constant(random) };

	switch (random_below(random, 7)) {
	case 0:
		insn.code = BPF_LD | random_pick(random, sizes) | (source ? BPF_IND : BPF_ABS);
		break;
	case 1:
		insn.code = BPF_ALU | op | source;
		insn.k = op == BPF_LSH || op == BPF_RSH ? insn.k % 32 : MAX(insn.k, 1);
		break;
	case 2:
		insn.code = BPF_JMP | random_pick(random, tests) | source;
		insn.jt = random_below(random, MIN(following, 4));
		insn.jf = random_below(random, MIN(following, 4));
		break;
	case 3:
		insn.code = random_pick(random, scratch);
		insn.k %= BPF_MEMWORDS;
		break;
	case 4:
		insn.code = random_percent(random, 20) ? BPF_RET | BPF_K : BPF_JMP | BPF_JA;
		insn.k %= MIN(following, 3);
		break;
	default:
		insn.code = random_pick(random, others);
	}
	return insn;
}

static void random_programs_agree_with_libpcap(void **state UNUSED)
{
	enum { PROGRAMS = 2000, PACKETS = 12, LONGEST = BPF_MEMWORDS + 30 };
	struct random random = { 4 };
	u32 matches = 0;

	for (int round = 0; round < PROGRAMS; round++) {
		const u32 count = BPF_MEMWORDS + 1 + random_below(&random, LONGEST - BPF_MEMWORDS);
		struct sock_filter classic[LONGEST];
		struct filter filter;

		/* Older versions of libpcap leave scratch words uninitialised. */
		for (u32 i = 0; i < BPF_MEMWORDS; i++)
			classic[i] = (struct sock_filter)BPF_STMT(BPF_ST, i);
		for (u32 i = BPF_MEMWORDS; i < count - 1; i++)
			classic[i] = random_insn(&random, count - 1 - i);
		classic[count - 1] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_A, 0);
		filter_open(&filter, classic, count);
		for (int i = 0; i < PACKETS; i++) {
			u8 bytes[96];
			const u32 len = random_below(&random, i % 2 ? 28 : sizeof(bytes));

			random_fill(&random, bytes, len);
			matches += !!assert_agrees(&filter, bytes, len, len + (i % 3 ? 0 : 1400));
		}
		filter_close(&filter);
	}
	assert_in_range(matches, PROGRAMS * PACKETS / 4, PROGRAMS * PACKETS * 3 / 4);
}

static u32 verdict_of(const struct sock_filter *classic, size_t count)
{
	struct filter filter;
	u32 verdict;

	filter_open(&filter, classic, count);
	verdict = filter_run(&filter, (const u8 *)"\1\2\3\0", 4, 4);
	filter_close(&filter);
	return verdict;
}

#define VERDICT(...)                                                     \
	verdict_of((const struct sock_filter[]){ __VA_ARGS__ },          \
		   sizeof((const struct sock_filter[]){ __VA_ARGS__ }) / \
			   sizeof(struct sock_filter))

static void what_libpcap_leaves_undefined_is_defined(void **state UNUSED)
{
	const struct sock_filter one = BPF_STMT(BPF_LD | BPF_IMM, 1),
				 ret = BPF_STMT(BPF_RET | BPF_A, 0);

	assert_int_equal(VERDICT(one, BPF_STMT(BPF_ALU | BPF_LSH, 31), ret), 1U << 31);
	assert_int_equal(VERDICT(one, BPF_STMT(BPF_ALU | BPF_LSH, 32), ret), 0);
	assert_int_equal(VERDICT(one, BPF_STMT(BPF_ALU | BPF_MOD, 0), BPF_STMT(BPF_RET, 1)), 0);
	assert_int_equal(VERDICT(one, BPF_STMT(BPF_LD | BPF_MEM, 15), ret), 0);
}

/* As protochain does: this walks to the first zero byte and returns its offset. */
static void a_jump_may_go_backwards(void **state UNUSED)
{
	assert_int_equal(VERDICT(BPF_STMT(BPF_LD | BPF_IND | BPF_B, 0),
				 BPF_JUMP(BPF_JMP | BPF_JEQ, 0, 4, 0),
				 BPF_STMT(BPF_MISC | BPF_TXA, 0), BPF_STMT(BPF_ALU | BPF_ADD, 1),
				 BPF_STMT(BPF_MISC | BPF_TAX, 0), BPF_STMT(BPF_JMP | BPF_JA, -6),
				 BPF_STMT(BPF_MISC | BPF_TXA, 0), BPF_STMT(BPF_RET | BPF_A, 0)),
			 3);
}

/* Both the jumps and the offsets outgrow 16 bits. */
static void a_long_program_agrees_too(void **state UNUSED)
{
	enum { RULES = 6000, STRIDE = 8 };
	static struct sock_filter classic[3 * RULES + 1];
	static u8 packet[RULES * STRIDE];
	struct filter filter;

	for (u32 i = 0; i < RULES; i++) {
		classic[3 * i] = (struct sock_filter)BPF_STMT(
			BPF_LD | BPF_H | (i % 2 ? BPF_IND : BPF_ABS), i * STRIDE);
		classic[3 * i + 1] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, 0, 1, 0);
		classic[3 * i + 2] = (struct sock_filter)BPF_STMT(BPF_RET, i);
	}
	classic[3 * RULES] = (struct sock_filter)BPF_STMT(BPF_RET, RULES);
	filter_open(&filter, classic, ARRAY_SIZE(classic));
	assert_int_equal(assert_agrees(&filter, packet, sizeof(packet), sizeof(packet)), RULES);
	packet[5001 * STRIDE] = 1;
	assert_int_equal(assert_agrees(&filter, packet, 5001 * STRIDE + 2, sizeof(packet)), 5001);
	assert_int_equal(assert_agrees(&filter, packet, 5001 * STRIDE + 1, sizeof(packet)), 0);
	assert_int_equal(assert_agrees(&filter, packet, 1, sizeof(packet)), 0);
	filter_close(&filter);
}

static void invalid_programs_are_refused(void **state UNUSED)
{
	static const struct {
		struct sock_filter first;
		const char *cause;
	} cases[] = {
		{ BPF_STMT(BPF_LDX | BPF_ABS, 0), "unknown opcode 0x21" },
		{ BPF_STMT(0x100, 0), "unknown opcode" },
		{ BPF_STMT(BPF_ST, BPF_MEMWORDS), "scratch word 16" },
		{ BPF_STMT(BPF_JMP | BPF_JA, -2), "instruction 0 leads outside" },
		{ BPF_JUMP(BPF_JMP | BPF_JEQ, 0, 0, 1), "instruction 0 leads outside" },
	};
	const struct sock_filter unended = BPF_STMT(BPF_LD | BPF_IMM, 0);

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct sock_filter classic[] = { cases[i].first, BPF_STMT(BPF_RET, 1) };

		assert_load_fails(FORMAT_CLASSIC, classic, sizeof(classic), cases[i].cause);
	}
	assert_load_fails(FORMAT_CLASSIC, &unended, sizeof(unended), "leads outside");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_programs_agree_with_libpcap),
		cmocka_unit_test(what_libpcap_leaves_undefined_is_defined),
		cmocka_unit_test(a_jump_may_go_backwards),
		cmocka_unit_test(a_long_program_agrees_too),
		cmocka_unit_test(invalid_programs_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
