/* The instruction that ARM64 code gets for each pattern, and that the code computes it. */
#include "kelp.h"
#include "tests/support/disassemble.h"
#include "tests/support/random.h"
#include "tests/support/test.h"

enum { PACKETS = 64, WORDS = 4 };

/* Each starts with the packet's words in r3, r4 and r5, and leaves its result in r3. */
static const struct pattern {
	const char *source, *instruction;
} patterns[] = {
	{ "r3 *= r4\nr3 += r5", "madd x" },
	{ "w4 *= w5\nw3 -= w4", "msub w" },
	{ "w3 *= 9", "lsl #3" },
	{ "r4 &= 0xff\nr3 += r4", "uxtb" },
	{ "w4 = w4\nr3 -= r4", "uxtw" },
	{ "r4 = (s16)r4\nr3 += r4", "sxth" },
	{ "r3 >>= 29\nw3 &= 0x3ff", "ubfx x" },
	{ "w3 >>= 25\nr3 &= 0x7ffff", "lsr w" },
	{ "r3 <<= 7\nr3 >>= 51", "#0x2c, #0xd" },
	{ "w3 >>= 1\nw3 /= 251", ", #0x27" },
	{ "r4 &= 3\nr2 = r1\nr2 += r4\nagain:\n*(u8 *)(r2 + 0) = r3\nr2 += 2\nr3 >>= 1\n"
	  "r5 = r2\nr5 -= r1\nif r5 > 30 goto +1\nif r3 & 1 goto again",
	  "], #2" },
	{ "r3 ^= -1", "mvn x" },
	{ "r0 = 1\nif r3 > r4 goto +1\nr0 = 0\nr3 = r0", "cset" },
	{ "if w4 s< w5 goto +1\nr3 = 1", "csinc" },
	{ "w4 >>= 11\nif w4 > 0xfffff goto +1\nr3 = r5", "#0x100, lsl #12" },
	{ "w4 >>= 24\nif w4 & 0x81 goto +1\nr3 = r5", "#0xffffff81" },
	{ "*(u64 *)(r1 + 16) = r3\n*(u64 *)(r1 + 8) = 0", "stp xzr, x" },
	{ "*(u32 *)(r1 + 4) = r5\n*(u32 *)(r1 + 8) = r3", "stp w" },
	{ "if w3 > w4 goto +1\nr3 = r5", "cmhi" },
	{ "w4 = w3\nw4 >>= 16\nw3 &= 0xffff\nw3 += w4", "uaddlp" },
	{ "r3 = be32 r3", "rev32" },
};

static struct kelp_source source_of(const char *body)
{
	static char text[1024];
	const int size =
		snprintf(text, sizeof(text),
			 "r3 = *(u64 *)(r1 + 0)\nr4 = *(u64 *)(r1 + 8)\nr5 = *(u64 *)(r1 + 16)\n"
			 "%s\nr0 = r3\nexit\n",
			 body);

	return (struct kelp_source){ .name = "pattern.s", .bytes = text, .size = size };
}

static struct kelp_options options_with(u32 flags)
{
	return (struct kelp_options){ .flags = flags | KELP_IN_PROCESS | KELP_EXACT_LEN,
				      .exact_len = WORDS * sizeof(u64),
				      .target = KELP_TARGET_ARM64 };
}

static void patterns_get_their_instructions(UNUSED void **state)
{
	const struct kelp_options options = options_with(0);

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		const struct kelp_source source = source_of(patterns[i].source);
		struct kelp_buffer code;
		struct kelp_error error;

		if (kelp_report(&source, &options, KELP_REPORT_MACHINE_CODE, &code, &error))
			fail_msg("%s: %s", patterns[i].source, error.message);
		assert_contains(disassemble(KELP_TARGET_ARM64, code.data, code.size, 0),
				patterns[i].instruction);
		free(code.data);
	}
}

struct effects {
	u64 words[PACKETS][WORDS], results[PACKETS];
	u32 verdicts[PACKETS];
};

