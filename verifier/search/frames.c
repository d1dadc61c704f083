/*
 * How large a function's frame is, and which words of a large one get a slot.
 *
 * An object does not say, so both are read off the uses of r10. A size that is too small costs a
 * refusal, and a poor choice of words costs precision.
 */
#include "verifier/search/search.h"

/* What a word has to gain from a slot. Compilers keep pointers in whole words that they reload. */
enum __attribute__((packed)) claim {
	CLAIM_NONE,
	CLAIM_STORED,
	CLAIM_STORED_WHOLE,
	CLAIM_POINTED_AT,
	CLAIM_LOADED,
	CLAIM_LOADED_WHOLE,
	CLAIM_FOLLOWED,
};

/* A structure whose address is taken is assumed to be of this size. */
enum { POINTED_AT_WORDS = 4 };

enum { LOOK_AHEAD = 8 };

struct use {
	s64 offset;
	enum claim claim;
};

/* The offset that the copy of r10 made by @insns[0] is first used at. */
static s64 pointed_offset(const struct insn *insns, u32 available)
{
	const u8 copy = insns[0].dst;
	s64 offset = 0;

	for (u32 i = 1; i < MIN(available, LOOK_AHEAD) && !insn_is_jump_class(insns[i]); i++) {
		if (insn_class(insns[i]) == CLASS_LDX && insns[i].src == copy)
			return offset + insns[i].off;
		if (insns[i].dst != copy)
			continue;
		if (insn_class(insns[i]) == CLASS_ST || insn_class(insns[i]) == CLASS_STX)
			return offset + insns[i].off;
		if (insns[i].code == (CLASS_ALU64 | ALU_ADD))
			offset += insns[i].imm;
		else if (insns[i].code != (CLASS_ALU64 | SOURCE_REG | ALU_ADD))
			break;
	}
	return offset;
}

/* That of the word which @insns[0] loads, by whether it is soon used as a pointer may be. */
static enum claim claim_of_load(const struct insn *insns, u32 available)
{
	const u8 reg = insns[0].dst;

	if (insn_bytes(insns[0]) != SLOT_SIZE)
		return CLAIM_LOADED;
	for (u32 i = 1; i < MIN(available, LOOK_AHEAD); i++) {
		const enum insn_class class = insn_class(insns[i]);

		if (class >= CLASS_LDX && class <= CLASS_STX &&
		    (class == CLASS_LDX ? insns[i].src : insns[i].dst) == reg)
			return CLAIM_FOLLOWED;
		if (class == CLASS_JMP && insn_op(insns[i]) == JMP_CALL && reg && reg <= ARG_COUNT)
			return CLAIM_FOLLOWED;
		if (insns[i].dst == reg && insns[i].code != (CLASS_ALU64 | ALU_ADD) &&
		    insns[i].code != (CLASS_ALU64 | SOURCE_REG | ALU_ADD))
			break;
	}
	return CLAIM_LOADED_WHOLE;
}

static struct use use_at(const struct insn *insns, u32 available)
{
	const struct insn insn = *insns;
	const enum insn_class class = insn_class(insn);

	if (class == CLASS_LDX && insn.src == REG_FP)
		return (struct use){ insn.off, claim_of_load(insns, available) };
	if ((class == CLASS_ST || class == CLASS_STX) && insn.dst == REG_FP)
		return (struct use){ insn.off, insn_bytes(insn) == SLOT_SIZE ? CLAIM_STORED_WHOLE :
									       CLAIM_STORED };
	if (class == CLASS_ALU64 && insn.src == REG_FP)
		return (struct use){ pointed_offset(insns, available), CLAIM_POINTED_AT };
	return (struct use){ 0, CLAIM_NONE };
}

/* A whole word in a structure whose address is taken may be loaded through that. */
static enum claim combine(enum claim a, enum claim b)
{
	if (MIN(a, b) == CLAIM_STORED_WHOLE && MAX(a, b) == CLAIM_POINTED_AT)
		return CLAIM_LOADED_WHOLE;
	return MAX(a, b);
}

static const enum claim *collect_claims(struct arena *arena, const struct frame_layout *layout,
					const struct insn *insns, u32 count)
{
	enum claim *claims = arena_new(arena, enum claim, layout->size / SLOT_SIZE);

	for (u32 i = 0; i < count; i++) {
		const struct use use = use_at(insns + i, count - i);
		const s64 words = use.claim == CLAIM_POINTED_AT ? POINTED_AT_WORDS : 1;

		for (s64 at = use.offset;
		     at < use.offset + words * SLOT_SIZE && is_in_frame(layout, at);
		     at += SLOT_SIZE)
			claims[word_at(at)] = combine(claims[word_at(at)], use.claim);
	}
	return claims;
}

/* Among equal claims the lowest words win, since that is where registers are spilled. */
static void choose_words(struct frame_layout *layout, const enum claim *claims)
{
	const u32 words = layout->size / SLOT_SIZE;
	u32 count = 0;

	memset(layout->slots, POOLED_SLOT, words);
	for (u32 claim = CLAIM_FOLLOWED + 1; claim--;) {
		for (u32 word = words; word-- && count < POOLED_SLOT;) {
			if (claims[word] == claim) {
				layout->slots[word] = 0;
				count++;
			}
		}
	}
	count = 0;
	for (u32 word = 0; word < words; word++) {
		if (layout->slots[word] != POOLED_SLOT)
			layout->slots[word] = (u8)count++;
		layout->words[layout->slots[word]] = (u16)word;
	}
}

const struct frame_layout *propose_layout(struct proof *proof, const struct function *function)
{
	const struct insn *insns = proof->program->insns.at + function->start;
	struct frame_layout *layout;
	u32 size = FRAME_SIZE;

	for (u32 i = 0; i < function->count; i++) {
		if (insns[i].src == REG_FP || insns[i].dst == REG_FP) {
			const s64 depth = -use_at(insns + i, function->count - i).offset;

			if (depth > size)
				size = ALIGN_UP((u32)MIN(depth, MAX_FRAME_SIZE), FRAME_SIZE);
		}
	}
	if (size == FRAME_SIZE)
		return NULL;
	spend_aside(proof, size / SLOT_SIZE);
	layout = arena_alloc(&proof->facts->arena, 1, sizeof(*layout) + size / SLOT_SIZE);
	layout->size = size;
	choose_words(layout, collect_claims(&proof->arena, layout, insns, function->count));
	return layout;
}
