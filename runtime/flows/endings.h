/* The ways in which flows end. @cause is the packet that ends one, or NULL. */
#pragma once

#include "base/clock.h"
#include "runtime/flows/flows.h"

#define CLOSED_FLOW_TIMEOUT_NS ((u64)CLOSED_FLOW_TIMEOUT_MS * NS_PER_MS)

/* Wakes the program if it sleeps. A connection that has closed gives that as the reason. */
void flow_end(struct flows *flows, struct flow *flow, enum flow_ending ending,
	      const struct kelp_packet *cause);

/* Ends the program of a closed connection that has fallen silent. */
void flow_end_closing(struct flows *flows, struct flow *flow, const struct kelp_packet *cause);

/* Comes after each packet of a flow that is not steady. */
void flow_note_closing(struct flows *flows, struct flow *flow, bool is_closed);

/* Ends and forgets the flow that has gone unused longest, if it was last used before @time. */
bool flows_retire_oldest(struct flows *flows, u64 time, enum flow_ending ending,
			 const struct kelp_packet *cause);

/* Ends a few of those that have been silent too long. */
void flows_expire(struct flows *flows, const struct kelp_packet *cause);
