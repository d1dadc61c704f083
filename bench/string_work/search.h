/* A packet of search.bpf.c is the number of a stream, as 32 bits, and then a piece of its text. */
#pragma once

enum { STREAMS = 1024 };
