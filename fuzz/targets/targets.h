/* The fuzz targets. Each takes any bytes, and returns unless it has a finding. */
#pragma once

#include <stdio.h>

#include "base/types.h"

typedef void target_fn(const u8 *bytes, size_t size);

struct fuzz_target {
	const char *name;
	target_fn *run;
	/* Writes an input as assembly that the assembly target takes; NULL if it is no program. */
	void (*show)(const u8 *bytes, size_t size, FILE *out);
};

/* NULL if there is none of that name. */
const struct fuzz_target *target_named(const char *name);

/* The last has no name. */
extern const struct fuzz_target fuzz_targets[];

/* Runs @target on a copy of exactly @size bytes, so that sanitizers see a read past them. */
void target_run(const struct fuzz_target *target, const void *bytes, size_t size);

target_fn fuzz_program, fuzz_instructions, fuzz_assembly, fuzz_elf, fuzz_classic, fuzz_classic_text,
	fuzz_capture, fuzz_skim, fuzz_expression, fuzz_expression_text, fuzz_rules, fuzz_list_file,
	fuzz_packet, fuzz_map_json, fuzz_map_dump, fuzz_flows, fuzz_streams, fuzz_strings,
	fuzz_prefixes, fuzz_sharing, fuzz_saved, fuzz_frozen, fuzz_sequence, fuzz_replies,
	fuzz_served, fuzz_api;

void show_instructions(const u8 *bytes, size_t size, FILE *out);
void show_assembly(const u8 *bytes, size_t size, FILE *out);
void show_elf(const u8 *bytes, size_t size, FILE *out);
void show_frozen(const u8 *bytes, size_t size, FILE *out);
void show_classic(const u8 *bytes, size_t size, FILE *out);
