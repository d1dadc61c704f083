/* Expressions, made from a series of choices or given as free text, for oracles/expressions.h. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/finding.h"
#include "fuzz/oracles/expressions.h"
#include "fuzz/targets/list_maker.h"
#include "fuzz/targets/targets.h"
#include "kelp.h"

enum { FRAMES = 16, MAX_RUN = 48, MOST_TERMS = 66 };

struct author {
	struct list_maker maker;
	const struct link *link;
	int terms_left;
};

static void write_member(struct author *w, const struct list_style *kind, bool is_qualified)
{
	if (is_qualified)
		list_write_qualifiers(&w->maker, kind);
	list_write_value(&w->maker, kind);
	w->terms_left--;
}

static void write_run(struct author *w)
{
	static const char *const joiners[] = { " or ",	   " and not ", "||",
					       "\r\n&& !", " or not ",	" and ip or " };
	struct choices *choices = w->maker.choices;
	const struct list_style kinds[] = { list_choose_style(choices),
					    list_choose_style(choices) };
	const char *joiner = choose_from(choices, joiners);
	enum { FULL, SHORT, GROUPED, WRAPPED, MIXED, STYLES } style = choose_below(choices, STYLES);

	fputs(strchr(joiner, 'n') || strchr(joiner, '!') ? "not " : "", w->maker.out);
	if (style == GROUPED) {
		list_write_qualifiers(&w->maker, kinds);
		fputc('(', w->maker.out);
	}
	for (u32 i = 0, count = 1 + choose_below(choices, MIN(MAX(w->terms_left, 1), MAX_RUN));
	     i < count; i++) {
		const struct list_style *kind = &kinds[style == MIXED && choose_below(choices, 2)];

		fprintf(w->maker.out, "%s%s", i ? joiner : "", style == WRAPPED ? "(" : "");
		write_member(w, kind, style != GROUPED && (style != SHORT || !i));
		fputs(style == WRAPPED ? ")" : "", w->maker.out);
	}
	fputs(style == GROUPED ? ")" : "", w->maker.out);
	/* This takes whichever qualifiers are in force, if any are. */
	if (choose_rarely(choices, 8)) {
		fputs(" and ", w->maker.out);
		write_member(w, &(struct list_style){ .field = kinds->field }, false);
	}
}

static void write_arithmetic(struct author *w, u32 depth)
{
	static const char *const headers[] = { "ether", "ip", "ip6",  "arp",   "tcp",
					       "udp",	"ip", "icmp", "icmp6", "atalk" };
	static const char *const operators[] = {
		"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>"
	};
	static const char *const sizes[] = { "", "", ":1", ":2", ":4" };
	struct choices *choices = w->maker.choices;
	FILE *out = w->maker.out;

	switch (choose_below(choices, depth < 3 ? 8 : 3)) {
	case 0:
		fprintf(out, "%u",
			choose_rarely(choices, 6) ? (u32)choose_number(choices) :
						    choose_below(choices, 24));
		break;
	case 1:
		fputs(choose_below(choices, 2) ? "len" : "tcp-ack", out);
		break;
	case 2:
	case 3:
		fprintf(out, "%s[", choose_from(choices, headers));
		if (depth < 3 && choose_rarely(choices, 3))
			write_arithmetic(w, depth + 1);
		else
			fprintf(out, "%u", choose_below(choices, 20));
		fprintf(out, "%s]", choose_from(choices, sizes));
		break;
	case 4:
		fputs(choose_below(choices, 2) ? "(" : "-(", out);
		write_arithmetic(w, depth + 1);
		fputc(')', out);
		break;
	default:
		write_arithmetic(w, depth + 1);
		fprintf(out, " %s ", choose_from(choices, operators));
		write_arithmetic(w, depth + 1);
	}
}

