#include "jit/lanes/guess.h"

enum { USUAL_HEADER_BYTE = 0x45, MOST_DEPTH = 7, MOST_SHIFT = 2 };

#define NO_GUESS ((struct guesses){ 0 })
#define ONE_GUESS(value) ((struct guesses){ 1, { (u32)(value) } })

static struct guesses guess(const struct node *node, u32 depth);

/* False if that makes too many. */
static bool add_guess(struct guesses *guesses, u32 value)
{
	for (u32 i = 0; i < guesses->count; i++)
		if (guesses->at[i] == value)
			return true;
	if (guesses->count == MOST_GUESSES)
		return false;
	guesses->at[guesses->count++] = value;
	return true;
}

/* Nothing is loaded through NULL. */
static struct guesses guess_phi(const struct node *phi, u32 depth)
{
	struct guesses all = NO_GUESS;

	for (u32 i = 0; i < phi->arg_count; i++) {
		const struct guesses some =
			phi->arg_count <= MOST_GUESSES ? guess(phi->args[i], depth) : NO_GUESS;

		if (is_zero(phi->args[i]) && !fits_u32(phi))
			continue;
		for (u32 j = 0; j < MAX(some.count, 1); j++)
			if (!some.count || !add_guess(&all, some.at[j]))
				return NO_GUESS;
	}
	return all;
}

static struct guesses guess_as_seen(const struct node *node)
{
	const u32 step = (u32)(node->may_bits & -node->may_bits);
	struct guesses all = NO_GUESS;

	for (u64 value = node->seen.least; step && value < node->seen.end; value += step)
		if (!add_guess(&all, (u32)value))
			return NO_GUESS;
	return all;
}

/* Compilers mask the byte before or after they shift it. */
static struct guesses guess_masked(const struct node *value, s64 mask)
{
	const bool is_shifted = value->op == OP_SHL && is_const(value->args[1]);
	const struct node *byte = is_shifted ? value->args[0] : value;
	const u32 shift = is_shifted ? value->args[1]->imm & 7 : 0;

	if (byte->op != OP_LOAD || byte->bytes != 1 || !(byte->flags & NODE_IN_PACKET) ||
	    mask != 0xf << shift)
		return NO_GUESS;
	return ONE_GUESS(USUAL_HEADER_BYTE << shift & mask);
}

static struct guesses combine(enum op op, struct guesses left, struct guesses right)
{
	struct guesses all = NO_GUESS;

	for (u32 i = 0; i < left.count * right.count; i++) {
		const u32 a = left.at[i / right.count], b = right.at[i % right.count];

		if ((op == OP_SHL && b > MOST_SHIFT) ||
		    !add_guess(&all, op == OP_ADD ? a + b : a << b))
			return NO_GUESS;
	}
	return all;
}

static struct guesses guess(const struct node *node, u32 depth)
{
	if (node->flags & NODE_PACKET_START)
		return ONE_GUESS(0);
	if (is_const(node))
		return (u64)node->imm <= UINT8_MAX ? ONE_GUESS(node->imm) : NO_GUESS;
	if (!depth--)
		return NO_GUESS;
	if (node->op == OP_PHI)
		return guess_phi(node, depth);
	if (guess_as_seen(node).count)
		return guess_as_seen(node);
	if (node->op == OP_AND && is_const(node->args[1]))
		return guess_masked(node->args[0], node->args[1]->imm);
	if (node->op != OP_ADD && node->op != OP_SHL)
		return NO_GUESS;
	return combine(node->op, guess(node->args[0], depth), guess(node->args[1], depth));
}

struct guesses usual_offsets(const struct node *address)
{
	return guess(address, MOST_DEPTH);
}
