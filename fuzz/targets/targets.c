#include "fuzz/targets/targets.h"

#include <stdlib.h>
#include <string.h>

#include "fuzz/finding.h"
#include "fuzz/generator/generate.h"

const struct fuzz_target fuzz_targets[] = {
	{ "program", fuzz_program, generate_program },
	{ "instructions", fuzz_instructions, show_instructions },
	{ "assembly", fuzz_assembly, show_assembly },
	{ "elf", fuzz_elf, show_elf },
	{ "classic", fuzz_classic, show_classic },
	{ "listing", fuzz_classic_text, NULL },
	{ "expression", fuzz_expression, NULL },
	{ "words", fuzz_expression_text, NULL },
	{ "rules", fuzz_rules, NULL },
	{ "list", fuzz_list_file, NULL },
	{ "capture", fuzz_capture, NULL },
	{ "skim", fuzz_skim, NULL },
	{ "packet", fuzz_packet, NULL },
	{ "maps", fuzz_map_json, NULL },
	{ "dump", fuzz_map_dump, NULL },
	{ "flows", fuzz_flows, NULL },
	{ "streams", fuzz_streams, NULL },
	{ "strings", fuzz_strings, NULL },
	{ "prefixes", fuzz_prefixes, NULL },
	{ "sharing", fuzz_sharing, NULL },
	{ "saved", fuzz_saved, NULL },
	{ "frozen", fuzz_frozen, show_frozen },
	{ "sequence", fuzz_sequence, NULL },
	{ "replies", fuzz_replies, NULL },
	{ "served", fuzz_served, NULL },
	{ "api", fuzz_api, NULL },
	{ 0 },
};

const struct fuzz_target *target_named(const char *name)
{
	for (const struct fuzz_target *target = fuzz_targets; target->name; target++)
		if (!strcmp(target->name, name))
			return target;
	return NULL;
}

void target_run(const struct fuzz_target *target, const void *bytes, size_t size)
{
	u8 *copy = malloc(size ?: 1);

	require(copy, "out of memory");
	target->run(memcpy(copy, bytes, size), size);
	free(copy);
}
