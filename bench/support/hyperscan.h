/* Hyperscan's streams as a rival, if it was installed at build time. */
#pragma once

#include "bench/support/texts.h"

struct hyperscan;
struct hs_stream;

/* NULL without Hyperscan. Then nothing below may be called. */
struct hyperscan *hyperscan_compile(struct string_list list);
void hyperscan_release(struct hyperscan *hyperscan);

struct hs_stream *hyperscan_open(struct hyperscan *hyperscan);
void hyperscan_close(struct hs_stream *stream); /* NULL is allowed */

/* The places in this piece of the @stream where a string ends. */
u32 hyperscan_count(struct hyperscan *hyperscan, struct hs_stream *stream, const void *piece,
		    u32 size);
