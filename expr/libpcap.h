/* libpcap's compiler, as for a capture file and without its optimiser. */
#pragma once

#include "bytecode/classic/classic.h"
#include "expr/compiler.h"

/*
 * Fails with libpcap's message, and with -EPROTONOSUPPORT if @text suits another link type.
 * It must hold no name of a host. libpcap recurses for each test.
 */
struct classic_program libpcap_compile(struct compiler *c, int dlt, const char *text);

bool libpcap_accepts(struct compiler *c, int dlt, const char *text);
