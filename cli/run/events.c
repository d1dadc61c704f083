/* Events as JSON lines, or as CSV. */
#include "cli/maps/print_value.h"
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

static void print_json(struct writer *out, const struct event_parts *event)
{
	writer_puts(out, "{\"packet\": ");
	if (event->packet)
		writer_decimal(out, event->packet);
	else
		writer_puts(out, "null");
	writer_puts(out, ", \"time_ns\": \"");
	writer_decimal(out, event->time_ns);
	writer_putc(out, '"');
	if (event->map) {
		writer_puts(out, ", \"map\": ");
		print_name(out, event->map->name);
	}
	if (event->value) {
		writer_puts(out, ", \"value\": ");
		print_value(out, &event->map->value, event->value);
	}
	if (event->print) {
		writer_puts(out, ", \"print\": ");
		print_string(out, event->print, event->print_size);
	}
	if (event->rest)
		print_bytes(out, event->map ? "hex" : "print_hex", event->rest, event->rest_size);
	if (event->is_clone)
		writer_printf(out, ", \"clone_to\": %u", event->clone_to);
	if (event->frame)
		print_bytes(out, "frame", event->frame, event->frame_size);
	writer_puts(out, "}\n");
}

static void take_message(struct event_parts *parts, const char *text, u32 len)
{
	len -= len && text[len - 1] == '\n';
	if (is_utf8(text, len)) {
		parts->print = text;
		parts->print_size = len;
	} else {
		parts->rest = (const u8 *)text;
		parts->rest_size = len;
	}
}

static void take_record(struct event_parts *parts, const struct kelp_event *event)
{
	const u8 *bytes = event->data;
	const u32 size = event->size - MIN(event->packet_size, event->size);
	const u32 typed = parts->map->value.size <= size ? parts->map->value.size : 0;

	parts->value = typed ? bytes : NULL;
	parts->rest = !typed || typed < size ? bytes + typed : NULL;
	parts->rest_size = size - typed;
	parts->frame = size < event->size ? bytes + size : NULL;
	parts->frame_size = event->size - size;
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

/* The place in the batch of the packet whose event @seat holds, or NO_PLACE. */
static u32 place_of(const struct seat *seat)
{
	const u64 index = seat->event.packet - seat->ran_before;

	return index >= seat->queued ? NO_PLACE : seat->has_places ? seat->places[index] : index;
}

static int write_event(struct replay *replay, struct writer *out, const struct seat *seat,
		       const struct capture_batch *batch)
{
	const struct kelp_event *event = &seat->event;
	const struct item *map = source_of(&seat->stage->maps.loader->catalog, event);
	struct event_parts parts = { .time_ns = event->time_ns, .map = map };
	const u32 place = place_of(seat);

	if ((batch && place == NO_PLACE) ||
	    !(map || event->kind == KELP_EVENT_PRINT || event->kind == KELP_EVENT_CLONE))
		return report_usage("an event came from no known packet or map");
	if (batch)
		parts.packet =
			batch->skimmed ? batch->first_number + place : capture_number(batch, place);
	if (map) {
		take_record(&parts, event);
	} else if (event->kind == KELP_EVENT_PRINT) {
		take_message(&parts, event->data, event->size);
	} else {
		parts.is_clone = true;
		parts.clone_to = event->source;
		parts.frame = event->data;
		parts.frame_size = event->size;
	}
	if (replay->events_are_csv)
		event_rows_write(&replay->event_rows, &parts, out);
	else
		print_json(out, &parts);
	return STATUS_DONE;
}

int replay_open_events(struct replay *replay)
{
	int status = text_file_open(&replay->events);
	struct writer writer = { .file = replay->events.stream };

	if (status || !replay->events_are_csv)
		return status;
	status = programs_describe(replay);
	if (status)
		return status;
	for_each_stage(stage, replay)
		event_rows_add(&replay->event_rows, &stage->maps.loader->catalog);
	event_rows_start(&replay->event_rows, &writer);
	writer_release(&writer);
	return status;
}

/* The seat with the earliest event. For one packet, that of the earlier program comes first. */
static struct seat *next_in_order(const struct crew *crew, u32 last)
{
	struct seat *first = NULL;

	for_each_seat(seat, crew)
		if (seat->holds_event && (!first || place_of(seat) < place_of(first)))
			first = seat;
	return first && (place_of(first) <= last || place_of(first) == NO_PLACE) ? first : NULL;
}

int replay_write_events(struct replay *replay, const struct capture_batch *batch, u32 last)
{
	struct writer writer = { .file = replay->events.stream };
	struct seat *seat = next_in_order(&replay->crew, last);
	const bool is_on_terminal = seat && replay->events.is_terminal;
	int status = seat && writer.file ? programs_describe(replay) : STATUS_DONE;

	if (is_on_terminal)
		progress_hold();
	for (; seat && !status; seat = next_in_order(&replay->crew, last)) {
		replay->tally.events++;
		if (writer.file)
			status = write_event(replay, &writer, seat, batch);
		seat->holds_event = false;
		seat_peek(seat);
	}
	writer_release(&writer);
	if (is_on_terminal)
		progress_release();
	return status;
}
