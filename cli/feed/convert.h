/*
 * For an output that has begun as pcap when a part of a joined input turns out not to fit that.
 * Returns an enum exit_status.
 */
#pragma once

#include "cli/output/sink.h"

/* Makes pcapng of what @sink has been given, so that more of that can follow. */
int convert_to_pcapng(struct sink *sink);
