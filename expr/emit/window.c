#include "expr/emit/window.h"

enum {
	SHORTEST_FRAME = 60, /* which must hold the whole window, for one path to serve all */
	USUAL_HEADER_WORDS = 5,
	MAX_HEADER_WORDS = 15,
};

void reads_note(struct reads *reads, const struct value *load)
{
	const u64 end = (u64)load->number + load->bytes;
	u32 length_at;

	reads->begin = MIN(reads->begin, load->number);
	if (!load->left) {
		reads->fixed_end = MAX(reads->fixed_end, end);
	} else if (value_is_header_length(load->left, &length_at) &&
		   (!reads->indexed_end || length_at == reads->length_at)) {
		reads->length_at = length_at;
		reads->indexed_end = MAX(reads->indexed_end, end);
	} else {
		reads->are_scattered = true;
	}
}

struct window window_of(const struct reads *reads)
{
	const u32 begin = (u32)MIN(reads->begin, SHORTEST_FRAME - WINDOW_SIZE),
		  end = begin + WINDOW_SIZE;

	if (reads->are_scattered || reads->fixed_end > end)
		return (struct window){ 0 };
	if (!reads->indexed_end)
		return (struct window){ begin, (u32)reads->fixed_end, begin, MAX_HEADER_WORDS };
	if (reads->indexed_end + 4 * USUAL_HEADER_WORDS > end)
		return (struct window){ 0 };
	return (struct window){
		.begin = begin,
		.limit = (u32)MAX(reads->fixed_end, reads->indexed_end + 4 * MAX_HEADER_WORDS),
		.length_at = reads->length_at,
		.most_words = (u32)(end - reads->indexed_end) / 4,
	};
}
