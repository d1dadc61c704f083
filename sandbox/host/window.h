/*
 * The few bytes of a packet that most expressions need. Every line that crosses to another
 * core costs more than filtering it, so the rest are left behind.
 */
#pragma once

#include "engine/request.h"

/* This reaches from a frame's type to the ports over IPv6. Wider windows gained nothing. */
enum { WINDOW_SIZE = 48 };

/*
 * No byte before @begin or from @limit on is read. Nor is any past the window, unless the low
 * half of the byte at @length_at, which is an IPv4 header's length, is over @most_words.
 */
struct window {
	u32 begin, limit;
	u32 length_at, most_words;
};

/* For classic BPF, which need not be valid. It is all zero if the program reads too widely. */
struct window window_of_classic(struct span code);
