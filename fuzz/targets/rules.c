/*
 * Lookups against their rules run one at a time, as plain code in the interpreter: a rule set, all
 * its matches, the or of its rules, the negation of that, and a list in a file.
 */
#include <pcap/dlt.h>
#include <unistd.h>

#include "fuzz/memory_file.h"
#include "fuzz/oracles/socket_filter.h"
#include "fuzz/targets/rule_maker.h"
#include "fuzz/targets/targets.h"
#include "fuzz/text.h"
#include "kelp.h"

enum { MAX_RULES = 700, PACKETS = 256 };

struct trial {
	struct rule_maker maker;
	u32 flags; /* for every handle */
	u32 count;
	struct connection connections[MAX_RULES];
	char *rules[MAX_RULES];
	u8 frames[PACKETS][RULE_FRAME_BYTES];
	struct kelp_packet packets[PACKETS];
	u32 matches[MAX_RULES][PACKETS];
	bool all_are_false[PACKETS];
	u32 engine; /* flags, for the lookups */
};

static void run_and_close(struct trial *t, struct kelp *kelp, const struct kelp_error *error,
			  u32 verdicts[PACKETS])
{
	require(kelp, "rules: %s", error->message);
	require(!kelp_run(kelp, t->packets, PACKETS, verdicts), "rules: they do not run");
	kelp_close(kelp);
}

static void check_socket_filter(const struct trial *t, const char *const *rules, u32 count)
{
	const struct kelp_options options = socket_trial_options(DLT_EN10MB, t->flags);
	struct socket_trial socket;
	struct kelp_buffer code;

	require(!kelp_compile_rules(rules, count, DLT_EN10MB, &options, &code, NULL),
		"rules: they are refused for an interface");
	socket = socket_trial_open(rules[0], DLT_EN10MB, code.data, code.size);
	for (u32 i = 0; i < PACKETS; i++)
		socket_trial_run(&socket, t->packets[i].data, t->packets[i].len);
	socket_trial_close(&socket);
	free(code.data);
}

/* @text is one rule or, with @is_whole, stands for all of them. */
static void run_expression(struct trial *t, const char *text, bool is_negated, bool is_whole,
			   u32 verdicts[PACKETS])
{
	const struct kelp_options options = { .flags = t->flags |
						       (is_whole ? t->engine : KELP_INTERPRET) };
	struct kelp_error error;
	struct text whole;

	fprintf(text_open(&whole), "%s(%s)", is_negated ? "not " : "", text);
	fflush(whole.stream);
	run_and_close(t, kelp_open_expr(whole.bytes, DLT_EN10MB, &options, &error), &error,
		      verdicts);
	if (is_whole)
		check_socket_filter(t, (const char *[]){ whole.bytes }, 1);
	text_free(&whole);
}

static void run_one_at_a_time(struct trial *t)
{
	u32 are_false[PACKETS];

	memset(t->all_are_false, true, sizeof(t->all_are_false));
	for (u32 rule = 0; rule < t->count; rule++) {
		run_expression(t, t->rules[rule], false, false, t->matches[rule]);
		run_expression(t, t->rules[rule], true, false, are_false);
		for (u32 i = 0; i < PACKETS; i++)
			t->all_are_false[i] &= are_false[i] != 0;
	}
}

/* The number of the first rule after number @after that packet @i matches, or 0. */
static u32 next_match(const struct trial *t, u32 i, u32 after)
{
	while (after < t->count && !t->matches[after][i])
		after++;
	return after < t->count ? after + 1 : 0;
}

static void require_equal(const struct trial *t, const char *what, u32 i, u32 got, u32 expected)
{
	const struct kelp_packet *packet = &t->packets[i];

	if (got == expected)
		return;
	for (u32 at = 0; at < packet->len; at++)
		fprintf(stderr, "%02x", packet->data[at]);
	finding("\nrules: %s of %u, with flags %#x, gives %u and not %u for that packet. Rule %u is %s",
		what, t->count, t->flags | t->engine, got, expected, MAX(MAX(got, expected), 1),
		t->rules[MIN(MAX(MAX(got, expected), 1), t->count) - 1]);
}

static void check_first_match(struct trial *t)
{
	const struct kelp_options options = { .flags = t->flags | t->engine };
	struct kelp_error error;
	u32 verdicts[PACKETS];

	run_and_close(t,
		      kelp_open_rules((const char *const *)t->rules, t->count, DLT_EN10MB, &options,
				      &error),
		      &error, verdicts);
	for (u32 i = 0; i < PACKETS; i++)
		require_equal(t, "the first match", i, verdicts[i], next_match(t, i, 0));
}

