/* Loops over known rules give the interpreter's results, and run few of their rounds. */
#include <arpa/inet.h>

#include "jit/jit.h"
#include "runtime/interp.h"
#include "runtime/rules/classifier.h"
#include "tests/progs/rule_loops.h"
#include "tests/support/handles.h"
#include "tests/support/random.h"
#include "tests/support/test.h"
#include "verifier/verifier.h"

enum { PACKETS = 96, PACKET_BYTES = sizeof(struct ruled_header) + 4 };

struct outcome {
	u8 bytes[PACKETS][PACKET_BYTES];
	struct kelp_packet packets[PACKETS];
	u32 verdicts[PACKETS];
	u64 hits[RULE_SLOTS];
};

struct fixture {
	struct object object;
	struct facts facts;
	struct instance *instance;
	struct jit_code code;
	struct map *rules, *hits;
	struct rule known[RULE_SLOTS];
	u32 rule_count;
	bool relies_on_rules;
	struct outcome given, expected, got;
};

static u32 prefix_mask(u32 length)
{
	return htonl((u32)-BIT(32 - length));
}

static struct rule any_rule(struct random *random)
{
	struct rule rule;

	random_fill(random, &rule, sizeof(rule));
	rule.is_set = true;
	rule.type %= RULE_TYPES;
	rule.length = random_percent(random, 50) ? 32 : rule.length % 33;
	rule.source_mask = prefix_mask(12 + random_below(random, 21));
	if (random_percent(random, 10) && rule.length == 32)
		rule.source_mask = 0;
	rule.source &= rule.source_mask;
	rule.first_port %= 60000;
	rule.last_port = rule.first_port + (random_percent(random, 50) ? 0 : rule.last_port % 999);
	return rule;
}

/* It has the rule's values, or lies on the edge of a range, but may then get one bit changed. */
static void aim(struct random *random, const struct rule *rule, u8 *bytes)
{
	const u16 port = htons(random_percent(random, 50) ? rule->first_port : rule->last_port);
	struct ruled_header header;

	memcpy(&header, bytes, sizeof(header));
	header.type = rule->type ?: 1;
	header.flags = (u8)((header.flags & ~8) | rule->flag << 3);
	header.hops = rule->least_hops;
	header.source = (header.source & ~rule->source_mask) | rule->source;
	memcpy(header.destination, rule->destination, sizeof(header.destination));
	memcpy(bytes, &header, sizeof(header));
	memcpy(bytes + sizeof(header) + sizeof(port), &port, sizeof(port));
	if (random_percent(random, 20))
		bytes[random_below(random, PACKET_BYTES)] ^= BIT(random_below(random, 8));
}

static void make_rules_and_packets(struct fixture *f)
{
	struct random random = { f->rule_count };

	for (u32 i = 0; i < f->rule_count; i++) {
		f->known[i] = any_rule(&random);
		f->known[i].priority = i + 1;
	}
	memcpy(f->rules->values, f->known, sizeof(f->known));
	random_fill(&random, f->given.bytes, sizeof(f->given.bytes));
	for (u32 i = 0; i < PACKETS; i++) {
		f->given.packets[i].len = PACKET_BYTES - (i % 8 ? 0 : i / 8 % 5);
		if (i % 4 && f->rule_count)
			aim(&random, &f->known[random_below(&random, f->rule_count)],
			    f->given.bytes[i]);
	}
}

static void load(struct fixture *f, const char *name)
{
	const struct instance_options options = { .type = KELP_TYPE_XDP };
	const struct program *program;
	struct kelp_error error;
	size_t size;
	void *bytes = read_whole_file(BUILD_DIR "/tests/progs/rule_loops.bpf.o", &size);

	if (object_load(&f->object, FORMAT_ELF, name, bytes, size, &error) ||
	    object_link(&f->object, (u32)object_find_entry(&f->object, name, &error), KELP_TYPE_XDP,
			&program, &error) ||
	    verify(program, &(struct verify_options){ 0 }, &f->facts, &error) ||
	    instance_create(&f->object, &options, &f->instance, &error))
		fail_msg("%s: %s", name, error.message);
	free(bytes);
	f->rules = instance_find_map(f->instance,
				     strcmp(name, "by_pointer") ? "rules" : ".data.table");
	f->hits = instance_find_map(f->instance, "hits");
}

