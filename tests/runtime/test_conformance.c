/* The instruction-set vectors in ../shared/conformance, on every engine and through the command. */
#include "shapes/literal.h"
#include "tests/support/command.h"
#include "tests/support/test.h"

#include "kelp.h"

enum { MAX_BYTES = 8192 };

static const u32 engines[] = { KELP_IN_PROCESS | KELP_INTERPRET, KELP_IN_PROCESS, KELP_INTERPRET };

struct vector {
	const char *name, *mem, *r0;
	u8 code[MAX_BYTES];
	struct kelp_source source;
};

static size_t decode(const char *hex, u8 bytes[MAX_BYTES])
{
	const s64 size = literal_hex(hex, bytes, MAX_BYTES);

	assert_in_range(size, 0, MAX_BYTES);
	return size;
}

/* Returns how many vectors there were. */
static size_t for_each_vector(const char *path, void (*check)(const struct vector *))
{
	char *table, *rest, *line;
	struct vector vector;
	size_t count = 0;

	require_path(path);
	rest = table = read_whole_file(path, NULL);
	strsep(&rest, "\n");
	for (; (line = strsep(&rest, "\n")) && *line; count++) {
		vector.name = strsep(&line, "\t");
		vector.source = (struct kelp_source){ .name = "vector.bin", .bytes = vector.code };
		vector.source.size = decode(strsep(&line, "\t"), vector.code);
		vector.mem = strsep(&line, "\t");
		vector.r0 = line;
		check(&vector);
	}
	free(table);
	return count;
}

/* With no options, the command compiles in the sandbox: the one case that engines[] lacks. */
static struct outcome run_command(const struct vector *vector, const char *mem)
{
	return run_kelp("run", scratch_file("vector.bin", vector->code, vector->source.size),
			"--mem", mem);
}

static void check_accepted(const struct vector *vector)
{
	const char *mem = strcmp(vector->mem, "-") ? vector->mem : "";
	const u64 expected = strtoull(vector->r0, NULL, 16);
	const struct outcome outcome = run_command(vector, mem);
	struct kelp_error error;
	u8 bytes[MAX_BYTES];
	char printed[32];

	for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
		struct kelp_packet packet = { .data = bytes, .len = decode(mem, bytes) };
		const struct kelp_options options = { .flags = engines[i] | KELP_EXACT_LEN,
						      .exact_len = packet.len };
		struct kelp *kelp = kelp_open(&vector->source, &options, &error);
		u64 r0;

		if (!kelp)
			fail_msg("%s: %s", vector->name, error.message);
		assert_int_equal(kelp_run_one(kelp, &packet, &r0, NULL), 0);
		if (r0 != expected || packet.status)
			fail_msg("%s gives %#llx with flags %u", vector->name,
				 (unsigned long long)r0, engines[i]);
		kelp_close(kelp);
	}
	snprintf(printed, sizeof(printed), "0x%llx\n", (unsigned long long)expected);
	if (outcome.status || strcmp(outcome.out, printed))
		fail_msg("%s: the command prints %s%s", vector->name, outcome.out, outcome.err);
}

static void check_refused(const struct vector *vector)
{
	struct kelp_error error;

	for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
		const struct kelp_options options = { .flags = engines[i] };

		if (kelp_open(&vector->source, &options, &error) ||
		    error.kind != KELP_ERROR_REFUSED)
			fail_msg("%s is not refused with flags %u", vector->name, engines[i]);
	}
	assert_int_equal(run_command(vector, "").status, 1);
}

static void accepted_vectors_give_their_r0(UNUSED void **state)
{
	assert_int_equal(for_each_vector(SHARED_PATH("conformance/accept.tsv"), check_accepted),
			 313);
}

static void unused_fields_are_refused(UNUSED void **state)
{
	assert_int_equal(for_each_vector(SHARED_PATH("conformance/refuse.tsv"), check_refused), 45);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(accepted_vectors_give_their_r0),
		cmocka_unit_test(unused_fields_are_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
