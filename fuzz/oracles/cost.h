/*
 * The Cost oracle. Each stage of a load has a budget in units of its own, and
 * must not take processor time out of proportion to those that it has used.
 */
#pragma once

#include "verifier/facts.h"

/* Far below the usual one, so that many programs meet it and none takes long. */
enum { VERIFIER_BUDGET = 100000 };

/* Time is checked only once this is set. Tests leave it off, so that they never depend on it. */
extern bool cost_checks_time;

/* The processor time of this thread, which the checks below take as @start. */
u64 cost_clock(void);

void cost_check_loading(u64 start, size_t bytes);
void cost_check_verifying(u64 start, const struct facts *facts, bool may_guard);
void cost_check_compiling(u64 start, const struct facts *facts);
