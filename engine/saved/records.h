/* A table of flows or of datagrams: its records by id, and the order in which free ids are used. */
#pragma once

#include "engine/saved/saved.h"
#include "runtime/flows/flows.h"

/* These carry a record's state, after the rest of it. The second gives 0 with a refusal. */
typedef void state_saver(struct saving *saving, void *context, const struct flow *record);
typedef u64 state_restorer(struct restoring *restoring, void *context, const struct flow *record);

void save_table(struct saving *saving, const struct flow_table *table, state_saver *save,
		void *context);
/* @table must be new or reset, and the flows' clock restored. */
void restore_table(struct restoring *restoring, struct flow_table *table, state_restorer *restore,
		   void *context);

void save_addresses(struct word_writer *out, u64 head, const u64 *addresses);
/* Reads them into a zeroed @addresses. */
void restore_addresses(struct word_reader *in, u64 head, u64 *addresses);

/* datagrams.c */

void save_datagrams(struct saving *saving, const struct datagrams *datagrams);
void empty_datagrams(struct datagrams *datagrams);
void restore_datagrams(struct restoring *restoring, struct datagrams *datagrams);
