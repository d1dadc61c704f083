#include "cli/mutator/plugin.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/mutator/mutate.h"

struct plugin {
	struct chooser chooser;
	struct dictionary dictionary;
	struct sequence sequence, other;
	u8 encoded[MAX_ENCODED];
};

/* afl-fuzz does not look at the result, so a failure has to end it. */
struct plugin *afl_custom_init(UNUSED void *afl, unsigned seed)
{
	struct plugin *plugin = malloc(sizeof(*plugin));
	FILE *file = fopen(getenv(DICTIONARY_VARIABLE) ?: "", "re");

	if (!plugin || !file || !fread(&plugin->dictionary, sizeof(plugin->dictionary), 1, file)) {
		perror("kelp's dictionary");
		exit(EXIT_FAILURE);
	}
	fclose(file);
	plugin->chooser = (struct chooser){ { seed }, &plugin->dictionary };
	return plugin;
}

void afl_custom_deinit(struct plugin *plugin)
{
	free(plugin);
}

size_t afl_custom_fuzz(struct plugin *plugin, const u8 *input, size_t size, u8 **changed,
		       const u8 *other, size_t other_size, size_t most)
{
	sequence_decode(&plugin->sequence, input, size, 0);
	sequence_decode(&plugin->other, other, other ? other_size : 0, 0);
	mutate(&plugin->chooser, &plugin->sequence, &plugin->other);
	*changed = plugin->encoded;
	size = sequence_encode(&plugin->sequence, plugin->encoded);
	return MIN(size, most);
}
