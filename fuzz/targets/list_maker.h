/* Lists of hosts, nets and ports as people write them, and packets that come close to them. */
#pragma once

#include <stdio.h>

#include "fuzz/choices.h"

enum { LIST_MAX_FRAME = 200, LIST_POOL = 256 };

enum member_kind { MEMBER_PORT, MEMBER_IPV4, MEMBER_ETHER, MEMBER_IPV6, MEMBER_COUNT };

/* A link type, and perhaps tags after its header. */
struct link {
	int dlt;
	const char *prefix; /* what an expression needs to look behind the tags */
	const char *header; /* in hexadecimal; M is an Ethernet address and T the type of payload */
	u16 ipv4, ipv6, arp; /* values of T */
};

extern const struct link list_links[];
extern const size_t list_link_count;

struct list_maker {
	struct choices *choices;
	FILE *out;
	/* Of the members so far, for packets to draw on. A port is two bytes too. */
	u8 pools[MEMBER_COUNT][LIST_POOL][16];
	u32 written[MEMBER_COUNT];
};

struct list_style {
	enum member_kind field;
	bool is_wide; /* nets or ranges */
	const char *protocol, *direction;
};

struct list_style list_choose_style(struct choices *choices);

/* "tcp src port", for one. */
void list_write_qualifiers(struct list_maker *maker, const struct list_style *kind);
void list_write_value(struct list_maker *maker, const struct list_style *kind);

/* Returns its length. */
u32 list_make_frame(struct list_maker *maker, const struct link *link, u8 frame[LIST_MAX_FRAME]);
