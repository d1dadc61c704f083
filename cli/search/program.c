#include "cli/search/program.h"

#include <stdlib.h>

/* The Makefile names the built search.bpf.c in SEARCH_OBJECT. */
__asm__(".pushsection .rodata\n"
	".balign 8\n"
	".hidden search_object, search_object_end\n"
	".globl search_object, search_object_end\n"
	"search_object: .incbin \"" SEARCH_OBJECT "\"\n"
	"search_object_end:\n"
	".popsection");

extern __attribute__((visibility("hidden"))) const u8 search_object[], search_object_end[];

static int fill(struct kelp *kelp, const char *map, const struct strings *strings)
{
	struct kelp_elements elements = {
		.keys = strings->at,
		.values = must_resize(NULL, strings->count, sizeof(u32)),
		.key_size = sizeof(*strings->at),
		.value_size = sizeof(u32),
		.count = strings->count,
	};
	int err;

	memset(elements.values, 0, strings->count * sizeof(u32));
	err = kelp_map_write(kelp, map, &elements, KELP_UPDATE_ANY);
	free(elements.values);
	return err ? report_error(kelp_last_error(kelp)) : STATUS_DONE;
}

int search_program_open(struct kelp **kelp, u32 task, const struct strings *strings,
			struct kelp_options options)
{
	const bool searches = task & (SEARCH_EXACTLY | SEARCH_IN_ANY_CASE);
	const char *map = task & SEARCH_IN_ANY_CASE ? "any_case" : "exact";
	const struct kelp_setting settings[] = { { "task", &task, sizeof(task) },
						 { map, NULL, searches ? strings->count : 1 } };
	const struct kelp_source source = { .name = "the search",
					    .bytes = search_object,
					    .size = search_object_end - search_object,
					    .format = KELP_FORMAT_ELF };
	struct kelp_error error;

	options.settings = settings;
	options.setting_count = ARRAY_SIZE(settings);
	*kelp = kelp_open(&source, &options, &error);
	if (!*kelp)
		return report_error(&error);
	return searches ? fill(*kelp, map, strings) : STATUS_DONE;
}
