/* The files of `kelp run --maps`. What is taken must give a dump that loads back unchanged. */
#include <string.h>

#include "cli/maps/maps.h"
#include "fuzz/memory_file.h"
#include "fuzz/targets/targets.h"
#include "fuzz/text.h"

struct subject {
	struct kelp_source source;
	struct kelp_options options;
};

enum { FLAGS = KELP_IN_PROCESS | KELP_INTERPRET };

static void print_tables(const struct maps *maps, struct kelp *kelp, bool as_csv)
{
	struct text text;

	text_open(&text);
	for (size_t i = 0; i < maps->catalog.count; i++) {
		struct item *item = &maps->catalog.items[i];
		const struct table_view view = { item, .top = i % 2 * 3, .as_csv = as_csv };

		if (item->is_given && item_has_entries(item))
			require(!maps_print_table(maps, kelp, text.stream, &view),
				"maps: %s has no table", item->name);
	}
	text_free(&text);
}

static bool fill_and_dump(const struct subject *subject, struct maps *maps, FILE *dump, bool as_csv)
{
	struct kelp_options options = subject->options;
	struct kelp *kelp;
	bool is_filled;

	options.settings = maps->settings;
	options.setting_count = maps->setting_count;
	kelp = kelp_open(&subject->source, &options, NULL);
	is_filled = kelp && !maps_fill(maps, kelp);
	if (is_filled) {
		require(!maps_dump(maps, kelp, &(struct kelp_buffer){ 0 }, dump) && !fflush(dump),
			"maps: there is no dump");
		print_tables(maps, kelp, as_csv);
	}
	kelp_close(kelp);
	return is_filled;
}

/* False if the text is refused. */
static bool load_and_dump(const struct subject *subject, const void *bytes, size_t size, FILE *dump)
{
	const struct memory_file file = memory_file_of(bytes, size);
	struct maps maps = { 0 };
	bool is_taken;

	require(!catalog_inspect(&maps.catalog, &subject->source, &subject->options),
		"cannot read %s", subject->source.name);
	is_taken = !maps_parse(&maps, file.path, NULL) &&
		   fill_and_dump(subject, &maps, dump, size % 2);
	maps_release(&maps);
	close(file.fd);
	return is_taken;
}

static void try_file(const struct subject *subject, const u8 *bytes, size_t size)
{
	struct text first, second;

	text_open(&second);
	if (load_and_dump(subject, bytes, size, text_open(&first))) {
		require(load_and_dump(subject, first.bytes, first.size, second.stream),
			"maps: this dump is refused:\n%s", first.bytes);
		require(!strcmp(first.bytes, second.bytes),
			"maps: this dump:\n%s\nloads back as:\n%s", first.bytes, second.bytes);
	}
	text_free(&first);
	text_free(&second);
}

void fuzz_map_json(const u8 *bytes, size_t size)
{
	static const struct subject shapes = { { .name = FUZZ_PROGS "map_shapes.bpf.o" },
					       { .flags = FLAGS, .program = "entry" } };

	try_file(&shapes, bytes, size);
}

/* bpftool's dumps name no map, so these go to a program whose maps all differ. */
void fuzz_map_dump(const u8 *bytes, size_t size)
{
	static const struct subject pinned = { { .name = FUZZ_PROGS "pinned.bpf.o" },
					       { .flags = FLAGS } };

	try_file(&pinned, bytes, size);
}
