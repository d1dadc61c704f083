/*
 * The library shows keys and values in hex, since only the command knows their notations. A call
 * on a map is a line such as "      64: bpf_map_lookup_elem(MAP, key HEX): hit, value HEX".
 */
#include <stdlib.h>

#include "cli/maps/print_value.h"
#include "cli/report.h"
#include "cli/trace/trace.h"
#include "shapes/literal.h"

#define FOUND_MAP "): hit, map "

struct teller {
	struct writer out;
	const struct catalog *catalog;
	const struct item *inner; /* the shape of the last map that was found in another */
};

/* Returns what follows "PC: HELPER(", or NULL for another kind of line. */
static char *find_arguments(char *line)
{
	int end = 0;

	sscanf(line, " %*[0-9]: %*[a-z0-9_](%n", &end);
	return end ? line + end : NULL;
}

/* Prints up to any @label and the hex after that, if it fits @shape. Returns what is left. */
static char *tell_bytes(struct teller *teller, char *text, const char *label,
			const struct shape *shape)
{
	char *hex = strstr(text, label), *digits;
	size_t len;
	u8 *bytes;

	if (!hex)
		return text;
	hex += strlen(label);
	len = strspn(hex, "0123456789abcdef");
	if (!len || len != 2 * (size_t)shape->size)
		return text;
	digits = must_copy(hex);
	digits[len] = '\0';
	bytes = must_resize(NULL, shape->size, 1);
	literal_hex(digits, bytes, shape->size);
	writer_write(&teller->out, text, hex - text);
	print_value(&teller->out, shape, bytes);
	free(bytes);
	free(digits);
	return hex + len;
}

static void tell_line(struct teller *teller, char *line)
{
	const char *name = find_arguments(line);
	const struct item *map =
		name ? catalog_find(teller->catalog, name, strcspn(name, ",)")) ?: teller->inner :
		       NULL;

	if (map && strstr(name, FOUND_MAP))
		teller->inner = map->inner;
	if (map) {
		line = tell_bytes(teller, line, ", key ", &map->key);
		line = tell_bytes(teller, line, ", value ", &map->value);
	}
	writer_puts(&teller->out, line);
}

void trace_print(FILE *out, const char *text, const struct maps *maps)
{
	struct teller teller = { 0 };
	char *copy, *rest;

	if (!maps || !maps->loader) {
		print_safely(out, text);
		return;
	}
	teller.catalog = &maps->loader->catalog;
	for (rest = copy = must_copy(text); rest;) {
		tell_line(&teller, strsep(&rest, "\n"));
		writer_putc(&teller.out, rest ? '\n' : '\0');
	}
	print_safely(out, teller.out.start);
	writer_release(&teller.out);
	free(copy);
}
