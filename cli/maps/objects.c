/*
 * The heap in a dump: a flat list of objects that name each other as "@N", so that
 * neither cycles nor long lists need nesting. The snapshot comes from the sandbox, so
 * an object whose size does not suit its class is shown as bytes.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/maps/maps.h"
#include "cli/maps/print_value.h"
#include "cli/report.h"
#include "shapes/literal.h"

enum { WORD = sizeof(u64), BIG_WORDS = 4, BIG_DIGITS = 80 };

void print_reference(struct writer *out, const u8 *bytes)
{
	s64 word;

	memcpy(&word, bytes, sizeof(word));
	if (!word)
		writer_puts(out, "null");
	else if (!(word & 1))
		writer_printf(out, "\"@%" PRIu64 "\"", (u64)word / WORD);
	else if ((u64)llabs(word >> 1) > MAX_EXACT_NUMBER)
		writer_printf(out, "\"%" PRId64 "\"", word >> 1);
	else
		writer_printf(out, "%" PRId64, word >> 1);
}

static void print_big(struct writer *out, const u8 *bytes)
{
	const bool is_negative = bytes[BIG_WORDS * WORD - 1] >> 7;
	char digits[BIG_DIGITS] = "", *first = digits + sizeof(digits) - 1;
	u64 words[BIG_WORDS];
	bool carry = true;

	memcpy(words, bytes, sizeof(words));
	for (int i = 0; is_negative && i < BIG_WORDS; i++) {
		words[i] = ~words[i] + carry;
		carry &= !words[i];
	}
	do {
		u128 rest = 0;

		for (int i = BIG_WORDS; i--; rest %= 10) {
			rest = rest << 64 | words[i];
			words[i] = (u64)(rest / 10);
		}
		*--first = (char)('0' + (int)rest);
	} while (!bytes_are_zero((const u8 *)words, sizeof(words)));
	writer_printf(out, "\"%s%s\"", is_negative ? "-" : "", first);
}

static void print_contents(struct writer *out, const struct shape *declared,
			   const struct kelp_object *object)
{
	const struct shape boxed = { .kind = SHAPE_FLOAT, .size = sizeof(double) };
	const u8 *bytes = (const u8 *)(object + 1);

	if (object->class_id == KELP_CLASS_ARRAY) {
		writer_putc(out, '[');
		for (u32 i = 0; i < object->size / WORD; i++) {
			writer_puts(out, i ? ", " : "");
			print_reference(out, bytes + (size_t)i * WORD);
		}
		writer_putc(out, ']');
	} else if (object->class_id == KELP_CLASS_BIG && object->size == BIG_WORDS * WORD) {
		print_big(out, bytes);
	} else if (object->class_id == KELP_CLASS_DOUBLE && object->size == boxed.size) {
		print_value(out, &boxed, bytes);
	} else if (object->size && object->size == declared->size) {
		print_value(out, declared, bytes);
	} else {
		writer_putc(out, '"');
		print_hex(out, bytes, object->size);
		writer_putc(out, '"');
	}
}

static void print_objects(struct writer *out, const json_t *classes, const struct shape *shapes,
			  const struct kelp_buffer *image)
{
	const char *lead = "\n    ";

	writer_putc(out, '{');
	for (size_t at = 0; at < image->size;) {
		const struct kelp_object *object = (const void *)(image->data + at);
		const json_t *class = json_array_get(classes, object->class_id);

		at += sizeof(*object);
		if (class) {
			writer_printf(out, "%s\"@%zu\": {\"class\": ", lead, at / WORD);
			print_name(out, string_at(class, "name"));
			writer_puts(out, ", \"value\": ");
			print_contents(out, &shapes[object->class_id], object);
			writer_putc(out, '}');
			lead = ",\n    ";
		}
		at += ALIGN_UP((size_t)object->size, WORD);
	}
	writer_puts(out, "\n  }");
}

int maps_print_heap(const struct maps *maps, struct writer *out, const struct kelp_buffer *image)
{
	const json_t *classes = json_object_get(maps->loader->catalog.description, "classes");
	const json_t *types = json_object_get(maps->loader->catalog.description, "types");
	const size_t count = json_array_size(classes);
	struct shape *shapes = calloc(count + 1, sizeof(*shapes));
	bool is_built = shapes;

	for (size_t i = 0; is_built && i < count; i++) {
		const json_t *class = json_array_get(classes, i);
		const struct place place = { string_at(class, "name"), NULL,
					     number_at(class, "size") };

		is_built = shape_build(&shapes[i], types, type_at(types, class, "type"), place);
	}
	if (is_built)
		print_objects(out, classes, shapes, image);
	for (size_t i = 0; shapes && i < count; i++)
		shape_release(&shapes[i]);
	free(shapes);
	return is_built ? STATUS_DONE : report_errno(HEAP_NAME);
}
