#include "expr/emit/window.h"

enum { USUAL_HEADER_BYTES = 20 };

void reads_note(struct reads *reads, const struct value *load)
{
	struct window *window = &reads->window;
	const u64 end = (u64)load->number + load->bytes + (load->left ? USUAL_HEADER_BYTES : 0);
	const u64 bytes = end <= WINDOW_SIZE ? (BIT(load->bytes) - 1) << load->number : 0;
	u32 length_at;

	if (bytes && !load->left) {
		window->fixed |= bytes;
	} else if (bytes && value_is_header_length(load->left, &length_at) &&
		   (!window->indexed || length_at == window->length_at)) {
		window->length_at = length_at;
		window->indexed |= bytes;
	} else {
		reads->are_scattered = true;
	}
}

struct window window_of(const struct reads *reads)
{
	return reads->are_scattered ? (struct window){ 0 } : reads->window;
}
