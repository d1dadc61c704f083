/* Machine code as Capstone reads it, for testing encoders against an independent decoder. */
#pragma once

#include "base/types.h"
#include "kelp.h"

/*
 * The instructions in @bytes, which lie at @address, as "mnemonic operands"
 * joined by "; ". The text lasts until the next call. Fails the test if any
 * byte is left over.
 */
const char *disassemble(enum kelp_target target, const void *bytes, size_t size, u64 address);

/* Picks the text that this version of Capstone gives, where version 5 changed it. */
const char *spelt(const char *by_4, const char *by_5);
