/* Classifiers take the clauses that fit. The odd ones follow as plain code, in their order. */
#include "expr/lookup/rules.h"

#include <linux/bpf.h>

#include "base/error.h"
#include "expr/hooks.h"
#include "expr/lookup/classifier.h"
#include "expr/lookup/clauses.h"

/* A rule with more clauses is most likely a list, and has a lookup of its own. */
enum { MAX_RULE_CLAUSES = 1024 };

/* Clauses that stand apart can be on different pages. The rules share this many alike. */
enum { SPREAD_CLAUSES = 1 << 17 };

/* With --deep, up to so many rules are compiled once more, for packets with no tunnel. */
enum { MAX_REPEATED_RULES = 10000 };

/* For one packet's matches, and touched only as far as they go. Its fuel would run out first. */
enum { RING_BYTES = 64 << 20 };

static void add_rule(struct compiler *c, clause_list *clauses, test_list *parts,
		     const struct rule_set *set, u32 number)
{
	const char *rule = set->rules[number - 1];
	const struct expr_text text = { arena_printf(&c->arena, "rule %u", number), rule,
					.size = strlen(rule) };
	const struct test *test = compiler_lower(c, arena_copy(&c->arena, &text, sizeof(text)));

	parts->count = 0;
	clauses_add(c, parts, test);
	if (parts->count > MIN(MAX_RULE_CLAUSES, SPREAD_CLAUSES / set->count))
		vec_push(&c->arena, clauses,
			 { test, number, .is_list = parts->count > MAX_RULE_CLAUSES });
	else
		vec_for_each(part, parts)
			vec_push(&c->arena, clauses, { *part, .rule = number });
}

/* R_VALUE = the number of the rule whose priority it has. */
static void emit_number(struct writer *w)
{
	put_imm(w, ALU_XOR, R_VALUE, UINT32_MAX);
	put_imm(w, ALU_ADD, R_VALUE, 1);
	put_imm(w, ALU_AND, R_VALUE, PRIORITY_BASE - 1);
}

void emit_match(struct compiler *c)
{
	const u32 stack = c->stack_bytes;
	const struct variable number = variable_new(c, sizeof(u32));
	struct writer *w = &c->w;

	emit_number(w);
	variable_store(c, number, R_VALUE);
	for (int i = 0; i <= R_WIRE - R_PACKET; i++)
		put_reg64(w, ALU_MOV, R_KEPT + i, R_PACKET + i);
	c->ring_bytes = RING_BYTES;
	put(w, CODE_WIDE, BPF_REG_1, WIDE_MAP, 0, 0);
	put(w, 0, 0, 0, 0, 0);
	put_reg64(w, ALU_MOV, BPF_REG_2, REG_FP);
	put_imm64(w, ALU_ADD, BPF_REG_2, number.offset);
	put_imm(w, ALU_MOV, BPF_REG_3, number.bytes);
	put_imm(w, ALU_MOV, BPF_REG_4, 0);
	put(w, CLASS_JMP | JMP_CALL, 0, CALL_HELPER, 0, BPF_FUNC_ringbuf_output);
	for (int i = 0; i <= R_WIRE - R_PACKET; i++)
		put_reg64(w, ALU_MOV, R_PACKET + i, R_KEPT + i);
	c->stack_bytes = stack;
}

static void emit_odd_rule(struct compiler *c, const struct test *test, u32 rule,
			  const struct outcome *outcome)
{
	struct writer *w = &c->w;
	const u32 matches = writer_label(w), next = writer_label(w);

	emit_test(c, test, true, matches, next);
	writer_place(w, matches);
	put_imm(w, ALU_MOV, R_VALUE, PRIORITY_BASE - rule);
	if (outcome->kind == OUTCOME_ALL)
		emit_match(c);
	else
		put_goto(w, outcome->found);
	writer_place(w, next);
}

/* The clauses of one rule are an or again, which may well be a lookup. */
static void emit_odd_rules(struct compiler *c, const clause_list *clauses,
			   const struct outcome *outcome)
{
	test_list parts = { 0 };

	vec_for_each(clause, clauses) {
		vec_push(&c->arena, &parts, clause->test);
		if (clause < &vec_last(clauses) && clause[1].rule == clause->rule)
			continue;
		emit_odd_rule(c, lookup_or(c, parts.at, parts.count), clause->rule, outcome);
		parts.count = 0;
	}
}

struct job {
	const struct rule_set *set;
	clause_list clauses;
};

static const struct test *lower_rules(struct compiler *c, void *context)
{
	static const struct expr_text whole = { .name = "rules", .bytes = "" };
	struct job *job = context;
	test_list parts = { 0 };

	job->clauses.count = 0;
	for (u32 i = 0; i < job->set->count; i++)
		add_rule(c, &job->clauses, &parts, job->set, i + 1);
	c->text = &whole;
	c->word_size = 0;
	if (!compiler_has_flag(c, KELP_EXPR_SOCKET))
		return NULL;
	parts.count = 0;
	vec_for_each(clause, &job->clauses)
		vec_push(&c->arena, &parts, clause->test);
	return test_join(c, TEST_OR, parts.at, parts.count);
}

static void emit_rules(struct compiler *c, void *context)
{
	struct job *job = context;
	struct writer *w = &c->w;
	const struct outcome outcome = { .kind = job->set->tells_all ? OUTCOME_ALL : OUTCOME_FIRST,
					 .found = writer_label(w),
					 .best = variable_new(c, sizeof(u32)) };
	const classifier_list classifiers = classifiers_build(c, &job->clauses);

	variable_set(c, outcome.best, 0);
	vec_for_each(classifier, &classifiers)
		classifier_emit(c, *classifier, &outcome);
	emit_odd_rules(c, &job->clauses, &outcome);
	put_imm(w, ALU_MOV, R_VALUE, 0);
	writer_place(w, outcome.found);
	emit_raise(c, outcome.best);
	variable_load(c, R_VALUE, outcome.best);
	emit_number(w);
	put_exit(w);
}

static void build(struct compiler *c, void *set)
{
	struct job job = { .set = set };
	const struct build_steps steps = { lower_rules, emit_rules,
					   .may_repeat = job.set->count <= MAX_REPEATED_RULES };

	compiler_build(c, &steps, &job);
}

int rules_compile(const struct rule_set *set, const struct expr_request *request,
		  struct expr_code *code, struct kelp_error *error)
{
	if (set->count > KELP_MAX_RULES)
		return error_limit(error, "there may be up to %d rules", KELP_MAX_RULES);
	for (size_t i = 0; i < set->count; i++)
		if (!set->rules || !set->rules[i])
			return error_input(error, "rule %zu is NULL", i + 1);
	return compiler_run(request, build, (void *)set, code, error);
}
