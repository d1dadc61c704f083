/* Events as JSON lines. */
#include <errno.h>

#include "cli/maps/codec.h"
#include "cli/progress.h"
#include "cli/report.h"
#include "cli/run/replay.h"
#include "kelp_tables.h"

static void print_bytes(struct writer *out, const char *name, const u8 *bytes, size_t size)
{
	writer_puts(out, ", ");
	print_name(out, name);
	writer_puts(out, ": \"");
	print_hex(out, bytes, size);
	writer_putc(out, '"');
}

static void print_message(struct writer *out, const char *text, size_t len)
{
	len -= len && text[len - 1] == '\n';
	if (is_utf8(text, len)) {
		writer_puts(out, ", \"print\": ");
		print_string(out, text, len);
	} else {
		print_bytes(out, "print_hex", (const u8 *)text, len);
	}
}

static void print_record(struct writer *out, const struct item *map, const struct kelp_event *event)
{
	const u8 *bytes = event->data;
	u32 size = event->size - MIN(event->packet_size, event->size);
	u32 typed = map->value.size <= size ? map->value.size : 0;

	writer_puts(out, ", \"map\": ");
	print_name(out, map->name);
	if (typed) {
		writer_puts(out, ", \"value\": ");
		print_value(out, &map->value, bytes);
	}
	if (!typed || typed < size)
		print_bytes(out, "hex", bytes + typed, size - typed);
	if (size < event->size)
		print_bytes(out, "frame", bytes + size, event->size - size);
}

/* The map whose value describes @event, or NULL if it needs none or the worker is wrong. */
static const struct item *source_of(const struct catalog *catalog, const struct kelp_event *event)
{
	if (event->kind == KELP_EVENT_TUNNEL)
		return catalog_find(catalog, KELP_TUNNELS, sizeof(KELP_TUNNELS) - 1);
	if (event->kind != KELP_EVENT_RING && event->kind != KELP_EVENT_PERF)
		return NULL;
	return event->source < catalog->map_count ? &catalog->items[event->source] : NULL;
}

static int write_event(struct replay *replay, struct writer *out, const struct kelp_event *event)
{
	const struct item *map = source_of(&replay->maps.catalog, event);
	u64 index = event->packet - replay->ran_before;

	if ((index >= replay->ran_now && !replay->is_flushing) ||
	    !(map || event->kind == KELP_EVENT_PRINT || event->kind == KELP_EVENT_CLONE))
		return report_usage("an event came from no known packet or map");
	writer_puts(out, "{\"packet\": ");
	if (replay->is_flushing)
		writer_puts(out, "null");
	else
		writer_decimal(out, replay->first_number +
					    (replay->has_places ? replay->places[index] : index));
	writer_puts(out, ", \"time_ns\": \"");
	writer_decimal(out, event->time_ns);
	writer_putc(out, '"');
	if (map) {
		print_record(out, map, event);
	} else if (event->kind == KELP_EVENT_PRINT) {
		print_message(out, event->data, event->size);
	} else {
		writer_printf(out, ", \"clone_to\": %u", event->source);
		print_bytes(out, "frame", event->data, event->size);
	}
	writer_puts(out, "}\n");
	return STATUS_DONE;
}

/* Sets @is_holding once it has put the progress line aside. */
static int take_events(struct replay *replay, struct writer *out, bool *is_holding)
{
	struct kelp_event event;
	int found, status = STATUS_DONE;

	while (!status && (found = kelp_next_event(replay->kelp, &event))) {
		replay->has_lost_worker = found == -EPIPE;
		if (found < 0)
			return replay->has_lost_worker ?
				       STATUS_DONE :
				       report_error(kelp_last_error(replay->kelp));
		replay->tally.events++;
		if (replay->events.is_terminal && !*is_holding) {
			progress_hold();
			*is_holding = true;
		}
		if (out->file)
			status = replay_describe(replay) ?: write_event(replay, out, &event);
	}
	return status;
}

int replay_write_events(struct replay *replay)
{
	struct writer writer = { .file = replay->events.stream };
	bool is_holding = false;
	int status;

	if (!(replay->info->flags & KELP_INFO_EMITS_EVENTS))
		return STATUS_DONE;
	status = take_events(replay, &writer, &is_holding);
	writer_release(&writer);
	if (is_holding)
		progress_release();
	return status;
}
