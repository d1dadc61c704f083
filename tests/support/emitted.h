/* A code buffer for tests of encoders, and what it comes to. */
#pragma once

#include "jit/backend/code.h"

/* An empty buffer. It replaces the one before. */
struct code *fresh_code(void);

/* Lays @code out in page-aligned memory that lasts as long as it does. */
const u8 *emitted_bytes(struct code *code);

/* The instructions of @code as disassemble() gives them, from address 0. */
const char *emitted_text(struct code *code, enum kelp_target target);

/* Appends @size bytes that are never decoded. */
void emit_filler(struct code *code, size_t size);
