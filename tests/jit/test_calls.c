/* Trees of calls with thousands of chains: they cost little to open, and give the right results. */
#include <errno.h>
#include <linux/bpf.h>

#include "jit/jit.h"
#include "tests/support/handles.h"
#include "tests/support/test.h"
#include "tests/support/verdict.h"

enum { LEVELS = 13, LEAVES = 1 << LEVELS, MOST_FACT_BYTES = 2 << 20, MOST_CODE_BYTES = 64 << 10 };

#define DECLARATIONS                                             \
	".map table, array, key=4, value=8, entries=1\n"         \
	".map programs, prog_array, key=4, value=4, entries=1\n" \
	".class node, 16\n.ref node, 0, node\n"
#define MAIN(section) ".section " section "\n.globl main\nmain:\n"

/* In @level, @ is the next level. Each level but the last calls that twice. */
struct tree {
	const char *top, *level, *leaf;
	u32 verdict;
};

/* Passes r1 to both calls, and adds up their results. */
#define SUM "r6 = r1\ncall @\nr7 = r0\nr1 = r6\ncall @\nr0 += r7\nexit\n"
#define ALLOCATE(reg) "r1 = node ll\ncall kelp_new_object\n" reg " = r0\n"
#define FAIL_IF_NULL(reg) "if " reg " != 0 goto +2\nr0 = 0\nexit\n"

static char *write_tree(const struct tree *tree, u32 levels)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	assert_non_null(out);
	fprintf(out, DECLARATIONS "%s.text\n", tree->top);
	for (u32 level = 0; level < levels; level++) {
		fprintf(out, "f%u:\n", level);
		for (const char *at = tree->level; *at; at++)
			if (*at == '@')
				fprintf(out, "f%u", level + 1);
			else
				fputc(*at, out);
	}
	fprintf(out, "f%u:\n%s", levels, tree->leaf);
	assert_int_equal(fclose(out), 0);
	return text;
}

static struct kelp_packet run_text(const char *text, struct kelp_options options, u32 *verdict)
{
	static u8 bytes[2 * LEAVES];
	struct kelp_packet packet = { .data = memset(bytes, 3, sizeof(bytes)),
				      .len = sizeof(bytes) };
	struct kelp *kelp;

	options.flags |= KELP_IN_PROCESS;
	options.program = "main";
	kelp = must_open(assembly_source(text), &options);
	assert_int_equal(kelp_run(kelp, &packet, 1, verdict), 0);
	kelp_close(kelp);
	return packet;
}

static void assert_small(const char *text)
{
	struct jit_code code;
	struct verified v;
	struct instance *instance;

	verify_text(&v, KELP_TYPE_AUTO, text, NULL);
	assert_int_equal(v.result, 0);
	assert_true(v.facts.shared.count && v.facts.memory < MOST_FACT_BYTES);
	assert_int_equal(
		instance_create(&v.object,
				&(struct instance_options){ .type = v.facts.program->type },
				&instance, NULL),
		0);
	assert_int_equal(jit_compile(&v.facts, instance, &(struct jit_options){ 0 }, &code, NULL),
			 0);
	assert_in_range(code.text_size, 1, MOST_CODE_BYTES);
	jit_release(&code);
	instance_destroy(instance);
	verified_release(&v);
}

static void assert_verdict(const char *text, u32 expected)
{
	for (u32 interprets = 0; interprets < 2; interprets++) {
		const struct kelp_options options = { .flags = interprets ? KELP_INTERPRET : 0 };
		u32 verdict;

		assert_int_equal(run_text(text, options, &verdict).status, KELP_STATUS_OK);
		assert_int_equal(verdict, expected);
	}
}

static void check_tree(void **state)
{
	const struct tree *tree = *state;
	char *text = write_tree(tree, LEVELS);

	assert_small(text);
	assert_verdict(text, tree->verdict);
	free(text);
}

#define PLAIN_TOP(section) MAIN(section) "call f0\nexit\n"

static const struct tree lookups = {
	PLAIN_TOP("xdp"),
	"call @\ncall @\nexit\n",
	"r1 = table ll\nr2 = r10\nr2 += -4\ncall map_lookup_elem\n"
	"r1 = *(u64 *)(r0 + 0)\nr1 += 1\n*(u64 *)(r0 + 0) = r1\nr0 = r1\nexit\n",
	LEAVES,
};

/* Each chain passes another constant. */
static const struct tree constants = {
	MAIN("xdp") "r1 = 0\ncall f0\nexit\n",
	"r1 *= 2\nr6 = r1\ncall @\nr7 = r0\nr1 = r6\nr1 += 1\ncall @\nr0 += r7\nexit\n",
	"r0 = r1\nexit\n",
	LEAVES / 2 * (LEAVES - 1),
};

/* The leaf counts in a slot of any of the frames above it. */
static const struct tree callers_stacks = {
	MAIN("xdp") "r1 = r10\nr1 += -8\ncall f0\nr0 = *(u64 *)(r10 - 8)\nexit\n",
	"r6 = r1\ncall @\nr1 = r10\nr1 += -16\ncall @\n"
	"r1 = *(u64 *)(r10 - 16)\nlock *(u64 *)(r6 + 0) += r1\nexit\n",
	"r2 = 1\nlock *(u64 *)(r1 + 0) += r2\nexit\n",
	LEAVES,
};

