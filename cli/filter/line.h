/* What a packet's line says of its bytes: the link, tags and tunnels, protocol and addresses. */
#pragma once

#include <net/if.h>

#include "cli/capture/capture.h"
#include "cli/maps/writer.h"

enum { LINE_KNOWN_INTERFACES = 256 };

struct line_style {
	bool shows_link; /* -e */
	bool is_quiet;	 /* -q: no flags, and nothing from inside a tunnel */
	bool is_live;	 /* so an interface's index is this machine's */
	struct {
		u32 index;
		char name[IF_NAMESIZE];
	} interfaces[LINE_KNOWN_INTERFACES];
};

/* Writes words of printable ASCII, each after a space. */
void line_describe(struct writer *out, struct line_style *style, const struct capture_link *link,
		   const struct kelp_packet *packet);
