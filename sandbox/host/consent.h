/*
 * Letting a worker fork its twin. A filter cannot count, and a worker that was taken over while
 * loading must not multiply. So its filter refers the fork to the host, which consents once.
 */
#pragma once

#include "sandbox/host/process.h"

/* Comes once, when loading is over. After it no fork succeeds, whether it has consented or not. */
void consent_to_twin(struct process *process, bool is_wanted, s64 timeout_ns);