static const struct tree resizes = {
	MAIN("xdp") "r6 = r1\ncall f0\nr0 = *(u32 *)(r6 + 4)\nr1 = *(u32 *)(r6 + 0)\n"
		    "r0 -= r1\nexit\n",
	SUM,
	"r2 = 1\ncall xdp_adjust_head\nexit\n",
	LEAVES,
};

/* A miss returns 0 from the leaf alone. */
static const struct tree legacy_loads = {
	PLAIN_TOP("socket"),
	SUM,
	"r6 = r1\nr0 = *(u8 *)skb[1]\nr7 = r0\nr1 = r6\ncall miss\nr0 += r7\nexit\n"
	"miss:\nr6 = r1\nr0 = *(u8 *)skb[100000]\nr0 = 9\nexit\n",
	3 * LEAVES,
};

static const struct tree loops = {
	MAIN("xdp") "r6 = 0\nr7 = 0\nagain: call f0\nr7 += r0\nr6 += 1\n"
		    "if r6 < 3 goto again\nr0 = r7\nexit\n",
	"call @\nr7 = r0\ncall @\nr0 += r7\nexit\n",
	"r1 = 0\nr0 = 1\nr0 += r1\nexit\n",
	3 * LEAVES,
};

static const struct tree callbacks = {
	PLAIN_TOP("xdp"),
	SUM,
	"r1 = 5\nr2 = round ll\nr3 = r10\nr3 += -8\nr4 = 0\ncall loop\n"
	"r0 = *(u64 *)(r10 - 8)\nexit\n"
	"round:\nlock *(u64 *)(r2 + 0) += r1\nr0 = 0\nexit\n",
	10 * LEAVES,
};

/* Each level keeps an object in a register and one in a slot, and counts in them. */
static const struct tree roots = {
	PLAIN_TOP("xdp"),
	ALLOCATE("r6") FAIL_IF_NULL(
		"r6") "call @\n*(u64 *)(r6 + 8) = r0\n"
		      "*(u64 *)(r10 - 8) = r6\ncall @\nr1 = *(u64 *)(r10 - 8)\nr1 = *(u64 *)(r1 + 8)\n"
		      "r0 += r1\nexit\n",
	"r1 = 2000\ncall kelp_new_bytes\nr0 = 1\nexit\n",
	LEAVES,
};

/* A tail call returns from the leaf. Only the first 33 are made. */
static void tail_calls_return_to_the_caller(UNUSED void **state)
{
	const struct tree tree = {
		PLAIN_TOP(
			"xdp") ".globl other\nother:\nr0 = 1000\nexit\n.slot programs, 0, other\n",
		SUM, "r2 = programs ll\nr3 = 0\ncall tail_call\nr0 = 1\nexit\n", 0
	};
	char *text = write_tree(&tree, LEVELS);

	assert_verdict(text, LEAVES + MAX_TAIL_CALLS * 999);
	free(text);
}

/* The kernel is no oracle here: some versions leave the upper half zero. */
static void the_error_for_too_many_rounds_is_negative(UNUSED void **state)
{
	assert_verdict(MAIN("xdp") "r1 = 0x1000000\nr2 = round ll\nr3 = 0\nr4 = 0\ncall loop\n"
				   "r0 = -r0\nr1 = r0\nr1 >>= 32\nr0 += r1\nexit\n"
				   ".text\nround:\nr0 = 0\nexit\n",
		       E2BIG);
}

static void fuel_runs_out_at_any_depth(UNUSED void **state)
{
	const struct tree tree = { PLAIN_TOP("xdp"), SUM,
				   "r0 = 0\nagain: r0 += 1\nif r0 < 10 goto again\nexit\n", 0 };
	char *text = write_tree(&tree, LEVELS);

	for (u32 i = 0; i < 4; i++) {
		const bool lacks = i & 1;
		const struct kelp_options options = { .flags = i & 2 ? KELP_INTERPRET : 0,
						      .fuel = 20 * LEAVES - lacks };
		u32 verdict;

		assert_int_equal(run_text(text, options, &verdict).status,
				 lacks ? KELP_STATUS_OUT_OF_FUEL : KELP_STATUS_OK);
		assert_int_equal(verdict, lacks ? XDP_DROP : 10 * LEAVES);
	}
	free(text);
}

