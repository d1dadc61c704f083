/* The events of tests/progs/streams.bpf.c. */
#pragma once

#include "base/types.h"

struct chunk {
	u8 addresses[2][16];
	u16 ports[2];
	u8 version, protocol;
	u16 reserved;
	u32 flow, side;
	u32 place, length;
	u8 bytes[256];
};
