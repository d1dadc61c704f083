/*
 * vlan, mpls, pppoes, geneve and vxlan. Unless the expression is deep, each shifts the offsets
 * for the rest of the text, on the assumption that the packet has that header.
 */
#include <netinet/in.h>
#include <pcap/dlt.h>

#include "expr/lower/lower.h"

enum { MAX_TUNNELS = 5, UDP_SIZE = 8, PPP_MPLS = 0x281 };

struct shifter {
	const char *word, *id_name;
	u32 key;	  /* of its row in the table of encapsulations */
	u32 more_keys[2]; /* that stand for the same word */
};

static const struct shifter shifters[] = {
	[WORD_VLAN] = { "vlan",
			"VLAN tag",
			ETHER_VLAN,
			{ ETHER_SERVICE_VLAN, ETHER_OLD_SERVICE_VLAN } },
	[WORD_MPLS] = { "mpls", "MPLS label", .key = ETHER_MPLS },
	[WORD_PPPOES] = { "pppoes", "PPPoE session", .key = ETHER_PPPOE },
	[WORD_GENEVE] = { "geneve", "Geneve VNI", .key = KEY_UDP_PORT + PORT_GENEVE },
	[WORD_VXLAN] = { "vxlan", "VXLAN VNI", .key = KEY_UDP_PORT + PORT_VXLAN },
};

static const struct encapsulation *row_of(const struct shifter *shifter)
{
	const struct encapsulation *row = encapsulations;

	while (row->key != shifter->key)
		row++;
	return row;
}

static const struct value *load_bits(struct view *v, struct offset header, struct header_bits bits)
{
	return load_at(v, header, bits.at, bits.bytes);
}

/* That @guard holds, and that the header has the id, if one is given. */
static const struct test *with_id(struct view *v, const struct syntax_node *node,
				  const struct test *guard, struct offset header)
{
	const struct shifter *shifter = &shifters[node->first->value];
	const struct header_bits id = row_of(shifter)->id;
	const u32 shift = (u32)__builtin_ctz(id.mask);
	u32 bits;

	if (!node->argument)
		return view_anywhere(v, guard);
	if (node->argument->value > id.mask >> shift) {
		token_blame(v->c, node->argument);
		compiler_fail(v->c, "%s %s is greater than the maximum, %u", shifter->id_name,
			      token_quote(v->c, node->argument), id.mask >> shift);
	}
	bits = node->argument->value << shift;
	return test_number(v, guard, load_bits(v, header, id),
			   (struct range){ id.mask, bits, bits });
}

static const struct test *has_tag(struct view *v, const struct shifter *shifter)
{
	const struct test *any = view_has_type(v, shifter->key);

	for (size_t i = 0; i < ARRAY_SIZE(shifter->more_keys) && shifter->more_keys[i]; i++)
		any = test_or(v->c, any, view_has_type(v, shifter->more_keys[i]));
	return any;
}

/* NULL if kelp does not know the word on this link. */
static const struct test *find_tag(struct view *v, enum word word)
{
	const struct offset last_label = { v->network.base, v->network.at - 4 };

	if (v->framing == FRAMING_ETHERNET || v->depth != DEPTH_SHIFTING ||
	    (v->framing == FRAMING_COOKED && word == WORD_PPPOES))
		return has_tag(v, &shifters[word]);
	if (word == WORD_MPLS && v->framing == FRAMING_LABELS)
		return test_bits(v->c, load_at(v, last_label, 2, 1), 1, 0);
	if (word == WORD_MPLS && v->framing == FRAMING_PPP)
		return test_equal(v->c, load_at(v, v->type, 0, 2), PPP_MPLS);
	return NULL;
}

static void pass_tag(struct view *v, enum word word, bool is_known)
{
	v->network.at += row_of(&shifters[word])->size;
	if (word == WORD_VLAN) {
		v->type.at += row_of(&shifters[word])->size;
	} else if (word == WORD_MPLS) {
		v->framing = FRAMING_LABELS;
		v->labels++;
	} else {
		v->framing = FRAMING_PPP;
		v->dlt = DLT_PPP;
		v->link = v->type = v->network;
		v->network.at += 2;
		v->has_ethernet = NULL;
		v->hides_tag = false;
	}
	if (!is_known)
		v->framing = FRAMING_FOREIGN;
	vec_push(&v->c->arena, &v->foreign.shifts, shifters[word].word);
}

