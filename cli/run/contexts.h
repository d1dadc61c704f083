/* --context and --contexts: what each packet has beside its bytes, before the run and after. */
#pragma once

#include "cli/args.h"
#include "cli/capture/capture.h"

#define CONTEXT_OPTIONS OPT_CONTEXT, OPT_CONTEXTS

/* Zeroed, packets get none. */
struct contexts {
	struct kelp_context initial;
	u8 metadata[KELP_MAX_META];
	struct kelp_context *of_batch;
};

/* Returns an enum exit_status. */
int contexts_open(struct contexts *contexts, const struct args *args);
void contexts_close(struct contexts *contexts);

/* The head room that a packet needs for its metadata, and for its tag to go back into it. */
u16 contexts_headroom(const struct contexts *contexts);

/* The batch's packets must be copies. */
void contexts_attach(struct contexts *contexts, const struct capture_batch *batch);

/* Writes a JSON line for each packet, unless @out is NULL, and puts tags into their frames. */
void contexts_finish(const struct contexts *contexts, const struct capture_batch *batch, FILE *out);