/* Each of a hundred calls would otherwise save the references of all the frames above it. */
static void callers_roots_are_held_once(UNUSED void **state)
{
	char level[4096], leaf[1024], *end = stpcpy(level, ALLOCATE("r6")), *text;
	const struct tree tree = { PLAIN_TOP("xdp"), level, leaf, 0 };

	for (int offset = 8; offset <= 64; offset += 8)
		end += sprintf(end, "*(u64 *)(r10 - %d) = r6\n", offset);
	end = stpcpy(end, "call @\n");
	for (int offset = 8; offset <= 64; offset += 8)
		end += sprintf(end,
			       "r6 = *(u64 *)(r10 - %d)\nif r6 == 0 goto +1\n"
			       "lock *(u64 *)(r6 + 8) += r0\n",
			       offset);
	stpcpy(end, FAIL_IF_NULL("r6") "r0 = *(u64 *)(r6 + 8)\nr0 >>= 3\nr0 += 1\nexit\n");
	end = leaf;
	for (int i = 0; i < 100; i++)
		end = stpcpy(end, "call g\n");
	stpcpy(end, "r0 = 0\nexit\ng:\n" ALLOCATE("r0") ALLOCATE("r0") ALLOCATE("r0")
			    ALLOCATE("r0") "exit\n");
	text = write_tree(&tree, LEVELS);
	assert_small(text);
	assert_verdict(text, LEVELS);
	free(text);
}

static void sleeping_chains_have_a_limit(UNUSED void **state)
{
	char leaf[4096];
	const struct tree tree = { PLAIN_TOP("kelp/flow"), "call @\ncall @\nexit\n", leaf, 0 };
	char *end = stpcpy(leaf, "r1 = 2\ncall kelp_next\n"), *text;
	struct verified v;

	for (int i = 0; i < 200; i++)
		end = stpcpy(end, "r0 = 0\n");
	stpcpy(end, "exit\n");
	text = write_tree(&tree, 8);
	verify_text(&v, KELP_TYPE_AUTO, text, NULL);
	assert_int_equal(v.result, 0);
	assert_int_equal(v.facts.sleeps.count, 256);
	verified_release(&v);
	free(text);
	text = write_tree(&tree, 12);
	verify_text(&v, KELP_TYPE_AUTO, text, NULL);
	assert_contains(v.error.message, "need copies of more than");
	verified_release(&v);
	free(text);
}

/* Two chains of one signature, which one frame of facts cannot serve. */
static void chains_that_disagree_are_kept_apart(UNUSED void **state)
{
#define BOTH(first, second, callee)                                                        \
	DECLARATIONS MAIN("xdp") "r6 = r1\n" first "\nr1 = r10\nr1 += -8\ncall f\n" second \
				 "\nr1 = r10\nr1 += -8\ncall f\nr0 = 0\nexit\n.text\nf:\n" callee
#define PASS(reg) "*(u64 *)(r10 - 8) = " reg
	static const char *const texts[] = {
		BOTH(PASS("r6"), "r2 = r10\nr2 += -32\n" PASS("r2"),
		     "r1 = *(u64 *)(r1 + 0)\nr0 = *(u32 *)(r1 + 12)\nexit\n"),
		BOTH(PASS("r10"), PASS("5"),
		     "r1 = *(u64 *)(r1 + 0)\nr2 = r1\nif r1 < r2 goto +0\nexit\n"),
		BOTH(PASS("5"), PASS("7"), "r1 = *(u64 *)(r1 + 0)\ncallx r1\nexit\n"),
		/* The reference is spoiled, but nothing uses it. */
		BOTH(PASS("5"), ALLOCATE("r2") PASS("r2"),
		     "r6 = *(u64 *)(r1 + 0)\nr7 = r1\n" ALLOCATE(
			     "r0") "*(u64 *)(r7 + 0) = r6\nexit\n"),
		DECLARATIONS MAIN(
			"xdp") "r1 = r10\nr1 += -8\ncall f\nr1 = *(u64 *)(r10 - 8)\n"
			       "if r1 == 0 goto +1\n*(u64 *)(r1 + 8) = 1\nr0 = 0\nexit\n.text\nf:\n"
			       "r7 = r1\n*(u64 *)(r7 + 0) = 5\n" ALLOCATE(
				       "r0") "*(u64 *)(r7 + 0) = r0\n" ALLOCATE("r0") "exit\n",
	};
	static const bool is_shared[] = { false, false, false, true, false };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		struct verified v;

		verify_text(&v, KELP_TYPE_AUTO, texts[i],
			    &(struct verify_options){ .must_share = true });
		if (v.result)
			fail_msg("%s", v.error.message);
		assert_int_equal(v.facts.shared.count, is_shared[i]);
		verified_release(&v);
	}
}

#define TREE_TEST(tree) { #tree, check_tree, NULL, NULL, (void *)&(tree) }

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(lookups),
		TREE_TEST(constants),
		TREE_TEST(callers_stacks),
		TREE_TEST(resizes),
		TREE_TEST(legacy_loads),
		TREE_TEST(loops),
		TREE_TEST(callbacks),
		TREE_TEST(roots),
		cmocka_unit_test(tail_calls_return_to_the_caller),
		cmocka_unit_test(the_error_for_too_many_rounds_is_negative),
		cmocka_unit_test(fuel_runs_out_at_any_depth),
		cmocka_unit_test(callers_roots_are_held_once),
		cmocka_unit_test(sleeping_chains_have_a_limit),
		cmocka_unit_test(chains_that_disagree_are_kept_apart),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
