/*
 * Rule sets, and frames at their edges. Each rule is written around one made-up connection, in
 * one of a few shapes, so that many rules share their fields. None has a word that shifts offsets,
 * a name, or an or long enough to be a lookup.
 */
#pragma once

#include <stdio.h>

#include "fuzz/choices.h"

enum { MAX_SHAPES = 4, MAX_SHAPE_TERMS = 5, RULE_FRAME_BYTES = 256 };

struct connection {
	bool is_ipv6;
	u8 protocol, flags;
	u8 addresses[2][16];
	u16 ports[2];
};

struct rule_shape {
	u8 terms[MAX_SHAPE_TERMS], count;
	u8 negated; /* a bit for each term */
};

struct rule_maker {
	struct random random;
	struct connection usual;
	u8 varying[16]; /* the bits in which addresses differ from the usual one */
	u32 port_spread, widest_range, shortest_prefix; /* the last in 32nds of an address */
	u32 ipv6_percent, odd_percent;
	struct rule_shape shapes[MAX_SHAPES];
	u32 shape_count;
};

void rule_maker_init(struct rule_maker *maker, struct choices *choices);
struct connection make_connection(struct rule_maker *maker);
void write_rule(struct rule_maker *maker, const struct connection *connection, FILE *out);

/* A net or a range of ports around one side, as a list or a primitive takes it. */
void write_net(struct rule_maker *maker, const struct connection *connection, u32 side, FILE *out);
void write_ports(struct rule_maker *maker, const struct connection *connection, u32 side,
		 FILE *out);

/* An Ethernet frame near one of the connections, or with some in a tunnel. Returns its length. */
u32 make_rule_frame(struct rule_maker *maker, const struct connection *connections, u32 count,
		    u8 frame[RULE_FRAME_BYTES]);
