#include "expr/lower/addresses.h"

#include "expr/lower/names.h"

static u32 prefix_mask(u32 length)
{
	return (u32)(~0ULL << (32 - MIN(length, 32)));
}

static struct range masked(u32 word, u32 mask)
{
	return (struct range){ mask, word, word };
}

struct address address_from_bytes(enum field_kind kind, const u8 *bytes, u32 length)
{
	const u32 count = kind == FIELD_IPV6 ? 4 : kind == FIELD_ETHER ? 2 : 1;
	struct address address = { .kind = kind };

	for (u32 i = 0; i < count; i++, length -= MIN(length, 32)) {
		u32 word = 0;

		for (u32 size = kind == FIELD_ETHER && !i ? 2 : 4; size--;)
			word = word << 8 | *bytes++;
		address.words[i] =
			masked(word, kind == FIELD_ETHER ? UINT32_MAX : prefix_mask(length));
	}
	return address;
}

/* Fewer than four numbers are the first of an address. */
static struct range dotted(struct compiler *c, const struct token *token)
{
	const char *text = c->text->bytes + token->at;
	u32 word = 0, part = 0, length = 0;

	for (u32 i = 0; i <= token->size; i++) {
		if (i == token->size || text[i] == '.') {
			length += 8;
			word |= part << (32 - length);
			part = 0;
			continue;
		}
		part = part * 10 + (u32)(text[i] - '0');
		if (part > UINT8_MAX) {
			token_blame(c, token);
			compiler_fail(c, "invalid IPv4 address %s", token_quote(c, token));
		}
	}
	return masked(word, prefix_mask(length));
}

/* `net 10` is 10.0.0.0/8. */
static struct range numbered_net(u32 number)
{
	const u32 shift = number ? (u32)__builtin_clz(number) / 8 * 8 : 0;

	return masked(number << shift, UINT32_MAX << shift);
}

static u32 prefix_length(struct compiler *c, const struct syntax_node *node, u32 most)
{
	if (node->first == node->last)
		return most;
	if (node->last->value > most) {
		token_blame(c, node->last);
		compiler_fail(c, "a prefix has up to %u bits, not %s", most,
			      token_quote(c, node->last));
	}
	return node->last->value;
}

static struct range ipv4_of(struct compiler *c, const struct syntax_node *node)
{
	const struct token *id = node->first;
	struct range range;

	if (id->kind == TOKEN_NAME)
		return numbered_net(name_of_net(c, id));
	if (id->kind == TOKEN_NUMBER)
		return node->qualifiers.type == ID_NET ? numbered_net(id->value) :
							 masked(id->value, UINT32_MAX);
	range = dotted(c, id);
	if (node->last != id)
		range.mask = node->last->kind == TOKEN_DOTTED ?
				     dotted(c, node->last).low :
				     prefix_mask(prefix_length(c, node, 32));
	return range;
}

static void check_mask(struct compiler *c, const struct syntax_node *node,
		       const struct address *address)
{
	const bool is_whole_ipv6 = address->kind == FIELD_IPV6 && node->last->value == 128;

	if (node->first == node->last)
		return;
	if (node->qualifiers.type != ID_NET && !is_whole_ipv6)
		compiler_fail(c, "'%s' has a mask, so it needs 'net'",
			      tokens_text(c, node->first, node->last));
	for (u32 i = 0; i < MAX_FIELD_WORDS; i++)
		if (address->words[i].low & ~address->words[i].mask)
			compiler_fail(c, "non-network bits set in '%s'",
				      tokens_text(c, node->first, node->last));
}

struct address address_of(struct compiler *c, const struct syntax_node *node)
{
	const struct token *id = node->first;
	struct address address = { .kind = FIELD_IPV4 };
	u8 bytes[16];

	if (id->kind == TOKEN_ETHER) {
		scan_ether(c->text->bytes + id->at, id->size, bytes);
		return address_from_bytes(FIELD_ETHER, bytes, 48);
	}
	if (id->kind == TOKEN_NAME && node->qualifiers.type != ID_NET) {
		name_of_station(c, id, bytes);
		return address_from_bytes(FIELD_ETHER, bytes, 48);
	}
	if (id->kind == TOKEN_IPV6) {
		scan_ipv6(c->text->bytes + id->at, id->size, bytes);
		address = address_from_bytes(FIELD_IPV6, bytes, prefix_length(c, node, 128));
	} else {
		address.words[0] = ipv4_of(c, node);
	}
	check_mask(c, node, &address);
	return address;
}
