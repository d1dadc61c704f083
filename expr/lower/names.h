/* Names of hosts, nets, ports and protocols. Each call fails with the word's position. */
#pragma once

#include "expr/parse/syntax.h"

enum { MAX_HOST_ADDRESSES = 256 };

struct resolved {
	const char *name;
	u32 count;
	struct host_address addresses[];
};

/* The system's, which may ask the network. */
expr_resolver resolve_by_system;

/* The name of @node's host is looked up once, and only if it is plainly a host's. */
const struct resolved *name_of_host(struct compiler *c, struct syntax_node *node);

/* False if @node is no name that would go to the resolver. */
bool names_host(const struct syntax_node *node);

void name_of_station(struct compiler *c, const struct token *name, u8 address[6]);
u32 name_of_net(struct compiler *c, const struct token *name);
u32 name_of_ip_protocol(struct compiler *c, const struct token *name);
u32 name_of_link_protocol(struct compiler *c, const struct token *name);

/* The protocol is 0 unless the name is only TCP's, or only UDP's. */
struct ports {
	u32 first, last, protocol;
};

struct ports name_of_ports(struct compiler *c, const struct token *name, bool is_range);
