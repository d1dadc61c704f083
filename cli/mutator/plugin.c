#include "cli/mutator/plugin.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/mutator/mutate.h"

struct plugin {
	struct chooser chooser;
	struct sequence sequence, other;
	u8 encoded[MAX_ENCODED];
};

/* afl-fuzz does not look at the result, so a failure has to end it. */
struct plugin *afl_custom_init(UNUSED void *afl, unsigned seed)
{
	struct plugin *plugin = malloc(sizeof(*plugin));
	const int fd = open(getenv(DICTIONARY_VARIABLE) ?: "", O_RDONLY | O_CLOEXEC);
	const void *dictionary =
		mmap(NULL, sizeof(struct dictionary), PROT_READ, MAP_SHARED, fd, 0);

	if (!plugin || dictionary == MAP_FAILED) {
		perror("kelp's dictionary");
		exit(EXIT_FAILURE);
	}
	close(fd);
	plugin->chooser = (struct chooser){ { seed }, dictionary };
	return plugin;
}

void afl_custom_deinit(struct plugin *plugin)
{
	munmap((void *)plugin->chooser.dictionary, sizeof(struct dictionary));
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