static void check_all_matches(struct trial *t)
{
	const struct kelp_options options = { .flags = t->flags | t->engine };
	struct kelp_matches matches[PACKETS];
	struct kelp_error error;
	struct kelp_matcher *matcher = kelp_matcher_open((const char *const *)t->rules, t->count,
							 DLT_EN10MB, &options, &error);

	require(matcher && !kelp_matcher_run(matcher, t->packets, PACKETS, matches, &error),
		"rules: %s", error.message);
	for (u32 i = 0; i < PACKETS; i++) {
		for (u32 taken = 0, rule = 0; taken <= matches[i].count; taken++) {
			rule = next_match(t, i, rule);
			require_equal(t, "a list of matches", i,
				      taken < matches[i].count ? matches[i].rules[taken] : 0, rule);
		}
	}
	kelp_matcher_close(matcher);
}

/* @text should mean the or of the rules. */
static void check_any_match(struct trial *t, const char *what, const char *text)
{
	u32 verdicts[PACKETS], negated[PACKETS];

	run_expression(t, text, false, true, verdicts);
	run_expression(t, text, true, true, negated);
	for (u32 i = 0; i < PACKETS; i++) {
		require_equal(t, what, i, verdicts[i] ? next_match(t, i, 0) ?: 1 : 0,
			      next_match(t, i, 0));
		require_equal(t, "a negation", i, negated[i] != 0, t->all_are_false[i]);
	}
}

static void check_or(struct trial *t)
{
	struct text text;
	FILE *out = text_open(&text);

	for (u32 rule = 0; rule < t->count; rule++)
		fprintf(out, "%s(%s)", rule ? " or " : "", t->rules[rule]);
	fflush(out);
	check_any_match(t, "the or", text.bytes);
	text_free(&text);
}

static void check_file(struct trial *t, const char *qualifiers)
{
	struct memory_file file;
	char expression[128];
	struct text text;
	FILE *out = text_open(&text);

	for (u32 rule = 0; rule < t->count; rule++)
		fprintf(out, "%s\n", strrchr(t->rules[rule], ' '));
	fflush(out);
	file = memory_file_of(text.bytes, text.size);
	snprintf(expression, sizeof(expression), "%s @%s", qualifiers, file.path);
	check_any_match(t, "the file", expression);
	close(file.fd);
	text_free(&text);
}

/* With @qualifiers, each rule is those and one entry of a list. */
static void make_rules(struct trial *t, const char *qualifiers)
{
	const bool are_ports = qualifiers && strstr(qualifiers, "port");

	for (u32 rule = 0; rule < t->count; rule++) {
		const struct connection *connection = &t->connections[rule];
		struct text text;
		FILE *out = text_open(&text);

		t->connections[rule] = make_connection(&t->maker);
		if (qualifiers) {
			fprintf(out, "%s%s ", qualifiers, are_ports ? "range" : "");
			(are_ports ? write_ports : write_net)(&t->maker, connection, rule % 2, out);
		} else {
			write_rule(&t->maker, connection, out);
		}
		fclose(out);
		t->rules[rule] = text.bytes;
	}
}

/* Lanes leave the shortest packets to scalar code, and with them their neighbours. */
static void make_packets(struct trial *t)
{
	for (u32 i = 0; i < PACKETS; i++) {
		const u32 size = make_rule_frame(&t->maker, t->connections, t->count, t->frames[i]);
		const u32 least = i < PACKETS * 3 / 4 ? 16 : 0;
		const u32 cut = least + (u32)random_below(&t->maker.random, size - least);

		t->packets[i] =
			(struct kelp_packet){ t->frames[i], i % 2 ? size : cut, .wire_len = size };
	}
}

void fuzz_rules(const u8 *bytes, size_t size)
{
	static const char *const lists[] = { "net", "src net", "dst net", "port", "tcp dst port" };
	static const u32 engines[] = { 0, 0, KELP_NO_LANES, KELP_INTERPRET };
	static const u32 most_rules[] = { 24, 150, MAX_RULES };
	struct choices choices = choices_of(bytes, size);
	const char *qualifiers = choose_rarely(&choices, 4) ? choose_from(&choices, lists) : NULL;
	struct trial *t = calloc(1, sizeof(*t));

	require(t, "out of memory");
	t->flags = KELP_IN_PROCESS | KELP_EXPR_FILES |
		   (choose_rarely(&choices, 3) ? KELP_EXPR_DEEP : 0);
	t->engine = choose_from(&choices, engines);
	t->count = 1 + choose_below(&choices, choose_from(&choices, most_rules));
	rule_maker_init(&t->maker, &choices);
	make_rules(t, qualifiers);
	make_packets(t);
	run_one_at_a_time(t);
	check_first_match(t);
	check_all_matches(t);
	check_socket_filter(t, (const char *const *)t->rules, t->count);
	check_or(t);
	if (qualifiers)
		check_file(t, qualifiers);
	for (u32 rule = 0; rule < t->count; rule++)
		free(t->rules[rule]);
	free(t);
}
