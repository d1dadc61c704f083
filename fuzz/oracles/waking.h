/*
 * The Soundness oracle for frames that come from a file. Nobody knows where their pointers came
 * from, so it checks the facts on numbers and jumps, and that each access stays in one place.
 */
#pragma once

#include "runtime/instance.h"

/* Watches the interpreter run the program of @facts, until the next call. */
void waking_watch(struct instance *instance, const struct facts *facts);
