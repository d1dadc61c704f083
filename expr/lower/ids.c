/* An address, a port, a protocol or a list of them, under its qualifiers. */
#include "expr/hooks.h"
#include "expr/lower/addresses.h"
#include "expr/lower/lower.h"
#include "expr/lower/names.h"

static _Noreturn void fail_misfit(struct view *v, const struct syntax_node *node)
{
	struct compiler *c = v->c;

	compiler_fail(c, "'%s' cannot be applied to %s",
		      tokens_text(c, node->qualifiers.first, node->qualifiers.last),
		      token_quote(c, node->first));
}

/* NULL if @protocol has no addresses of this kind. */
static const struct field *ip_field(struct view *v, enum protocol_word protocol,
				    enum field_kind kind, enum direction sides)
{
	if (kind == FIELD_IPV6)
		return protocol == PROTO_ANY || protocol == PROTO_IP6 ? field_ipv6(v, sides) : NULL;
	if (kind != FIELD_IPV4 || (protocol != PROTO_ANY && protocol != PROTO_IP &&
				   protocol != PROTO_ARP && protocol != PROTO_RARP))
		return NULL;
	return field_ipv4(v, protocol, sides);
}

static const struct test *foreign_station(struct view *v, const struct address *address,
					  const char *qualifiers)
{
	return foreign_test(v, arena_printf(&v->c->arena, "%s %04x%08x", qualifiers,
					    address->words[0].low, address->words[1].low));
}

static const struct test *station_test(struct view *v, const struct address *address,
				       enum direction sides)
{
	const struct field *field = field_ether(v, sides);

	if (field)
		return test_field(v->c, field, address->words);
	if (sides != DIRECTION_EITHER)
		return foreign_station(v, address,
				       sides == DIRECTION_SOURCE ? "ether src" : "ether dst");
	return test_or(v->c, station_test(v, address, DIRECTION_SOURCE),
		       station_test(v, address, DIRECTION_DESTINATION));
}

static const struct test *named_host(struct view *v, struct syntax_node *node, enum direction sides)
{
	const enum protocol_word protocol = node->qualifiers.protocol;
	const struct test *any = NULL;
	const struct resolved *host;

	if (!ip_field(v, protocol, FIELD_IPV4, sides) && !ip_field(v, protocol, FIELD_IPV6, sides))
		fail_misfit(v, node);
	host = name_of_host(v->c, node);
	for (const struct host_address *a = host->addresses; a < host->addresses + host->count;
	     a++) {
		const struct address address =
			address_from_bytes(a->is_ipv6 ? FIELD_IPV6 : FIELD_IPV4, a->bytes, 128);
		const struct field *field = ip_field(v, protocol, address.kind, sides);

		if (field)
			any = test_or(v->c, any ?: &test_false,
				      test_field(v->c, field, address.words));
	}
	if (!any)
		compiler_fail(v->c, "%s has no address of that family",
			      token_quote(v->c, node->first));
	return any;
}

static const struct test *lower_address(struct view *v, struct syntax_node *node,
					enum direction sides)
{
	const struct qualifiers *q = &node->qualifiers;
	const struct field *field;
	struct address address;

	if (names_host(node))
		return named_host(v, node, sides);
	address = address_of(v->c, node);
	if (address.kind == FIELD_ETHER && q->protocol == PROTO_LINK && q->type == ID_HOST)
		return sides == DIRECTION_WLAN ?
			       foreign_station(v, &address, tokens_text(v->c, q->first, q->last)) :
			       station_test(v, &address, sides);
	field = sides == DIRECTION_WLAN ? NULL : ip_field(v, q->protocol, address.kind, sides);
	if (!field)
		fail_misfit(v, node);
	return test_field(v->c, field, address.words);
}

/* It is the Ethernet source or destination, but neither end of the IP packet. */
static const struct test *lower_gateway(struct view *v, struct syntax_node *node)
{
	const struct test *is_end;
	struct address station;

	if (node->first->kind != TOKEN_NAME)
		fail_misfit(v, node);
	station = address_of(v->c, node);
	is_end = named_host(v, node, DIRECTION_EITHER);
	return test_and(v->c, station_test(v, &station, DIRECTION_EITHER), test_not(v->c, is_end));
}

static u32 protocol_of_ports(struct view *v, const struct syntax_node *node)
{
	const enum protocol_word protocol = node->qualifiers.protocol;

	if (protocol != PROTO_ANY && protocol != PROTO_TCP && protocol != PROTO_UDP &&
	    protocol != PROTO_SCTP)
		fail_misfit(v, node);
	return protocols[protocol].number;
}

static const struct test *lower_ports(struct view *v, const struct syntax_node *node,
				      enum direction sides)
{
	const u32 protocol = protocol_of_ports(v, node);
	const struct token *id = node->first;
	struct ports ports = { id->value, id->value, 0 };

