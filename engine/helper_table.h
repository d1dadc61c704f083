/* The host's side of its helpers: what it has registered, and answering a call. */
#pragma once

#include "runtime/host_call.h"

struct helper_table {
	u32 count;
	struct kelp_helper at[KELP_MAX_HELPERS]; /* their names are not kept */
	struct host_call message;		 /* which no worker can reach */
};

/* Checks the helpers in @options. Leaves NULL if there are none, or a table to free(). */
int helper_table_create(const struct kelp_options *options, struct helper_table **table,
			struct kelp_error *error);

/* Answers the table's message. False, with no helper called, if no program could have sent it. */
bool helper_table_answer(struct helper_table *table);

/* For an engine in this process. */
struct host_line helper_table_line(struct helper_table *table);
