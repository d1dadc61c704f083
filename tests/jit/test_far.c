/* Programs of over 2 MB of machine code give the interpreter's results. */
#include "jit/jit.h"
#include "runtime/interp.h"
#include "tests/support/load.h"
#include "tests/support/random.h"
#include "tests/support/test.h"
#include "tests/support/vectors.h"
#include "verifier/verifier.h"

enum { MB = 1 << 20, PACKETS = 19, PACKET_BYTES = 16 };

struct large_program {
	struct object object;
	struct facts facts;
	u8 bytes[PACKETS][PACKET_BYTES];
};

/* The first byte picks a way through the program, and the last eight seed its arithmetic. */
static void prepare(struct large_program *large, void (*write)(FILE *, struct random *))
{
	static const u8 ways[] = { 0, 1, 2, 3, 200, 202 };
	struct random random = { 1 };
	struct kelp_error error;
	size_t size;
	char *text;
	FILE *out = open_memstream(&text, &size);

	assert_non_null(out);
	fputs("r0 = 0\nif r2 >= 16 goto +1\nexit\nr7 = *(u8 *)(r1 + 0)\nr6 = *(u64 *)(r1 + 8)\n",
	      out);
	write(out, &random);
	assert_int_equal(fclose(out), 0);
	load_text(&large->object, text);
	free(text);
	if (verify(link_named(&large->object, NULL), &(struct verify_options){ 0 }, &large->facts,
		   &error))
		fail_msg("%s", error.message);
	for (int i = 0; i < PACKETS; i++) {
		large->bytes[i][0] = ways[i % ARRAY_SIZE(ways)];
		memcpy(&large->bytes[i][8], &(u64){ random_u64(&random) }, sizeof(u64));
	}
}

static struct instance *start_run(struct large_program *large, struct kelp_packet packets[PACKETS])
{
	const struct instance_options options = { .type = KELP_TYPE_RAW, .seed = 7 };
	struct instance *instance;

	assert_int_equal(instance_create(&large->object, &options, &instance, NULL), 0);
	for (int i = 0; i < PACKETS; i++)
		packets[i] = (struct kelp_packet){ .data = large->bytes[i], .len = PACKET_BYTES };
	run_start_batch(instance, packets, PACKETS);
	return instance;
}

/* The caller releases the code. */
static struct jit_code assert_agrees(struct large_program *large, u32 flags)
{
	struct kelp_packet packets[PACKETS];
	u32 expected[PACKETS], verdicts[PACKETS];
	struct instance *instance = start_run(large, packets);
	struct kelp_error error;
	struct jit_code code;

	interp_run(&large->facts, instance, packets, PACKETS, expected);
	instance_destroy(instance);
	instance = start_run(large, packets);
	if (jit_compile(&large->facts, instance, &(struct jit_options){ .flags = flags }, &code,
			&error) ||
	    jit_seal(&code, &error))
		fail_msg("%s", error.message);
	code.run_batch(packets, PACKETS, verdicts);
	instance_destroy(instance);
	assert_true(code.text_size > 2 * MB);
	assert_memory_equal(verdicts, expected, sizeof(expected));
	for (int i = 1; i < PACKETS; i++)
		assert_true(!packets[i].status && verdicts[i] != verdicts[i - 1]);
	return code;
}

static void release(struct large_program *large)
{
	facts_release(&large->facts);
	object_release(&large->object);
}

static int random_odd(struct random *random)
{
	return (int)(random_u64(random) >> 33 | 1);
}

/* Over 1 MB on either target, with wide constants and helper calls throughout. */
static void write_stretch(FILE *out, struct random *random)
{
	for (int i = 0; i < 25000; i++) {
		fprintf(out, "r1 = %#llx ll\nr6 += r1\n", (unsigned long long)random_u64(random));
		fprintf(out, "r6 *= %d\n", random_odd(random));
		fprintf(out, "r6 ^= %d\ncall get_prandom_u32\nr6 += r0\n", random_odd(random));
	}
}

/* Tests of a bit, of zero and of order each skip a stretch, and a loop goes back over both. */
static void write_branches(FILE *out, struct random *random)
{
	fputs("r9 = 2\nagain:\nif r7 & 1 goto +1\ngoto +1\ngotol middle\n"
	      "if r7 != 0 goto +1\ngotol middle\n",
	      out);
	write_stretch(out, random);
	fputs("middle:\nif r7 < 201 goto +1\ngotol end\n", out);
	write_stretch(out, random);
	fputs("end:\nr9 += -1\nif r9 == 0 goto +1\ngotol again\n"
	      "r0 = r6\nr0 >>= 32\nr0 ^= r6\nexit\n",
	      out);
}

static void write_arithmetic(FILE *out, struct random *random)
{
	for (int i = 0; i < 80000; i++) {
		fprintf(out, "w6 *= %d\n", random_odd(random));
		fprintf(out, "w6 ^= %d\n", random_odd(random));
	}
	fputs("w0 = w6\nexit\n", out);
}

static void branches_and_calls_reach(UNUSED void **state)
{
	struct large_program large = { 0 };
	struct jit_code near, far;

	prepare(&large, write_branches);
	near = assert_agrees(&large, 0);
	far = assert_agrees(&large, JIT_FAR_BRANCHES);
	assert_true(far.text_size > near.text_size);
	jit_release(&near);
	jit_release(&far);
	release(&large);
}

static void vector_constants_reach(UNUSED void **state)
{
	struct large_program large = { 0 };
	struct jit_code code;

	if (!has_vectors())
		skip_because("this build or processor has no lanes");
	prepare(&large, write_arithmetic);
	code = assert_agrees(&large, JIT_FORCE_LANES);
	assert_true(code.has_lanes);
	jit_release(&code);
	release(&large);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(branches_and_calls_reach),
		cmocka_unit_test(vector_constants_reach),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
