/* What a program is seen to do in the watched interpreter, as opposed to what its text holds. */
#pragma once

#include "fuzz/oracles/trial.h"
#include "runtime/instance.h"

enum { MAX_KEYS = 32, MAX_KEY_BYTES = 64 };

struct key {
	u32 map; /* in run->maps */
	u32 words[MAX_KEY_BYTES / sizeof(u32)];
};

struct usage {
	u32 traits;	  /* a bit for each enum trial_trait */
	u64 most_fuel;	  /* that a packet which came to its exit has used */
	u64 changed_maps; /* the map_bit() of each that it may have written */
	u32 key_count;	  /* that helpers were given; the latest are kept */
	struct key keys[MAX_KEYS];
};
