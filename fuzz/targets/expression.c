/*
 * Expressions with lists against libpcap, on packets cut at every length. An input is a series
 * of choices, so no expression has a name in it to look up.
 *
 * libpcap's optimiser changes what becomes of some short packets. A verdict must be the one that
 * libpcap gives with it or without it.
 */
#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>

#include "fuzz/finding.h"
#include "fuzz/targets/list_maker.h"
#include "fuzz/targets/targets.h"
#include "kelp.h"

enum { FRAMES = 48, MAX_RUN = 24, SNAP_LENGTH = 262144 };

struct writer {
	struct list_maker maker;
	int weight_left;  /* enough to have lists made, but little enough for the optimiser */
	bool keeps_order; /* whether cut IPv6 addresses and mixed kinds are decided as by libpcap */
};

static void write_member(struct writer *w, const struct list_kind *kind, bool is_qualified)
{
	if (is_qualified)
		list_write_qualifiers(&w->maker, kind);
	list_write_value(&w->maker, kind);
	w->weight_left -= kind->field == FIELD_PORT ? 2 + kind->is_wide : 1;
}

static void write_run(struct writer *w)
{
	static const char *const joiners[] = { " or ", " and not ", "||", "\r\n&& !" };
	struct choices *choices = w->maker.choices;
	const struct list_kind kinds[] = { list_choose_kind(choices), list_choose_kind(choices) };
	const char *joiner = choose_from(choices, joiners);
	enum { FULL, SHORT, GROUPED, WRAPPED, MIXED, STYLES } style = choose_below(choices, STYLES);

	fputs(strchr(joiner, 'n') || strchr(joiner, '!') ? "not " : "", w->maker.out);
	if (style == GROUPED) {
		list_write_qualifiers(&w->maker, kinds);
		fputc('(', w->maker.out);
	}
	for (u32 i = 0, count = MAX_RUN - choose_below(choices, MAX_RUN); i < count; i++) {
		const struct list_kind *kind = &kinds[style == MIXED && choose_below(choices, 2)];

		fprintf(w->maker.out, "%s%s", i ? joiner : "", style == WRAPPED ? "(" : "");
		write_member(w, kind, style != GROUPED && (style != SHORT || !i));
		fputs(style == WRAPPED ? ")" : "", w->maker.out);
		w->keeps_order &= !(kind->field == FIELD_IPV6 && kind->is_wide);
		w->keeps_order &= style != MIXED ||
				  (kind->field != FIELD_IPV6 && !strstr(kind->direction, "and"));
	}
	fputs(style == GROUPED ? ")" : "", w->maker.out);
	/* This takes whichever qualifiers are in force, if any are. A range could become a name. */
	if (choose_rarely(choices, 8)) {
		fputs(" and ", w->maker.out);
		write_member(w, &(struct list_kind){ .field = kinds->field }, false);
	}
}

static void write_chain(struct writer *w, u32 depth)
{
	static const char *const others[] = {
		"tcp",	  "ip6",   "vlan",   "(len - 1) > 40", "ip proto 6 or 17", "udp[1] & 1 = 0",
		"less 2", "net 0", "port 0", "ip[8:2] != 0"
	};
	struct choices *choices = w->maker.choices;

	for (;;) {
		const u32 choice = choose_below(choices, 6);

		if (choice == 5 && depth < 3) {
			fputs(choose_below(choices, 2) ? "not (" : "(", w->maker.out);
			write_chain(w, depth + 1);
			fputc(')', w->maker.out);
		} else if (choice == 4) {
			fputs(choose_from(choices, others), w->maker.out);
			w->weight_left--;
		} else {
			write_run(w);
		}
		if (w->weight_left <= 0 || (depth && choose_below(choices, 2)))
			return;
		fputs(choose_rarely(choices, 4) ? " and " : " or ", w->maker.out);
	}
}

