#include "jit/lanes/guess.h"

enum { USUAL_HEADER_BYTE = 0x45, MOST_DEPTH = 7, MOST_CHOICES = 4 };

static s64 guess(const struct node *node, u32 depth);

static s64 guess_phi(const struct node *phi, u32 depth)
{
	const s64 first = phi->arg_count <= MOST_CHOICES ? guess(phi->args[0], depth) : NO_GUESS;

	for (u32 i = 1; i < phi->arg_count && first != NO_GUESS; i++)
		if (guess(phi->args[i], depth) != first)
			return NO_GUESS;
	return first;
}

/* Compilers mask the byte before or after they shift it. */
static s64 guess_masked(const struct node *value, s64 mask)
{
	const bool is_shifted = value->op == OP_SHL && is_const(value->args[1]);
	const struct node *byte = is_shifted ? value->args[0] : value;
	const u32 shift = is_shifted ? value->args[1]->imm & 7 : 0;

	if (byte->op != OP_LOAD || byte->bytes != 1 || !(byte->flags & NODE_IN_PACKET) ||
	    mask != 0xf << shift)
		return NO_GUESS;
	return USUAL_HEADER_BYTE << shift & mask;
}

static s64 guess(const struct node *node, u32 depth)
{
	s64 left, right;

	if (node->flags & NODE_PACKET_START)
		return 0;
	if (is_const(node))
		return (u64)node->imm <= UINT8_MAX ? node->imm : NO_GUESS;
	if (!depth--)
		return NO_GUESS;
	if (node->op == OP_PHI)
		return guess_phi(node, depth);
	if (node->op == OP_AND && is_const(node->args[1]))
		return guess_masked(node->args[0], node->args[1]->imm);
	if (node->op != OP_ADD && node->op != OP_SHL)
		return NO_GUESS;
	left = guess(node->args[0], depth);
	right = guess(node->args[1], depth);
	if (left == NO_GUESS || right == NO_GUESS || (node->op == OP_SHL && right > 2))
		return NO_GUESS;
	return node->op == OP_ADD ? left + right : left << right;
}

s64 usual_offset(const struct node *address)
{
	return guess(address, MOST_DEPTH);
}
