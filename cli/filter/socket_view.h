/*
 * An expression on an interface, with the meaning that it has in tcpdump.
 *
 * Linux takes a frame's outer VLAN tag off before a socket's filter sees it,
 * and libpcap puts it back afterwards. So on an interface `udp` also matches
 * tagged UDP, and `vlan` is compiled to ask the kernel for the tag. Here the
 * same code runs on a view of each packet: the tag, then the frame without it.
 */
#pragma once

#include "cli/capture/capture.h"
#include "cli/capture/live.h"

struct socket_view {
	struct bytes scratch; /* kept between batches, for the caller to free */
	bool omits_tag;	      /* whether the handle takes the untagged frame alone */
};

/* Gives a handle that takes views, or reports why not. Returns an enum exit_status. */
int socket_view_open(struct socket_view *view, const struct live *live, const char *expression,
		     const struct kelp_options *options, struct kelp **kelp);

/* As capture_run_batch(). */
int socket_view_run(struct capture_batch *batch, struct socket_view *view);
