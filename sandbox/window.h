/*
 * The few bytes of a packet that a read-only program needs. Every line that crosses to
 * another core costs more than filtering it, so the rest are left behind.
 */
#pragma once

#include "engine/request.h"

/*
 * No byte before @begin or from @limit on is read. Nor is any from @end on, unless the low
 * half of the byte at @length_at, which is an IPv4 header's length, is over @most_words.
 * A window is a whole number of stream units, and a zeroed one stands for none.
 */
struct window {
	u32 begin, end, limit;
	u32 length_at, most_words;
};

/* For a program that reads nothing from @reach on. */
struct window window_up_to(u32 reach);

/* For classic BPF, which need not be valid. */
struct window window_of_classic(struct span code);
