/* Packets as text: a line each, with number, time, contents and length, and any dump below it. */
#pragma once

#include <time.h>

#include "cli/args.h"
#include "cli/filter/line.h"

#define PRINTER_OPTIONS \
	OPT_TIME_STYLE, OPT_LINK_HEADER, OPT_QUIET, OPT_HEX, OPT_HEX_TEXT, OPT_TEXT, OPT_MORE

/* By how often -t is given. */
enum time_style {
	TIME_DEFAULT,
	TIME_NONE,
	TIME_SECONDS,
	TIME_SINCE_PREVIOUS,
	TIME_DATE,
	TIME_SINCE_FIRST,
};

struct printer {
	struct writer out;
	struct line_style style;
	void (*dump)(struct writer *out, const u8 *bytes, u32 size); /* or NULL */
	bool dumps_link;
	u32 snap_length; /* of dumps */

	enum time_style time_style;
	bool nano, has_reference;
	u64 reference_ns; /* what a difference counts from */
	/* Packets come many to a second, so the last second's text is kept. */
	time_t second;
	char second_text[32];
};

/* Prepares a zeroed @printer, or reports bad usage. With no @file, the text stays in its writer. */
int printer_open(struct printer *printer, const struct args *args, u32 snap_length, FILE *file);

/* The text may wait until printer_flush(). */
void printer_add(struct printer *printer, u64 number, const struct capture_link *link,
		 const struct kelp_packet *packet);

static inline void printer_flush(struct printer *printer)
{
	writer_flush(&printer->out);
}

static inline void printer_close(struct printer *printer)
{
	writer_release(&printer->out);
}