static void compare(struct writer *w, const struct link *link, struct kelp *kelp,
		    const struct bpf_program programs[2], const char *expr)
{
	struct kelp_packet packets[LIST_MAX_FRAME];
	u32 verdicts[LIST_MAX_FRAME];
	u8 frame[LIST_MAX_FRAME];
	const u32 size = list_make_frame(&w->maker, link, frame);
	const u32 count = w->keeps_order ? size : 8;

	for (u32 i = 0; i < count; i++)
		packets[i] = (struct kelp_packet){ .data = frame,
						   .wire_len = size,
						   .len = w->keeps_order ? size - i : size };
	require(!kelp_run(kelp, packets, count, verdicts), "expression: it does not run");
	for (u32 i = 0; i < count; i++)
		require(verdicts[i] == bpf_filter(programs[0].bf_insns, frame, size,
						  packets[i].len) ||
				verdicts[i] == bpf_filter(programs[1].bf_insns, frame, size,
							  packets[i].len),
			"expression: the verdict %u on %u of %u bytes of link type %d is not libpcap's: %s",
			verdicts[i], packets[i].len, size, link->dlt, expr);
}

/* A handle on a file, unlike a dead one, knows every system's number for IPv6. */
static pcap_t *open_capture(struct pcap_file_header *header, int dlt)
{
	char message[PCAP_ERRBUF_SIZE];
	pcap_t *pcap;

	*header = (struct pcap_file_header){ 0xa1b2c3d4, PCAP_VERSION_MAJOR, PCAP_VERSION_MINOR,
					     .snaplen = SNAP_LENGTH, .linktype = dlt };
	pcap = pcap_fopen_offline(fmemopen(header, sizeof(*header), "r"), message);
	require(pcap, "%s", message);
	return pcap;
}

static void try_expression(struct writer *w, const struct link *link, const char *expr)
{
	const struct kelp_options options = { .flags = KELP_IN_PROCESS };
	struct kelp_error error = { 0 };
	struct kelp *kelp = kelp_open_expr(expr, link->dlt, &options, &error);
	struct bpf_program programs[2] = { 0 };
	struct pcap_file_header header;
	pcap_t *pcap = open_capture(&header, link->dlt);

	if (pcap_compile(pcap, &programs[0], expr, false, 0)) {
		require(!kelp, "expression: only libpcap refuses it (%s): %s", pcap_geterr(pcap),
			expr);
	} else if (!pcap_compile(pcap, &programs[1], expr, true, 0)) {
		require(kelp, "expression: refused (%s): %s", error.message, expr);
		for (u32 i = 0; i < FRAMES; i++)
			compare(w, link, kelp, programs, expr);
	}
	pcap_freecode(&programs[0]);
	pcap_freecode(&programs[1]);
	pcap_close(pcap);
	kelp_close(kelp);
}

/* Puts a word in at a space. A range is safe only under its own qualifier, so those are spared. */
static char *with_slip(struct choices *choices, const char *expr)
{
	static const char *const slips[] = { "(",   ")",    "not", "or",   "and",    "tcp",
					     "src", "port", "1",   "or 1", "or (1)", "/ 8" };
	const char *space = strchr(expr + choose_below(choices, strlen(expr)), ' ');
	char *changed;

	if (!space || strstr(expr, "portrange"))
		return NULL;
	require(asprintf(&changed, "%.*s %s%s", (int)(space - expr), expr,
			 choose_from(choices, slips), space) >= 0,
		"out of memory");
	return changed;
}

void fuzz_expression(const u8 *bytes, size_t size)
{
	struct choices choices = choices_of(bytes, size);
	const struct link *link = &list_links[choose_below(&choices, list_link_count)];
	struct writer w = { .maker.choices = &choices, .weight_left = 66, .keeps_order = true };
	size_t length;
	char *expr, *slipped;

	w.maker.out = open_memstream(&expr, &length);
	require(w.maker.out, "out of memory");
	fprintf(w.maker.out, "%s(", link->prefix);
	write_chain(&w, 0);
	fputc(')', w.maker.out);
	require(!fclose(w.maker.out), "out of memory");
	slipped = choose_rarely(&choices, 3) ? with_slip(&choices, expr) : NULL;
	try_expression(&w, link, slipped ?: expr);
	free(slipped);
	free(expr);
}
