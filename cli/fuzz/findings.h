/* What a job has found. Functions that return an int report errors and give an enum exit_status. */
#pragma once

#include "cli/fuzz/folder.h"
#include "cli/fuzz/harness.h"

/* Those that `kelp run` takes too, and that a result may depend on. */
#define REPLAYED_OPTIONS                                                                        \
	PROGRAM_OPTIONS, OPT_MAPS, OPT_MAP_SIZE, OPT_GUARD, OPT_FUEL, OPT_SEED, OPT_HEAP_LIMIT, \
		FLOW_OPTIONS, OPT_INGRESS, OPT_HEADROOM, OPT_TAILROOM, OPT_NO_SANDBOX

enum { MAX_FINDINGS = 100 };

struct findings {
	u32 count;
	struct finding_name names[MAX_FINDINGS];
};

/*
 * Judges the harness's last trial, of the @sequence. Each new finding is shrunk, written to the
 * folder and printed. The trial's results are spoiled.
 */
int findings_judge(struct findings *findings, struct harness *harness, const struct folder *folder,
		   const struct sequence *sequence);

/* account.c: what the @symptom is, and the commands that replay the file of that @name. */
void account_print(FILE *out, const struct harness *harness, const struct folder *folder,
		   const struct symptom *symptom, const char *name);
