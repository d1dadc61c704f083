/* Any packet: one that may start or end its flow, is out of order or a fragment, or has no key. */
#pragma once

#include "runtime/flows/flows.h"

/* Returns its verdict. @found has its hash, and may be changed. */
u32 flows_run_unusual(struct flows *flows, struct kelp_packet *packet, struct dissection *found);
