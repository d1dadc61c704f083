/*
 * Tests of a cross build run under qemu-user, which refuses seccomp filters and so has no sandbox.
 *
 * There, every open that a test makes gets KELP_IN_PROCESS, and every run of `kelp` gets
 * --no-sandbox. The programs of tests/sandbox/ are left to scripts/test-arm64-kernel.
 */
#pragma once

#include "base/types.h"

/* Whether KELP_TEST_EMULATOR names an emulator; `make test` sets it. */
bool is_emulated(void);

/* Skips the test if it is emulated. @what names what the emulator lacks. */
void require_real_kernel(const char *what);

/* The folder of the `kelp` that tests run, and its path. */
const char *command_dir(void);
const char *command_path(void);
