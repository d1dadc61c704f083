/* One short line about a packet: number, local time, protocol, addresses and length. */
#pragma once

#include <time.h>

#include "cli/capture/capture.h"

struct line_printer {
	bool nano;
	/* Packets come many to a second, so the last second's text is kept. */
	time_t second;
	char second_text[32];
};

void line_print(struct line_printer *printer, u64 number, const struct capture_link *link,
		const struct kelp_packet *packet);
