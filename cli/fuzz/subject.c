#include "cli/fuzz/subject.h"

#include <pcap/dlt.h>
#include <stdlib.h>

#include "cli/expression.h"
#include "cli/fuzz/digest.h"
#include "cli/input.h"
#include "cli/run/replay.h"

void arrivals_of(struct arrivals *arrivals, const struct sequence *sequence, u64 start_ns)
{
	arrivals->count = 0;
	for (const struct step *step = sequence->steps; step < sequence->steps + sequence->count;
	     step++) {
		for (u32 copy = 0; copy < step->copies; copy++) {
			start_ns += step->gap_ns;
			arrivals->frames[arrivals->count] = &step->frame;
			arrivals->times_ns[arrivals->count++] = start_ns;
		}
	}
}

int subject_report_failure(const struct subject *subject)
{
	return report_error(kelp_last_error(subject->kelp));
}

static size_t room_for(const struct subject *subject, u32 len)
{
	return ALIGN_UP((size_t)subject->rooms.head + len + subject->rooms.tail, CACHE_LINE);
}

static int open_handle(struct subject *subject, const struct args *args)
{
	struct kelp_options options = subject->options;
	struct kelp_error error;

	maps_settle(&subject->maps);
	options.settings = subject->maps.settings;
	options.setting_count = subject->maps.setting_count;
	subject->kelp = kelp_open(&subject->source, &options, &error);
	if (!subject->kelp)
		return report_error(&error);
	subject->maps.cpus = &subject->kelp;
	subject->maps.cpu_count = 1;
	subject->info = kelp_get_info(subject->kelp);
	subject->scheme = verdict_scheme(subject->info->type);
	if (subject->info->flags & KELP_INFO_RESIZES_PACKETS)
		subject->rooms = rooms_choose(args, subject->info->type);
	subject->memory = kelp_alloc(subject->kelp, MAX_PACKETS * room_for(subject, MAX_FRAME));
	if (!subject->memory ||
	    kelp_get_places(subject->kelp, &subject->places, &subject->place_count))
		return subject_report_failure(subject);
	return subject->place_count ? STATUS_DONE :
				      report_usage("%s has no code", subject->source.name);
}

static int read_maps(struct subject *subject, const struct args *args)
{
	struct maps *maps = &subject->maps;
	int status = maps_describe(maps, NULL, &subject->source, &subject->options);

	for (int i = 0; i < args->times[OPT_MAP_SIZE] && !status; i++)
		status = maps_apply(maps, args->values[OPT_MAP_SIZE][i], maps_set_size);
	return status ?: maps_read(maps, args->values[OPT_MAPS], args->times[OPT_MAPS]);
}

static bool has_timers(const struct subject *subject)
{
	const json_t *programs =
		json_object_get(subject->maps.loader->catalog.description, "programs");

	for (size_t i = 0; i < json_array_size(programs); i++) {
		const json_t *helpers = json_object_get(json_array_get(programs, i), "helpers");

		for (size_t j = 0; j < json_array_size(helpers); j++)
			if (!strcmp(json_string_value(json_array_get(helpers, j)) ?: "",
				    "timer_start"))
				return true;
	}
	return false;
}

int subject_open(struct subject *subject, const char *path, const struct args *args,
		 const struct kelp_options *options)
{
	struct kelp_buffer program;
	u64 ingress = DEFAULT_INGRESS;
	int status = args_number(args, OPT_INGRESS, 1, UINT32_MAX, &ingress) ?:
			     input_read(path, KELP_MAX_SOURCE, &program);

	if (status)
		return status;
	subject->path = path;
	subject->ingress = (u32)ingress;
	subject->source = (struct kelp_source){ path, program.data, .size = program.size };
	subject->options = *options;
	subject->options.flags &= ~KELP_EXPR_DEEP;
	status = read_maps(subject, args) ?: open_handle(subject, args);
	status = status ?: maps_fill(&subject->maps, KELP_FILL_ADD);
	subject->can_wake =
		!status && (subject->info->flags & KELP_INFO_FLOWS || has_timers(subject));
	return status ?: kelp_mark(subject->kelp) ? subject_report_failure(subject) : STATUS_DONE;
}

int subject_open_expression(struct subject *subject, const char *text, const struct args *args)
{
	struct kelp_source source = expression_source(args, text);
	struct kelp_options options = {
		.flags = (args->kelp.flags & (KELP_IN_PROCESS | KELP_EXPR_DEEP)) | KELP_EXPR_FILES
	};
	struct kelp_error error;
	struct kelp_buffer code;
	int err;

	source.dlt = DLT_EN10MB;
	err = kelp_report(&source, &options, KELP_REPORT_COMPILED, &code, &error);
	subject->source = (struct kelp_source){ source.name, code.data, code.size,
						.format = KELP_FORMAT_COMPILED };
	subject->options = options;
	subject->options.flags |= KELP_COVER;
	return err ? report_error(&error) : open_handle(subject, args);
}

