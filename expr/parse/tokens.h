/* The words of pcap-filter(7). */
#pragma once

#include "expr/compiler.h"

enum token_kind {
	TOKEN_END,
	TOKEN_OPEN, /* the value is the index of its TOKEN_CLOSE, or of the end */
	TOKEN_CLOSE,
	TOKEN_OPEN_INDEX,
	TOKEN_CLOSE_INDEX,
	TOKEN_COLON,
	TOKEN_NOT,
	TOKEN_AND,
	TOKEN_OR,
	TOKEN_ALU,     /* enum alu_op */
	TOKEN_COMPARE, /* enum jmp_op */

	TOKEN_NUMBER,
	TOKEN_NAME, /* the value counts the backslashes before it */
	TOKEN_DOTTED,
	TOKEN_IPV6,
	TOKEN_ETHER,
	TOKEN_ARCNET,
	TOKEN_FILE,

	TOKEN_PROTOCOL,	 /* enum protocol_word */
	TOKEN_DIRECTION, /* enum direction */
	TOKEN_TYPE,	 /* enum id_type */
	TOKEN_MASK,
	TOKEN_LENGTH,
	TOKEN_WORD, /* enum word: it starts a primitive of its own shape */
};

enum protocol_word {
	PROTO_ANY,
	PROTO_LINK,
	PROTO_RADIO,
	PROTO_IP,
	PROTO_IP6,
	PROTO_ARP,
	PROTO_RARP,
	PROTO_TCP,
	PROTO_UDP,
	PROTO_SCTP,
	PROTO_ICMP,
	PROTO_ICMP6,
	PROTO_IGMP,
	PROTO_IGRP,
	PROTO_PIM,
	PROTO_VRRP,
	PROTO_AH,
	PROTO_ESP,
	PROTO_ATALK,
	PROTO_DECNET,
	PROTO_SCA,
	PROTO_LAT,
	PROTO_MOPDL,
	PROTO_MOPRC,
	PROTO_OTHER, /* only libpcap knows it */
	PROTO_COUNT,
};

enum direction {
	DIRECTION_SOURCE = 1,
	DIRECTION_DESTINATION = 2,
	DIRECTION_EITHER = DIRECTION_SOURCE | DIRECTION_DESTINATION,
	DIRECTION_BOTH,
	DIRECTION_WLAN, /* addr1 and the like */
};

enum id_type { ID_HOST, ID_NET, ID_PORT, ID_PORTRANGE, ID_PROTO, ID_PROTOCHAIN, ID_GATEWAY };

enum word {
	WORD_BROADCAST,
	WORD_MULTICAST,
	WORD_LESS,
	WORD_GREATER,
	WORD_BYTE,
	WORD_IFINDEX,
	WORD_BOUND, /* inbound or outbound */
	WORD_PPPOED,
	WORD_VLAN,
	WORD_MPLS,
	WORD_PPPOES,
	WORD_GENEVE,
	WORD_VXLAN,
	/* The rest are libpcap's, by what follows them. */
	WORD_ALONE,
	WORD_WITH_VALUE,
	WORD_RNR, /* which may also follow llc */
	WORD_LLC,
	WORD_FRAME_TYPE,
	WORD_FRAME_SUBTYPE,
	WORD_FRAME_DIRECTION,
	WORD_HEADER_FIELD, /* of ATM or MTP3 */
};

struct token {
	enum token_kind kind;
	u32 value;
	u32 at, size; /* in the text */
};

/* Makes @text the compiler's, and returns its tokens, up to a TOKEN_END. */
const struct token *scan(struct compiler *c, const struct expr_text *text);

/* False unless the @size bytes at @text are a keyword or an operator. */
bool keyword_find(const char *text, size_t size, struct token *token);

bool scan_ether(const char *text, size_t size, u8 address[6]);
bool scan_ipv6(const char *text, size_t size, u8 address[16]);

/* Makes any failure point at @token. */
void token_blame(struct compiler *c, const struct token *token);

/* @token for a message, and so cut if it is long. */
const char *token_quote(struct compiler *c, const struct token *token);
