#include "expr/parse/tokens.h"

struct keyword {
	const char *spellings; /* each between two spaces */
	enum token_kind kind;
	u32 value;
};

/* clang-format off */
static const struct keyword keywords[] = {
	{ " or || ", TOKEN_OR, 0 }, { " and && ", TOKEN_AND, 0 }, { " not ! ", TOKEN_NOT, 0 },
	{ " ( ", TOKEN_OPEN, 0 }, { " ) ", TOKEN_CLOSE, 0 },
	{ " host ", TOKEN_TYPE, ID_HOST }, { " net ", TOKEN_TYPE, ID_NET },
	{ " port ", TOKEN_TYPE, ID_PORT }, { " portrange ", TOKEN_TYPE, ID_PORTRANGE },
	{ " src ", TOKEN_DIRECTION, DIRECTION_SOURCE },
	{ " dst ", TOKEN_DIRECTION, DIRECTION_DESTINATION },
	{ " tcp ", TOKEN_PROTOCOL, PROTO_TCP }, { " udp ", TOKEN_PROTOCOL, PROTO_UDP },
	{ " ip ", TOKEN_PROTOCOL, PROTO_IP }, { " ip6 ", TOKEN_PROTOCOL, PROTO_IP6 },

	{ " [ ", TOKEN_OPEN_INDEX, 0 }, { " ] ", TOKEN_CLOSE_INDEX, 0 }, { " : ", TOKEN_COLON, 0 },
	{ " + ", TOKEN_ALU, ALU_ADD }, { " - ", TOKEN_ALU, ALU_SUB }, { " * ", TOKEN_ALU, ALU_MUL },
	{ " / ", TOKEN_ALU, ALU_DIV }, { " % ", TOKEN_ALU, ALU_MOD }, { " & ", TOKEN_ALU, ALU_AND },
	{ " | ", TOKEN_ALU, ALU_OR }, { " ^ ", TOKEN_ALU, ALU_XOR },
	{ " << ", TOKEN_ALU, ALU_LSH }, { " >> ", TOKEN_ALU, ALU_RSH },
	{ " = == ", TOKEN_COMPARE, JMP_JEQ }, { " != ", TOKEN_COMPARE, JMP_JNE },
	{ " < ", TOKEN_COMPARE, JMP_JLT }, { " <= ", TOKEN_COMPARE, JMP_JLE },
	{ " > ", TOKEN_COMPARE, JMP_JGT }, { " >= ", TOKEN_COMPARE, JMP_JGE },

	{ " ether link wlan ppp slip fddi tr ", TOKEN_PROTOCOL, PROTO_LINK },
	{ " radio ", TOKEN_PROTOCOL, PROTO_RADIO },
	{ " arp ", TOKEN_PROTOCOL, PROTO_ARP }, { " rarp ", TOKEN_PROTOCOL, PROTO_RARP },
	{ " sctp ", TOKEN_PROTOCOL, PROTO_SCTP }, { " pim ", TOKEN_PROTOCOL, PROTO_PIM },
	{ " icmp ", TOKEN_PROTOCOL, PROTO_ICMP }, { " icmp6 ", TOKEN_PROTOCOL, PROTO_ICMP6 },
	{ " igmp ", TOKEN_PROTOCOL, PROTO_IGMP }, { " igrp ", TOKEN_PROTOCOL, PROTO_IGRP },
	{ " vrrp carp ", TOKEN_PROTOCOL, PROTO_VRRP },
	{ " ah ", TOKEN_PROTOCOL, PROTO_AH }, { " esp ", TOKEN_PROTOCOL, PROTO_ESP },
	{ " atalk ", TOKEN_PROTOCOL, PROTO_ATALK }, { " decnet ", TOKEN_PROTOCOL, PROTO_DECNET },
	{ " sca ", TOKEN_PROTOCOL, PROTO_SCA }, { " lat ", TOKEN_PROTOCOL, PROTO_LAT },
	{ " mopdl ", TOKEN_PROTOCOL, PROTO_MOPDL }, { " moprc ", TOKEN_PROTOCOL, PROTO_MOPRC },
	{ " aarp iso esis es-is isis is-is l1 l2 iih lsp snp csnp psnp clnp stp ipx netbeui ",
	  TOKEN_PROTOCOL, PROTO_OTHER },

	{ " addr1 addr2 addr3 addr4 address1 address2 address3 address4 ra ta ",
	  TOKEN_DIRECTION, DIRECTION_WLAN },
	{ " proto ", TOKEN_TYPE, ID_PROTO }, { " protochain ", TOKEN_TYPE, ID_PROTOCHAIN },
	{ " gateway ", TOKEN_TYPE, ID_GATEWAY },
	{ " mask ", TOKEN_MASK, 0 }, { " len length ", TOKEN_LENGTH, 0 },

	{ " broadcast ", TOKEN_WORD, WORD_BROADCAST }, { " multicast ", TOKEN_WORD, WORD_MULTICAST },
	{ " less ", TOKEN_WORD, WORD_LESS }, { " greater ", TOKEN_WORD, WORD_GREATER },
	{ " byte ", TOKEN_WORD, WORD_BYTE }, { " ifindex ", TOKEN_WORD, WORD_IFINDEX },
	{ " inbound outbound ", TOKEN_WORD, WORD_BOUND },
	{ " vlan ", TOKEN_WORD, WORD_VLAN }, { " mpls ", TOKEN_WORD, WORD_MPLS },
	{ " pppoed ", TOKEN_WORD, WORD_PPPOED }, { " pppoes ", TOKEN_WORD, WORD_PPPOES },
	{ " geneve ", TOKEN_WORD, WORD_GENEVE }, { " vxlan ", TOKEN_WORD, WORD_VXLAN },
	{ " lane metac bcc oam oamf4 oamf4ec oamf4sc sc ilmic connectmsg metaconnect "
	  "fisu lssu lsu msu hfisu hlssu hmsu ", TOKEN_WORD, WORD_ALONE },
	{ " on ifname rset ruleset srnr subrulenum reason action ", TOKEN_WORD, WORD_WITH_VALUE },
	{ " rnr rulenum ", TOKEN_WORD, WORD_RNR }, { " llc ", TOKEN_WORD, WORD_LLC },
	{ " type ", TOKEN_WORD, WORD_FRAME_TYPE }, { " subtype ", TOKEN_WORD, WORD_FRAME_SUBTYPE },
	{ " dir direction ", TOKEN_WORD, WORD_FRAME_DIRECTION },
	{ " vpi vci sio opc dpc sls hsio hopc hdpc hsls ", TOKEN_WORD, WORD_HEADER_FIELD },

#define NUMBER(name, number) { " " name " ", TOKEN_NUMBER, number }
	NUMBER("tcpflags", 13), NUMBER("tcp-fin", 0x01), NUMBER("tcp-syn", 0x02),
	NUMBER("tcp-rst", 0x04), NUMBER("tcp-push", 0x08), NUMBER("tcp-ack", 0x10),
	NUMBER("tcp-urg", 0x20), NUMBER("tcp-ece", 0x40), NUMBER("tcp-cwr", 0x80),

	NUMBER("icmptype icmp6type", 0), NUMBER("icmpcode icmp6code", 1),
	NUMBER("icmp-echoreply", 0), NUMBER("icmp-unreach", 3), NUMBER("icmp-sourcequench", 4),
	NUMBER("icmp-redirect", 5), NUMBER("icmp-echo", 8), NUMBER("icmp-routeradvert", 9),
	NUMBER("icmp-routersolicit", 10), NUMBER("icmp-timxceed", 11), NUMBER("icmp-paramprob", 12),
	NUMBER("icmp-tstamp", 13), NUMBER("icmp-tstampreply", 14), NUMBER("icmp-ireq", 15),
	NUMBER("icmp-ireqreply", 16), NUMBER("icmp-maskreq", 17), NUMBER("icmp-maskreply", 18),

	NUMBER("icmp6-destinationunreach", 1), NUMBER("icmp6-packettoobig", 2),
	NUMBER("icmp6-timeexceeded", 3), NUMBER("icmp6-parameterproblem", 4),
	NUMBER("icmp6-echo", 128), NUMBER("icmp6-echoreply", 129),
	NUMBER("icmp6-multicastlistenerquery", 130), NUMBER("icmp6-multicastlistenerreportv1", 131),
	NUMBER("icmp6-multicastlistenerdone", 132), NUMBER("icmp6-routersolicit", 133),
	NUMBER("icmp6-routeradvert", 134), NUMBER("icmp6-neighborsolicit", 135),
	NUMBER("icmp6-neighboradvert", 136), NUMBER("icmp6-redirect", 137),
	NUMBER("icmp6-routerrenum", 138), NUMBER("icmp6-nodeinformationquery", 139),
	NUMBER("icmp6-nodeinformationresponse", 140),
	NUMBER("icmp6-ineighbordiscoverysolicit", 141),
	NUMBER("icmp6-ineighbordiscoveryadvert", 142),
	NUMBER("icmp6-multicastlistenerreportv2", 143),
	NUMBER("icmp6-homeagentdiscoveryrequest", 144),
	NUMBER("icmp6-homeagentdiscoveryreply", 145), NUMBER("icmp6-mobileprefixsolicit", 146),
	NUMBER("icmp6-mobileprefixadvert", 147), NUMBER("icmp6-certpathsolicit", 148),
	NUMBER("icmp6-certpathadvert", 149), NUMBER("icmp6-multicastrouteradvert", 151),
	NUMBER("icmp6-multicastroutersolicit", 152), NUMBER("icmp6-multicastrouterterm", 153),
};
/* clang-format on */

static bool is_spelled(const char *spellings, const char *text, size_t size)
{
	for (const char *at = spellings; at[1]; at++)
		if (*at == ' ' && at[1] == *text && !strncmp(at + 1, text, size) &&
		    at[size + 1] == ' ')
			return true;
	return false;
}

bool keyword_find(const char *text, size_t size, struct token *token)
{
	for (size_t i = 0; i < ARRAY_SIZE(keywords); i++) {
		if (is_spelled(keywords[i].spellings, text, size)) {
			token->kind = keywords[i].kind;
			token->value = keywords[i].value;
			return true;
		}
	}
	return false;
}