static struct effects effects_of(const char *body, u32 flags)
{
	const struct kelp_source source = source_of(body);
	const struct kelp_options options = options_with(flags);
	struct kelp_error error;
	struct kelp *kelp = kelp_open(&source, &options, &error);
	struct kelp_packet packets[PACKETS];
	struct random random = { 1 };
	struct effects effects;

	if (!kelp)
		fail_msg("%s", error.message);
	for (int i = 0; i < PACKETS; i++) {
		for (int word = 0; word < WORDS; word++)
			effects.words[i][word] =
				random_u64(&random) >> (i % 4 ? 0 : random_below(&random, 64));
		packets[i] = (struct kelp_packet){ .data = (u8 *)effects.words[i],
						   .len = options.exact_len };
		assert_int_equal(kelp_run_one(kelp, &packets[i], &effects.results[i], NULL), 0);
	}
	assert_int_equal(kelp_run(kelp, packets, PACKETS, effects.verdicts), 0);
	kelp_close(kelp);
	return effects;
}

static void assert_keeps_meaning(const char *source)
{
	const struct effects expected = effects_of(source, KELP_INTERPRET);
	const struct effects compiled = effects_of(source, 0);

	if (memcmp(&compiled, &expected, sizeof(expected)) != 0)
		fail_msg("compiled code gets this wrong:\n%s", source);
}

static void patterns_keep_their_meaning(UNUSED void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		assert_keeps_meaning(patterns[i].source);
}

/* One step of the kind that patterns are made of, with constants at the edges of encodings. */
static void write_step(FILE *out, struct random *random)
{
	static const char *const ops[] = {
		"+=", "+=", "-=", "*=", "&=", "&=", "^=", "|=", "=", "/="
	};
	static const char *const shifts[] = { "<<=", ">>=", ">>=", "s>>=" };
	static const char *const tests[] = { "==", ">", "<=", "s>", "s<=", "&" };
	static const int constants[] = { 0,	   1,	      -1,	 3,	   5,	   0x81,
					 0xff,	   251,	      0xfff,	 0x8100,   0xffff, 0xfffff,
					 0x123456, -0x123456, INT32_MAX, INT32_MIN };
	const char width = random_percent(random, 50) ? 'r' : 'w';
	const int to = 3 + (int)random_below(random, 3), from = 3 + (int)random_below(random, 3);
	const u64 kind = random_below(random, 16);

	if (kind < 5)
		fprintf(out, "%c%d %s %c%d\n", width, to, random_pick(random, ops), width, from);
	else if (kind < 9)
		fprintf(out, "%c%d %s %d\n", width, to, random_pick(random, ops),
			random_pick(random, constants));
	else if (kind < 12)
		fprintf(out, "%c%d %s %d\n", width, to, random_pick(random, shifts),
			(int)random_below(random, width == 'r' ? 64 : 32));
	else if (kind < 13)
		fprintf(out, "%c%d = (s%d)%c%d\n", width, to, 8 << random_below(random, 2), width,
			from);
	else if (kind < 14)
		fprintf(out, "r%d = be%d r%d\n", to, 16 << random_below(random, 3), to);
	else
		fprintf(out, "if %c%d %s %d goto +1\n", width, to, random_pick(random, tests),
			random_pick(random, constants));
}

static void random_mixtures_keep_their_meaning(UNUSED void **state)
{
	const long count = strtol(getenv("KELP_TEST_MIXTURES") ?: "500", NULL, 10);
	struct random random = { 1 };

	for (long i = 0; i < count; i++) {
		char source[800];
		FILE *out = fmemopen(source, sizeof(source), "w");

		assert_non_null(out);
		for (int step = 0; step < 16; step++)
			write_step(out, &random);
		fputs("r3 += r4\nr3 -= r5", out);
		assert_int_equal(fclose(out), 0);
		assert_keeps_meaning(source);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(patterns_get_their_instructions),
		cmocka_unit_test(patterns_keep_their_meaning),
		cmocka_unit_test(random_mixtures_keep_their_meaning),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
