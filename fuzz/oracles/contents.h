/* What a host does with a run's maps. Given the same @random, it does the same to every engine. */
#pragma once

#include "fuzz/oracles/usage.h"
#include "tests/support/random.h"

enum { LISTED_PORTS = 3 }; /* of the sockets and connections, whose addresses are zero */

/* Lookups should find something from the first packet on. */
void contents_fill(struct instance *instance, struct random random);

/* Adds, replaces or deletes the keys that the program is known to ask for. */
void contents_change(struct instance *instance, const struct usage *usage, struct random random);

u32 contents_digest(const struct instance *instance);