	if (id->kind == TOKEN_NAME)
		ports = name_of_ports(v->c, id, node->qualifiers.type == ID_PORTRANGE);
	else if (id->kind != TOKEN_NUMBER)
		fail_misfit(v, node);
	if (protocol && ports.protocol && protocol != ports.protocol)
		compiler_fail(v->c, "port %s is not one of %s", token_quote(v->c, id),
			      protocols[node->qualifiers.protocol].word);
	if (ports.last > UINT16_MAX)
		compiler_fail(v->c, "illegal port number %s: the highest is 65535",
			      token_quote(v->c, id));
	return test_field(v->c, field_port(v, protocol ?: ports.protocol, sides),
			  &(struct range){ UINT32_MAX, ports.first, ports.last });
}

static bool is_of_ports(const struct syntax_node *node)
{
	return node->qualifiers.type == ID_PORT || node->qualifiers.type == ID_PORTRANGE;
}

static const struct test *lower_list(struct view *v, const struct syntax_node *node,
				     enum direction sides)
{
	const struct qualifiers *q = &node->qualifiers;
	const struct token *file = node->first;
	const u32 quotes = file->value;
	struct list_fields fields = { 0 };
	struct compiler *c = v->c;

	if (is_of_ports(node)) {
		fields.port = field_port(v, protocol_of_ports(v, node), sides);
	} else if (q->type == ID_HOST || q->type == ID_NET) {
		fields.ipv4 = ip_field(v, q->protocol, FIELD_IPV4, sides);
		fields.ipv6 = ip_field(v, q->protocol, FIELD_IPV6, sides);
	}
	if (!fields.port && !fields.ipv4 && !fields.ipv6)
		fail_misfit(v, node);
	if (!compiler_has_flag(c, KELP_EXPR_FILES))
		compiler_fail(c, "%s names a file, which takes KELP_EXPR_FILES",
			      token_quote(c, file));
	return list_test(c,
			 arena_printf(&c->arena, "%.*s", (int)(file->size - 1 - 2 * quotes),
				      c->text->bytes + file->at + 1 + quotes),
			 fields.port	   ? LIST_PORTS :
			 q->type == ID_NET ? LIST_NETS :
					     LIST_HOSTS,
			 fields);
}

static const struct test *lower_proto(struct view *v, const struct syntax_node *node)
{
	const struct qualifiers *q = &node->qualifiers;
	const struct token *id = node->first;
	const bool is_named = id->kind == TOKEN_NAME;
	const enum family families = q->protocol == PROTO_ANY ? FAMILY_ANY :
				     q->protocol == PROTO_IP  ? FAMILY_IPV4 :
				     q->protocol == PROTO_IP6 ? FAMILY_IPV6 :
								0;
	u32 number;

	if (!is_named && id->kind != TOKEN_NUMBER)
		fail_misfit(v, node);
	if (q->protocol == PROTO_LINK && q->type == ID_PROTO)
		return lower_link_type(v, is_named ? name_of_link_protocol(v->c, id) : id->value);
	if (!families)
		return foreign_node(v, node);
	number = is_named ? name_of_ip_protocol(v->c, id) : id->value;
	/* Each extension header is a layer. */
	if (q->type == ID_PROTO || v->depth != DEPTH_SHIFTING)
		return test_protocol(v, families, number);
	return foreign_test(v, arena_printf(&v->c->arena, "%s %u",
					    tokens_text(v->c, q->first, q->last), number));
}

static const struct test *lower_sides(struct view *v, struct syntax_node *node,
				      enum direction sides)
{
	if (node->first->kind == TOKEN_FILE)
		return lower_list(v, node, sides);
	return is_of_ports(node) ? lower_ports(v, node, sides) : lower_address(v, node, sides);
}

const struct test *lower_id(struct view *v, struct syntax_node *node)
{
	const struct qualifiers *q = &node->qualifiers;
	const enum token_kind kind = node->first->kind;
	const struct test *source;

	if (q->type == ID_PROTO || q->type == ID_PROTOCHAIN)
		return lower_proto(v, node);
	if (q->type == ID_GATEWAY)
		return lower_gateway(v, node);
	if (kind == TOKEN_ARCNET ||
	    (q->protocol == PROTO_DECNET && (kind == TOKEN_NUMBER || kind == TOKEN_DOTTED)))
		return foreign_node(v, node);
	if (q->direction == DIRECTION_WLAN &&
	    (q->protocol != PROTO_LINK || q->type != ID_HOST || kind == TOKEN_FILE))
		fail_misfit(v, node);
	if (q->direction != DIRECTION_BOTH)
		return lower_sides(v, node, q->direction);
	source = lower_sides(v, node, DIRECTION_SOURCE);
	return test_and(v->c, source, lower_sides(v, node, DIRECTION_DESTINATION));
}
