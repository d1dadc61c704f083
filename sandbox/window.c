#include "sandbox/window.h"

#include <linux/filter.h>
#include <string.h>

#include "bytecode/classic.h"
#include "bytecode/insn.h"
#include "sandbox/stream.h"

enum {
	MAX_WINDOW_END = 128, /* a program that usually reads further has no window */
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

/* It grows downwards to whole units, so that as many short packets as possible hold it. */
static struct window fit(u64 begin, u64 end)
{
	u32 size;

	if (end > MAX_WINDOW_END || begin >= end)
		return (struct window){ 0 };
	size = ALIGN_UP(end - begin, STREAM_UNIT);
	begin = MAX(end, size) - size;
	return (struct window){ begin, begin + size, end, begin, MAX_HEADER_WORDS };
}

struct window window_up_to(u32 reach)
{
	return fit(0, reach);
}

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

struct window window_of_classic(struct span code)
{
	struct loads loads = { .begin = UINT32_MAX };
	struct sock_filter insn;
	struct window window;

	for (size_t at = 0; at + sizeof(insn) <= code.size; at += sizeof(insn)) {
		memcpy(&insn, (const u8 *)code.bytes + at, sizeof(insn));
		note(&loads, insn);
	}
	if (loads.searches || (loads.indexed_end && (loads.x_varies || !loads.has_length)))
		return (struct window){ 0 };
	if (!loads.indexed_end)
		return fit(loads.begin, loads.fixed_end);
	window = fit(loads.begin,
		     MAX(loads.fixed_end, loads.indexed_end + 4ULL * USUAL_HEADER_WORDS));
	if (window.end) {
		window.limit = MAX(loads.fixed_end, loads.indexed_end + 4ULL * MAX_HEADER_WORDS);
		window.length_at = loads.length_at;
		window.most_words = (window.end - loads.indexed_end) / 4;
	}
	return window;
}