static void compile(struct fixture *f, u32 flags)
{
	struct known_map maps[8] = { 0 };
	bool relies_on[ARRAY_SIZE(maps)] = { 0 };
	const struct jit_options options = { flags, .feedback.maps = maps, .relies_on = relies_on };
	struct kelp_error error;

	maps[f->rules->index].values = (const u8 *)f->known;
	jit_release(&f->code);
	if (jit_compile(&f->facts, f->instance, &options, &f->code, &error) ||
	    jit_seal(&f->code, &error))
		fail_msg("%s", error.message);
	f->relies_on_rules = relies_on[f->rules->index];
}

static struct fixture *open_fixture(const char *name, u32 rule_count)
{
	struct fixture *f = calloc(1, sizeof(*f));

	assert_non_null(f);
	f->rule_count = rule_count;
	load(f, name);
	make_rules_and_packets(f);
	return f;
}

static void close_fixture(struct fixture *f)
{
	jit_release(&f->code);
	instance_destroy(f->instance);
	facts_release(&f->facts);
	object_release(&f->object);
	free(f);
}

/* In the interpreter, for NULL. */
static void run(struct fixture *f, batch_fn *code, struct outcome *outcome)
{
	*outcome = f->given;
	for (u32 i = 0; i < PACKETS; i++)
		outcome->packets[i].data = outcome->bytes[i];
	memset(f->hits->values, 0, sizeof(outcome->hits));
	if (code)
		code(outcome->packets, PACKETS, outcome->verdicts);
	else
		interp_run(&f->facts, f->instance, outcome->packets, PACKETS, outcome->verdicts);
	memcpy(outcome->hits, f->hits->values, sizeof(outcome->hits));
	for (u32 i = 0; i < PACKETS; i++)
		outcome->packets[i].data = NULL;
}

static void assert_agrees(struct fixture *f, u32 flags)
{
	compile(f, flags);
	run(f, NULL, &f->expected);
	run(f, f->code.run_scalar, &f->got);
	assert_memory_equal(&f->got, &f->expected, sizeof(f->got));
	run(f, f->code.run_batch, &f->got);
	assert_memory_equal(&f->got, &f->expected, sizeof(f->got));
}

/*
 * Behind the code's back, every rule is made to match all packets. The verdict then names the first
 * round that is run. Returns for how many packets that is right, as it is for none if the last is
 * unset.
 */
static u32 direct_hits(struct fixture *f)
{
	u32 count = 0;

	for (u32 i = 0; i < f->rule_count; i++)
		memcpy(f->rules->values + i * sizeof(struct rule),
		       &(struct rule){ .is_set = true, .last_port = UINT16_MAX, .priority = i + 1 },
		       sizeof(struct rule));
	run(f, f->code.run_scalar, &f->got);
	for (u32 i = 0; i < PACKETS; i++)
		count += f->got.verdicts[i] == f->expected.verdicts[i];
	return count;
}

static void loops_go_straight_to_the_rule(void **state UNUSED)
{
	static const char *const names[] = { "upwards",	    "up_to_a_variable",
					     "by_pointer",  "by_iterator",
					     "by_callback", "beside_another_key",
					     "rewriting" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct fixture *f = open_fixture(names[i], i % 2 ? 1100 : 600);

		assert_agrees(f, 0);
		assert_true(f->relies_on_rules);
		assert_in_range(direct_hits(f), PACKETS * 9 / 10, PACKETS);
		close_fixture(f);
	}
}

static void other_loops_skip_too(void **state UNUSED)
{
	static const char *const names[] = { "unrolled", "downwards", "best_of_all" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct fixture *f = open_fixture(names[i], RULE_SLOTS);

		assert_agrees(f, 0);
		assert_true(f->relies_on_rules);
		close_fixture(f);
	}
}

static void a_list_may_have_any_length(void **state UNUSED)
{
	static const u32 counts[] = { 0, 1, 9, LINE_ENTRIES, LINE_ENTRIES + 1, 2 * LINE_ENTRIES };

	for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
		struct fixture *f = open_fixture(i % 2 ? "upwards" : "by_callback", counts[i]);

		assert_agrees(f, JIT_FORCE_LANES);
		close_fixture(f);
	}
}

