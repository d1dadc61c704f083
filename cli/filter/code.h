/* tcpdump's -d, -dd and -ddd: an expression as classic BPF. These return an enum exit_status. */
#pragma once

#include "cli/args.h"
#include "cli/capture/capture.h"

int code_print(const struct args *args, const char *expression, const struct capture_link *link,
	       u32 snap_length);

/* Without a capture or an interface, it is for the link type of -y, or else Ethernet. */
int code_print_without_link(const struct args *args, const char *expression, u32 snap_length);