static const struct test *lower_tag(struct view *v, const struct syntax_node *node)
{
	const enum word word = node->first->value;
	const struct test *guard, *test;

	/* The first `vlan` asks for the tag that Linux took off, which is in the frame again. */
	if (word == WORD_VLAN && v->hides_tag && !v->foreign.shifts.count) {
		v->type.base = v->network.base = v->foreign.base = NULL;
		v->hides_tag = false;
	}
	guard = find_tag(v, word);
	test = guard ? with_id(v, node, guard,
			       v->depth == DEPTH_SHIFTING ? v->network : v->tag.offset) :
		       foreign_node(v, node);
	if (v->depth == DEPTH_SHIFTING)
		pass_tag(v, word, guard);
	return test;
}

static const struct test *has_tunnel(struct view *v, const struct encapsulation *row,
				     const struct transport *t, struct offset header)
{
	struct compiler *c = v->c;
	/* Unless it is deep, `vxlan` means what it does in libpcap: no other flag is set. */
	const bool is_strict = row->key == KEY_UDP_PORT + PORT_VXLAN && v->depth == DEPTH_SHIFTING;
	const struct test *parts[] = {
		t->is_ip,
		test_equal(c, t->protocol, IPPROTO_UDP),
		t->is_first_fragment,
		test_equal(c, load_at(v, t->offset, 2, 2), row->key - KEY_UDP_PORT),
		test_bits(c, load_bits(v, header, row->when), is_strict ? 0xff : row->when.mask,
			  row->equals),
	};

	return test_join(c, TEST_AND, parts, ARRAY_SIZE(parts));
}

static struct offset saved(struct view *v, const struct value *value, u32 at)
{
	return (struct offset){ value_saved(v->c, value), at };
}

/* Geneve has options, and need not carry Ethernet. */
static void enter_geneve(struct view *v, const struct encapsulation *row, struct offset header)
{
	struct compiler *c = v->c;
	const struct header_bits words = row->more[0].count;
	const struct value *options = value_alu(
		c, value_alu(c, load_bits(v, header, words), ALU_AND, value_number(c, words.mask)),
		ALU_MUL, value_number(c, row->more[0].unit));
	const struct offset own_type = { header.base, header.at + row->next_plus.at };

	v->has_ethernet = test_equal(c, load_at(v, own_type, 0, 2), ETHER_BRIDGED);
	v->link = saved(v, value_alu(c, options, ALU_ADD, header.base), header.at + row->size);
	v->type = saved(
		v,
		value_choice(c, v->has_ethernet,
			     offset_value(c, (struct offset){ v->link.base, v->link.at + 12 }),
			     offset_value(c, own_type)),
		0);
	v->network = saved(v,
			   value_choice(c, v->has_ethernet,
					offset_value(c, (struct offset){ v->link.base, 14 }),
					v->link.base),
			   v->link.at);
}

static void enter_tunnel(struct view *v, const struct encapsulation *row,
			 const struct transport transports[2])
{
	struct compiler *c = v->c;
	const struct offset header =
		saved(v,
		      value_choice(c, transports[1].is_ip, offset_value(c, transports[1].offset),
				   offset_value(c, transports[0].offset)),
		      UDP_SIZE);

	if (++v->tunnels > MAX_TUNNELS)
		compiler_limit(c, "an expression may enter up to %d tunnels, unless it is deep",
			       MAX_TUNNELS);
	if (row->next == KEY_ETHERNET) {
		v->has_ethernet = &test_true;
		v->link = (struct offset){ header.base, header.at + row->size };
		v->type = (struct offset){ header.base, v->link.at + 12 };
		v->network = (struct offset){ header.base, v->link.at + 14 };
	} else {
		enter_geneve(v, row, header);
	}
	v->framing = FRAMING_ETHERNET;
	v->dlt = DLT_EN10MB;
	v->hides_tag = false;
	v->labels = 0;
	v->foreign = (struct foreign_link){ .dlt = DLT_EN10MB,
					    .base = offset_value(c, v->link),
					    .is_there = v->has_ethernet };
}

static const struct test *lower_tunnel(struct view *v, const struct syntax_node *node)
{
	const struct encapsulation *row = row_of(&shifters[node->first->value]);
	struct transport transports[2];
	const u32 count = view_transports(v, FAMILY_ANY, transports);
	const struct test *any = &test_false;

	for (const struct transport *t = transports; t < transports + count; t++) {
		const struct offset header = { t->offset.base, t->offset.at + UDP_SIZE };

		any = test_or(v->c, any, with_id(v, node, has_tunnel(v, row, t, header), header));
	}
	if (v->depth == DEPTH_SHIFTING)
		enter_tunnel(v, row, transports);
	return any;
}

const struct test *lower_shift(struct view *v, const struct syntax_node *node)
{
	const bool is_tunnel = key_space(shifters[node->first->value].key) == KEY_UDP_PORT;
	const struct test *test = is_tunnel ? lower_tunnel(v, node) : lower_tag(v, node);

	memset(&v->cache, 0, sizeof(v->cache));
	return test;
}
