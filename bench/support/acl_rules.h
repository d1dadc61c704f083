/* Made-up rules of source net, destination net, protocol and port range, and packets for them. */
#pragma once

#include "base/types.h"
#include "kelp.h"

struct acl_net {
	u32 address;
	u32 length; /* 0 for any */
};

struct acl_rule {
	struct acl_net source, destination;
	u8 protocol;
	u16 first_port, last_port;
};

enum acl_style {
	ACL_SCATTERED, /* nets of /8 to /32 anywhere, and ranges of up to 1,000 ports */
	ACL_CAMPUS,    /* nets of /16 to /28 in 10.0.0.0/8, and ranges of any width */
	ACL_FIREWALL,  /* a pool of nested nets, a third of the sides open, and mostly single ports
			*/
	ACL_WIDE,      /* nets of /1 to /6 and wide ranges, so that most rules overlap */
	ACL_STYLES,
};

extern const char *const acl_style_names[ACL_STYLES];

/* The caller frees each of these with one free(). */
struct acl_rule *acl_make_rules(enum acl_style style, size_t count, u64 seed);
const char **acl_expressions(const struct acl_rule *rules, size_t count);

/* Mixed traffic, in which half of the IPv4 packets with ports are aimed at some rule. */
struct kelp_packet *acl_make_packets(const struct acl_rule *rules, size_t rule_count, size_t count);
