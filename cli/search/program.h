/* The search's flow program, which is built into the command and opened as any other. */
#pragma once

#include "cli/report.h"
#include "cli/search/strings.h"
#include "cli/search/verdict.h"

/* @task is enum search_task. Returns an enum exit_status; close *@kelp even after a failure. */
int search_program_open(struct kelp **kelp, u32 task, const struct strings *strings,
			struct kelp_options options);
