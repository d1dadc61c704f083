/* How far the packets of `kelp run` may grow at each end. */
#pragma once

#include "cli/args.h"

struct rooms {
	u16 head, tail;
	bool ends_with_page; /* so a packet has less than that tail room */
};

/* Checks --headroom and --tailroom, and returns an enum exit_status. */
int rooms_check(const struct args *args);

/* What those ask for, or else what Linux gives a program of this type. */
struct rooms rooms_choose(const struct args *args, enum kelp_type type);

/* Takes from packets that have all of @rooms what their length leaves no place for. */
void rooms_fit(struct rooms rooms, struct kelp_packet *packets, size_t count);
