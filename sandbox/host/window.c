#include "sandbox/host/window.h"

#include <linux/filter.h>
#include <string.h>

#include "bytecode/classic/classic.h"
#include "bytecode/insn.h"

enum {
	SHORTEST_FRAME = 60, /* which must hold the whole window, for one path to serve all */
	USUAL_HEADER_WORDS = 5,
	MAX_HEADER_WORDS = 15,
};

/* What a classic program loads from a packet, on any path. */
struct loads {
	u64 begin, fixed_end;
	u64 indexed_end; /* counted from X */
	u32 length_at;
	bool has_length; /* X is set to the header length at length_at */
	bool x_varies;	 /* X is set to anything else */
	bool searches;	 /* a set, which loads what it likes */
};

static void note_load(struct loads *loads, u64 *end, struct sock_filter insn)
{
	loads->begin = MIN(loads->begin, insn.k);
	*end = MAX(*end, (u64)insn.k + insn_bytes((struct insn){ .code = insn.code }));
}

static void note(struct loads *loads, struct sock_filter insn)
{
	const u32 class = BPF_CLASS(insn.code), mode = BPF_MODE(insn.code);

	if (class == BPF_LD && mode == BPF_ABS) {
		note_load(loads, &loads->fixed_end, insn);
	} else if (class == BPF_LD && mode == BPF_IND) {
		note_load(loads, &loads->indexed_end, insn);
	} else if (class == BPF_LDX && mode == BPF_MSH) {
		note_load(loads, &loads->fixed_end, insn);
		loads->x_varies |= loads->has_length && loads->length_at != insn.k;
		loads->has_length = true;
		loads->length_at = insn.k;
	} else if (insn.code == CLASSIC_LOCATE || insn.code == CLASSIC_SEARCH) {
		loads->searches = true;
	} else if (class == BPF_LDX || insn.code == (BPF_MISC | BPF_TAX)) {
		loads->x_varies = true;
	}
}

static struct window fit(const struct loads *loads)
{
	const u32 begin = MIN(loads->begin, SHORTEST_FRAME - WINDOW_SIZE),
		  end = begin + WINDOW_SIZE;

	if (loads->searches || loads->fixed_end > end)
		return (struct window){ 0 };
	if (!loads->indexed_end)
		return (struct window){ begin, loads->fixed_end, begin, MAX_HEADER_WORDS };
	if (loads->x_varies || !loads->has_length ||
	    loads->indexed_end + 4 * USUAL_HEADER_WORDS > end)
		return (struct window){ 0 };
	return (struct window){
		.begin = begin,
		.limit = MAX(loads->fixed_end, loads->indexed_end + 4 * MAX_HEADER_WORDS),
		.length_at = loads->length_at,
		.most_words = (end - loads->indexed_end) / 4,
	};
}

struct window window_of_classic(struct span code)
{
	struct loads loads = { .begin = UINT32_MAX };
	struct sock_filter insn;

	for (size_t at = 0; at + sizeof(insn) <= code.size; at += sizeof(insn)) {
		memcpy(&insn, (const u8 *)code.bytes + at, sizeof(insn));
		note(&loads, insn);
	}
	return fit(&loads);
}