static void skipped_rounds_use_up_fuel(void **state UNUSED)
{
	struct fixture *f = open_fixture("by_callback", 300);
	u32 stopped = 0;

	f->instance->fuel_budget = 15000;
	assert_agrees(f, 0);
	assert_true(f->relies_on_rules);
	for (u32 i = 0; i < PACKETS; i++)
		stopped += f->got.packets[i].status == KELP_STATUS_OUT_OF_FUEL;
	assert_in_range(stopped, PACKETS / 4, PACKETS * 7 / 8);
	close_fixture(f);
}

static void a_loop_without_idle_rounds_relies_on_nothing(void **state UNUSED)
{
	struct fixture *f = open_fixture("totalling", RULE_SLOTS);

	assert_agrees(f, JIT_NO_LANES);
	assert_false(f->relies_on_rules);
	assert_int_equal(tables_bytes(&f->code.tables), 0);
	close_fixture(f);
}

/* Searches the 16-bit numbers from 0 to @count - 1 for the one at r7, which @start points at. */
static struct kelp *open_search(const char *start, u32 count)
{
	static char *text; /* gcc 12 takes a local one for the stream's buffer itself */
	size_t size;
	FILE *out = open_memstream(&text, &size);
	struct kelp *kelp;

	fputs(".rodata\n numbers:\n", out);
	for (u32 i = 0; i < count; i++)
		fprintf(out, ".short %u\n", i);
	fprintf(out,
		".section xdp\n %s\n r0 = 0\n r1 = r7\n r1 += 2\n if r1 > r8 goto out\n"
		"again: r1 = numbers ll\n r1 += r0\n r1 += r0\n r1 = *(u16 *)(r1 + 0)\n"
		"r2 = *(u16 *)(r7 + 0)\n if r1 == r2 goto out\n r0 += 1\n if r0 < %u goto again\n"
		"out: exit\n",
		start, count);
	fclose(out);
	kelp = must_open(assembly_source(text),
			 &(struct kelp_options){ .flags = KELP_IN_PROCESS | KELP_NO_FEEDBACK });
	free(text);
	return kelp;
}

static void assert_search(struct kelp *kelp, u16 number, u32 expected)
{
	u16 bytes[64] = { [32] = number };
	struct kelp_packet packet = { .data = (u8 *)&bytes[32], .len = 64, .headroom = 64 };
	u32 verdict;

	assert_int_equal(kelp_run(kelp, &packet, 1, &verdict), 0);
	assert_int_equal(verdict, expected);
}

static void rules_past_the_largest_table_are_run_in_turn(void **state UNUSED)
{
	static const u16 numbers[] = { 0, 2047, 2048, 16383, 16384, 16385, 16999, 17000, 65535 };
	struct kelp *kelp = open_search("r7 = *(u32 *)(r1 + 0)\n r8 = *(u32 *)(r1 + 4)", 17000);

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		assert_search(kelp, numbers[i], MIN(numbers[i], 17000));
	kelp_close(kelp);
}

static void metadata_is_not_taken_for_a_missing_header(void **state UNUSED)
{
	struct kelp *kelp = open_search("r6 = r1\n r2 = -4\n call xdp_adjust_meta\n r0 = 0\n"
					"r7 = *(u32 *)(r6 + 8)\n r8 = *(u32 *)(r6 + 0)\n"
					"r1 = r7\n r1 += 2\n if r1 > r8 goto out\n"
					"*(u16 *)(r7 + 0) = 77",
					100);

	assert_search(kelp, 5, 77);
	kelp_close(kelp);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(loops_go_straight_to_the_rule),
		cmocka_unit_test(other_loops_skip_too),
		cmocka_unit_test(a_list_may_have_any_length),
		cmocka_unit_test(skipped_rounds_use_up_fuel),
		cmocka_unit_test(a_loop_without_idle_rounds_relies_on_nothing),
		cmocka_unit_test(rules_past_the_largest_table_are_run_in_turn),
		cmocka_unit_test(metadata_is_not_taken_for_a_missing_header),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