void subject_close(struct subject *subject)
{
	kelp_close(subject->kelp);
	maps_release(&subject->maps);
	free(subject->compared);
	free((void *)subject->source.bytes);
}

/* An expression has no state. */
int subject_rewind(struct subject *subject)
{
	return subject->path && kelp_rewind(subject->kelp) ? subject_report_failure(subject) :
							     STATUS_DONE;
}

/* The next packet that the handle has numbered is at @start. */
static int digest_events(struct subject *subject, u32 start, u32 end)
{
	struct kelp_event event;
	int got;

	while ((got = kelp_next_event(subject->kelp, &event)) > 0) {
		u64 *digest =
			&subject->event_digests[start + MIN(event.packet - subject->packets_run,
							    end - start)];

		*digest = digest_bytes(*digest + event.kind, event.data, event.size);
	}
	return got ? subject_report_failure(subject) : STATUS_DONE;
}

static void lay_out(struct subject *subject, const struct arrivals *arrivals, u32 start, u32 end)
{
	const struct rooms rooms = subject->rooms;
	u8 *room = start ? subject->next_room : subject->memory;

	for (u32 i = start; i < end; i++) {
		const struct frame *frame = arrivals->frames[i];

		subject->packets[i] = (struct kelp_packet){
			.data = memcpy(room + rooms.head, frame->bytes, frame->len),
			.len = frame->len,
			.wire_len = frame->len,
			.time_ns = arrivals->times_ns[i],
			.headroom = rooms.head,
			.tailroom = rooms.tail,
			.ingress = subject->ingress,
		};
		room += room_for(subject, frame->len);
	}
	subject->next_room = room;
	rooms_fit(rooms, subject->packets + start, end - start);
	memset(subject->event_digests + start, 0, (end - start + 1) * sizeof(u64));
}

int subject_run(struct subject *subject, const struct arrivals *arrivals, u32 start, u32 end)
{
	int status;

	lay_out(subject, arrivals, start, end);
	if (kelp_run(subject->kelp, subject->packets + start, end - start,
		     subject->verdicts + start))
		return subject_report_failure(subject);
	status = digest_events(subject, start, end);
	subject->packets_run += end - start;
	return status;
}

int subject_end_flows(struct subject *subject, const struct arrivals *arrivals)
{
	int status = STATUS_DONE, is_paused = subject->info->flags & KELP_INFO_FLOWS;

	while (is_paused && !status) {
		is_paused = kelp_flush(subject->kelp);
		status = is_paused < 0 ? subject_report_failure(subject) :
					 digest_events(subject, arrivals->count, arrivals->count);
	}
	return status;
}

int subject_take_counts(struct subject *subject)
{
	return kelp_take_counts(subject->kelp, &subject->counts, &subject->count_count) ?
		       subject_report_failure(subject) :
		       STATUS_DONE;
}

bool subject_has_status(const struct subject *subject, u32 count, u32 statuses)
{
	for (u32 i = 0; i < count; i++)
		if (BIT(subject->packets[i].status) & statuses)
			return true;
	return false;
}

/* Each further packet might cost all the fuel again. Pieces double, so few calls are added. */
static int run_while_fuelled(struct subject *subject, struct arrivals *arrivals)
{
	enum { FIRST_PIECE = 16 };
	int status = STATUS_DONE;

	for (u32 start = 0, end; start < arrivals->count && !status; start = end) {
		end = MIN(2 * start + FIRST_PIECE, arrivals->count);
		status = subject_run(subject, arrivals, start, end);
		if (subject_has_status(subject, end, BIT(KELP_STATUS_OUT_OF_FUEL)))
			arrivals->count = end;
	}
	return status;
}

int subject_try(struct subject *subject, struct arrivals *arrivals, enum patience patience)
{
	int status = subject_rewind(subject);

	if (!status && patience == UNTIL_OUT_OF_FUEL && arrivals->count &&
	    subject->info->flags & KELP_INFO_SPENDS_FUEL)
		status = run_while_fuelled(subject, arrivals);
	else if (!status)
		status = subject_run(subject, arrivals, 0, arrivals->count);
	return status ?: subject_end_flows(subject, arrivals) ?: subject_take_counts(subject);
}
