/* From the words of an expression to tests of a packet's bytes. */
#pragma once

#include "base/encapsulations.h"
#include "expr/parse/syntax.h"

/* Any @base plus @at. */
struct offset {
	const struct value *base;
	u32 at;
};

/* A header that is at @offset if @is_there. */
struct header {
	const struct test *is_there;
	struct offset offset;
};

/* What follows an IP header of one family, or in a layer of either. */
struct transport {
	const struct test *is_ip, *is_first_fragment;
	const struct value *protocol;
	struct offset offset;
};

/* How a link says what it carries. */
enum framing {
	FRAMING_ETHERNET,
	FRAMING_COOKED,
	FRAMING_PPP,
	FRAMING_LOOPBACK,
	FRAMING_RAW,
	FRAMING_LABELS,
	FRAMING_LAYER,	 /* of a deep expression */
	FRAMING_FOREIGN, /* libpcap is asked */
};

enum family { FAMILY_IPV4 = 1, FAMILY_IPV6 = 2, FAMILY_ANY = 3 };

/* What libpcap must be told, to compile a primitive for the same place. */
struct foreign_link {
	int dlt;
	const struct value *base; /* or NULL */
	const struct test *is_there;
	VEC(const char *) shifts; /* the words since then */
};

enum { CACHED_FIELDS = 16 };

/* Where the next primitive finds a packet's headers. */
struct view {
	struct compiler *c;
	enum depth depth;
	enum framing framing;
	int dlt;
	struct offset link, type, network;
	const struct test *has_ethernet; /* NULL unless the link is Ethernet, or may be */
	const struct value *removed_tag; /* live: the bytes of a tag that Linux had taken off */
	bool hides_tag;			 /* no `vlan` has asked for that one yet */
	bool reads_any_protocol; /* tcp[] and the like may be read without a test for IPv4 */
	u32 labels, tunnels;
	struct foreign_link foreign;

	/* With FRAMING_LAYER. A plain packet has one, and perhaps a tag before it. */
	const struct value *layer_type;
	struct transport transport;
	struct header tag;

	/* Until the next shift. */
	struct {
		struct {
			u32 key;
			const struct field *field;
		} fields[CACHED_FIELDS];
		struct header headers[PROTO_COUNT]; /* that libpcap was asked about */
	} cache;
};

static inline const struct value *load_at(const struct view *v, struct offset offset, u32 at,
					  u32 bytes)
{
	return value_load(v->c, offset.base, offset.at + at, bytes);
}

static inline const struct test *test_bits(struct compiler *c, const struct value *value, u32 mask,
					   u32 bits)
{
	return test_range(c, value, (struct range){ mask, bits, bits });
}

/* lower.c */
const struct test *lower(struct compiler *c, struct syntax *syntax, enum depth depth);

/* view.c */
struct view view_start(struct compiler *c, enum depth depth);
const struct test *view_has_type(struct view *v, u32 type);
struct header view_network(struct view *v, enum protocol_word protocol);
struct header view_link(struct view *v, enum protocol_word protocol);
u32 view_transports(struct view *v, enum family families, struct transport transports[2]);
const struct value *view_length(const struct view *v);
const struct value *offset_value(struct compiler *c, struct offset offset);

/* Makes @test of one layer a primitive. */
const struct test *view_anywhere(const struct view *v, const struct test *test);

/* deep.c */
void deep_view(struct view *v);
bool deep_finds_start(struct compiler *c);
const struct test *test_is_plain(struct compiler *c);

/* fields.c: @sides is a direction other than both, and @protocol a number or 0 for any. */
const struct field *field_ipv4(struct view *v, enum protocol_word protocol, enum direction sides);
const struct field *field_ipv6(struct view *v, enum direction sides);
const struct field *field_port(struct view *v, u32 protocol, enum direction sides);
const struct field *field_ether(struct view *v, enum direction sides); /* or NULL */
const struct test *test_protocol(struct view *v, enum family families, u32 protocol);
const struct test *test_number(struct view *v, const struct test *guard, const struct value *value,
			       struct range range);

/* protocols.c */
struct protocol {
	const char *word;
	u16 type;    /* Ethernet's, or 0 */
	u8 number;   /* IP's, or 0 */
	u8 families; /* that the word alone stands for */
	bool has_index;
};

extern const struct protocol protocols[PROTO_COUNT];

const struct test *lower_protocol(struct view *v, const struct syntax_node *node);
const struct test *lower_link_type(struct view *v, u32 type);

/* ids.c, words.c, shifts.c and relation.c */
const struct test *lower_id(struct view *v, struct syntax_node *node);
const struct test *lower_word(struct view *v, const struct syntax_node *node);
const struct test *lower_shift(struct view *v, const struct syntax_node *node);
const struct test *lower_relation(struct view *v, const struct syntax_node *relation);
const struct value *link_bytes(struct view *v, struct offset link, const struct value *index,
			       u32 bytes);

/* foreign.c: these fail with libpcap's message. No text may hold the name of a host. */
const struct test *foreign_test(struct view *v, const char *text);
struct header foreign_header(struct view *v, enum protocol_word protocol);
const struct test *foreign_node(struct view *v, const struct syntax_node *node);