static void write_other(struct author *w)
{
	static const char *const comparisons[] = { " = ", "!=", "<", " <= ", ">", " >= " };
	/* clang-format off */
	static const char *const others[] = {
		"tcp", "udp", "sctp", "icmp", "icmp6", "ip", "ip6", "arp", "rarp", "ah", "esp", "pim",
		"ip proto 6 or 17", "proto 44", "ip6 proto 6", "ether proto 0x800", "ether proto 66",
		"vlan", "vlan 5", "mpls", "mpls (1)", "pppoes", "pppoes 1", "pppoed", "geneve 1",
		"less 60", "greater 70", "net 0", "port 0", "net 10.1", "net 0.0.0.0 mask 128.0.0.1",
		"net ::/0", "broadcast", "ether multicast", "ip broadcast", "ip multicast",
		"ip6 multicast", "byte 14 > 70", "llc", "llc u", "stp", "atalk", "isis", "inbound",
		"ifindex 2", "protochain 17", "type data", "wlan addr2 0:0:0:0:0:0", "dir fromds",
		"decnet src 1.2",
	};
	/* clang-format on */
	struct choices *choices = w->maker.choices;

	w->terms_left--;
	if (choose_below(choices, 2)) {
		fputs(choose_from(choices, others), w->maker.out);
		return;
	}
	write_arithmetic(w, 0);
	fputs(choose_from(choices, comparisons), w->maker.out);
	write_arithmetic(w, choose_below(choices, 4));
}

static void write_chain(struct author *w, u32 depth)
{
	struct choices *choices = w->maker.choices;

	for (;;) {
		const u32 choice = choose_below(choices, 6);

		if (choice == 5 && depth < 3) {
			fputs(choose_below(choices, 2) ? "not (" : "(", w->maker.out);
			write_chain(w, depth + 1);
			fputc(')', w->maker.out);
		} else if (choice >= 2) {
			fputs(choice == 2 ? "not " : "", w->maker.out);
			write_other(w);
		} else {
			write_run(w);
		}
		if (w->terms_left <= 0 || (depth && choose_below(choices, 2)))
			return;
		fputs(choose_rarely(choices, 3) ? " and " : " or ", w->maker.out);
	}
}

static u32 make_frame(void *context, u8 frame[MAX_TRIAL_FRAME])
{
	struct author *w = context;
	struct choices *choices = w->maker.choices;
	const u32 size = list_make_frame(&w->maker, w->link, frame);

	if (choose_rarely(choices, 3))
		frame[choose_below(choices, size)] ^= 1 << choose_below(choices, 8);
	return size;
}

static void try_text(struct author *w, const char *text)
{
	static const u32 flags[] = { 0, 0, KELP_INTERPRET, KELP_NO_LANES, KELP_EXPR_SWAPPED };

	expression_try(&(struct expression_trial){
		text, w->link->dlt, choose_from(w->maker.choices, flags), FRAMES, make_frame, w });
}

/* Puts a word in at a space. */
static char *with_slip(struct choices *choices, const char *expr)
{
	static const char *const slips[] = { "(",   ")",    "not", "or",   "and",    "tcp",
					     "src", "port", "1",   "or 1", "or (1)", "/ 8" };
	const char *space = strchr(expr + choose_below(choices, strlen(expr)), ' ');
	char *changed;

	if (!space)
		return NULL;
	require(asprintf(&changed, "%.*s %s%s", (int)(space - expr), expr,
			 choose_from(choices, slips), space) >= 0,
		"out of memory");
	return changed;
}

void fuzz_expression(const u8 *bytes, size_t size)
{
	struct choices choices = choices_of(bytes, size);
	struct author w = { .maker.choices = &choices };
	size_t length;
	char *expr, *slipped;

	w.link = &list_links[choose_below(&choices, list_link_count)];
	w.terms_left = choose_rarely(&choices, 4) ? MOST_TERMS : 1 + (int)choose_below(&choices, 4);
	w.maker.out = open_memstream(&expr, &length);
	require(w.maker.out, "out of memory");
	fprintf(w.maker.out, "%s(", w.link->prefix);
	write_chain(&w, 0);
	fputc(')', w.maker.out);
	require(!fclose(w.maker.out), "out of memory");
	slipped = choose_rarely(&choices, 6) ? with_slip(&choices, expr) : NULL;
	try_text(&w, slipped ?: expr);
	free(slipped);
	free(expr);
}

/* The first byte chooses the link. What follows a NUL chooses the packets. */
void fuzz_expression_text(const u8 *bytes, size_t size)
{
	struct choices choices = choices_of(bytes, size);
	struct author w = { .maker.choices = &choices };
	char *text;

	w.link = &list_links[choose_below(&choices, list_link_count)];
	text = strndup((const char *)choices.next, choices_left(&choices));
	require(text, "out of memory");
	choices.next += strlen(text);
	try_text(&w, text);
	free(text);
}
