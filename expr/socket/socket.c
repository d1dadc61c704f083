/* The filter has a copy of the test for each way in which libpcap may change a packet. */
#include "expr/socket/socket.h"

#include <net/ethernet.h>
#include <pcap/pcap.h>
#include <pcap/sll.h>

#include "base/encapsulations.h"
#include "expr/socket/code.h"

enum { TYPE_AT = 2 * ETH_ALEN, TAG_SIZE = 4 };

/* The places of the two returns. */
enum { REJECT = 1, ACCEPT = 2 };

/* What the choice of a copy takes, and what comes before a copy's own test. */
enum { CHOICE_ROOM = 32, PREAMBLE_ROOM = 256 };

struct selection {
	const struct test *applies, *matches;
};

/* clang-format off */
#define FIELD(type, member, ancillary) \
	{ offsetof(struct type, member), sizeof(((struct type *)NULL)->member), ancillary }

static const struct socket_view unchanged = { 0 }, tag_in_frame = { .removed_tag = TAG_SIZE };
static const struct socket_view tag_put_back = {
	TYPE_AT, TAG_SIZE, .removed_tag = TAG_SIZE,
	{ { TYPE_AT, 2, SKF_AD_VLAN_TPID }, { TYPE_AT + 2, 2, SKF_AD_VLAN_TAG } },
};
static const struct socket_view cooked = {
	0, SLL_HDR_LEN,
	.fields = { FIELD(sll_header, sll_protocol, SKF_AD_PROTOCOL),
		    FIELD(sll_header, sll_hatype, SKF_AD_HATYPE),
		    FIELD(sll_header, sll_pkttype, SKF_AD_PKTTYPE) },
};
static const struct socket_view cooked2 = {
	0, SLL2_HDR_LEN,
	.fields = { FIELD(sll2_header, sll2_protocol, SKF_AD_PROTOCOL),
		    FIELD(sll2_header, sll2_if_index, SKF_AD_IFINDEX),
		    FIELD(sll2_header, sll2_hatype, SKF_AD_HATYPE),
		    FIELD(sll2_header, sll2_pkttype, SKF_AD_PKTTYPE) },
};
/* clang-format on */

/* A packet for which one of them is unknown passes. */
static label put_saved(struct socket_code *s, label next)
{
	for (u32 i = s->c->saved.count; i--;) {
		const struct value *saved = s->c->saved.at[i];

		if (saved == s->c->removed_tag)
			continue;
		if (i < SAVED_WORDS)
			next = socket_put(s, BPF_ST, i, next);
		next = socket_put_value(s, saved->left, (struct exits){ next, ACCEPT, ACCEPT });
	}
	return next;
}

/* It may take one in @share of the instructions that are left. */
static label put_copy(struct socket_code *s, const struct socket_view *view,
		      struct selection selection, u32 share)
{
	const label before = s->insns.count;
	const u32 end = before + (BPF_MAXINSNS - CHOICE_ROOM - before) / share;
	label start;

	s->view = view;
	s->limit = end - PREAMBLE_ROOM;
	s->steps = 0;
	start = socket_put_test(s, selection.matches, true,
				(struct exits){ ACCEPT, REJECT, ACCEPT });
	s->limit = end;
	start = socket_put_test(s, selection.applies, true,
				(struct exits){ start, ACCEPT, ACCEPT });
	if (start > before)
		start = put_saved(s, start);
	if (s->insns.count <= end)
		return start;
	s->insns.count = before;
	return ACCEPT;
}

/* The type is in A. */
static label put_if_tag(struct socket_code *s, label yes, label no)
{
	return socket_branch(s, BPF_JEQ, ETHER_VLAN, yes,
			     socket_branch(s, BPF_JEQ, ETHER_SERVICE_VLAN, yes, no));
}

static label put_if_removed_tag(struct socket_code *s, label yes, label no)
{
	return socket_put_ancillary(s, SKF_AD_VLAN_TAG_PRESENT,
				    socket_branch(s, BPF_JEQ, 0, no, yes));
}

/* A frame that this machine sends may still hold its tag. */
static label put_ethernet(struct socket_code *s, struct selection selection)
{
	const label in_frame = put_copy(s, &tag_in_frame, selection, 4);
	const label put_back = put_copy(s, &tag_put_back, selection, 2);
	const label untagged = put_copy(s, &unchanged, selection, 1);
	label with_tag, without;

	with_tag = socket_put_ancillary(s, SKF_AD_VLAN_TPID, put_if_tag(s, put_back, ACCEPT));
	without =
		socket_put(s, BPF_LD | BPF_H | BPF_ABS, TYPE_AT, put_if_tag(s, in_frame, untagged));
	without = socket_put(s, BPF_LD | BPF_LEN, 0,
			     socket_branch(s, BPF_JGE, ETH_HLEN, without, ACCEPT));
	return put_if_removed_tag(s, with_tag, without);
}

/* For a packet that holds a tag, what Linux gives as its protocol depends on the version. */
static label put_cooked(struct socket_code *s, const struct socket_view *view,
			struct selection selection)
{
	return socket_put_ancillary(s, SKF_AD_PROTOCOL,
				    put_if_tag(s, ACCEPT, put_copy(s, view, selection, 1)));
}

static label put_link(struct socket_code *s, struct selection selection)
{
	switch (s->c->request.dlt) {
	case DLT_EN10MB:
		return put_ethernet(s, selection);
	case DLT_RAW:
		return put_copy(s, &unchanged, selection, 1);
	case DLT_LINUX_SLL2: /* libpcap puts no tag back here */
		return put_cooked(s, &cooked2, selection);
	case DLT_LINUX_SLL:
		return put_if_removed_tag(s, ACCEPT, put_cooked(s, &cooked, selection));
	default:
		return ACCEPT;
	}
}

void socket_filter_make(struct compiler *c, const struct test *applies, const struct test *matches)
{
	struct socket_code s = { .c = c };
	struct sock_filter *insns;
	label start;

	if (matches == &test_true)
		return;
	socket_put(&s, BPF_RET, 0, 0);
	socket_put(&s, BPF_RET, UINT32_MAX, REJECT);
	start = put_link(&s, (struct selection){ applies, matches });
	if (start == ACCEPT)
		return;
	if (start != s.insns.count)
		socket_goto(&s, start);
	insns = arena_new(&c->arena, struct sock_filter, s.insns.count);
	for (u32 i = 0; i < s.insns.count; i++)
		insns[i] = s.insns.at[s.insns.count - 1 - i];
	c->socket_filter = insns;
	c->socket_insns = s.insns.count;
}
