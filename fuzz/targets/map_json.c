/* Map files. What is taken must give a dump that loads back unchanged, and that a reload leaves so.
 */
#include <string.h>

#include "cli/maps/maps.h"
#include "fuzz/targets/targets.h"
#include "fuzz/text.h"

struct subject {
	struct kelp_source source;
	struct kelp_options options;
};

enum { FLAGS = KELP_IN_PROCESS | KELP_INTERPRET };

static void print_tables(const struct maps *maps, bool as_csv)
{
	const struct catalog *catalog = &maps->loader->catalog;
	struct text text;

	text_open(&text);
	for (size_t i = 0; i < catalog->count; i++) {
		struct item *item = &catalog->items[i];
		const struct table_view view = { maps, item, .top = i % 2 * 3, .as_csv = as_csv };

		if (item->is_given && item_has_entries(item))
			require(!maps_print_table(&view, text.stream), "maps: %s has no table",
				item->name);
	}
	text_free(&text);
}

static void write_dump(const struct maps *maps, FILE *dump)
{
	require(!maps_dump(maps, dump) && !fflush(dump), "maps: there is no dump");
}

static void require_same_after_reload(const struct maps *maps, const struct kelp_map_text *text,
				      const struct text *dump)
{
	struct kelp_error error;
	struct text again;

	require(!kelp_loader_read(maps->loader, text, &error) &&
			!kelp_loader_fill(maps->loader, maps->cpus[0], KELP_FILL_REPLACE, &error),
		"maps: the same text cannot replace itself: %s", error.message);
	write_dump(maps, text_open(&again));
	require(!strcmp(dump->bytes, again.bytes), "maps: this dump:\n%s\nis after a reload:\n%s",
		dump->bytes, again.bytes);
	text_free(&again);
}

/* False if the text is refused. */
static bool load_and_dump(const struct subject *subject, const void *bytes, size_t size,
			  struct text *dump)
{
	const struct kelp_map_text text = { "fuzzed", bytes, .size = size };
	struct kelp_options options = subject->options;
	struct kelp *kelp = NULL;
	struct maps maps = { .cpus = &kelp, .cpu_count = 1 };
	bool is_taken;

	require(!maps_describe(&maps, NULL, &subject->source, &options), "cannot read %s",
		subject->source.name);
	if (!kelp_loader_read(maps.loader, &text, NULL)) {
		options.settings = kelp_loader_settings(maps.loader, &options.setting_count);
		kelp = kelp_open(&subject->source, &options, NULL);
	}
	is_taken = kelp && !kelp_loader_fill(maps.loader, kelp, KELP_FILL_ADD, NULL);
	if (is_taken) {
		write_dump(&maps, dump->stream);
		print_tables(&maps, size % 2);
		require_same_after_reload(&maps, &text, dump);
	}
	kelp_close(kelp);
	maps_release(&maps);
	return is_taken;
}

static void try_file(const struct subject *subject, const u8 *bytes, size_t size)
{
	struct text first, second;

	text_open(&first);
	text_open(&second);
	if (load_and_dump(subject, bytes, size, &first)) {
		require(load_and_dump(subject, first.bytes, first.size, &second),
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
					       { .flags = FLAGS, .cpus = 2 } };

	try_file(&pinned, bytes, size);
}
