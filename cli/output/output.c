#include "cli/output/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "cli/capture/live.h"
#include "cli/feed/convert.h"
#include "cli/files.h"
#include "cli/report.h"

#define for_each_output(output, outputs)                           \
	for (__typeof__(&(outputs)->at[0]) output = (outputs)->at; \
	     output < (outputs)->at + (outputs)->count; output++)

void outputs_init(struct outputs *outputs, const struct capture_job *job)
{
	for (int route = 0; route < CAPTURE_MAX_OUTPUTS; route++)
		if (job->outputs[route])
			outputs->at[outputs->count++] =
				(struct output){ job->outputs[route], route, &job->output_rules,
						 job->live, .sink.fd = -1 };
}

static bool is_created(const struct output *output)
{
	return output->sink.path;
}

static int open_file(struct output *output)
{
	const struct rotation_rule *rule = &output->rules->rotation;

	if (!rotation_is_wanted(rule))
		return sink_open(&output->sink, output->pattern, O_TRUNC);
	return rotation_name(rule, &output->rotation, output->pattern, output->path) ?:
		       files_check_new_output(output->path)			     ?:
		       sink_open(&output->sink, output->path, O_TRUNC);
}

static int write_waiting(struct output *output)
{
	int status = STATUS_DONE;
	u8 piece[BUFSIZ];

	if (fseek(output->waiting, 0, SEEK_SET))
		return report_errno("temporary file");
	while (!status && !feof(output->waiting)) {
		size_t size = fread(piece, 1, sizeof(piece), output->waiting);

		if (ferror(output->waiting))
			return report_errno("temporary file");
		status = sink_write(&output->sink, piece, size);
	}
	return status;
}

static int create(struct output *output, u64 second)
{
	output->rotation.period_start = second;
	return open_file(output) ?: output->waiting ? write_waiting(output) : STATUS_DONE;
}

int outputs_create(struct outputs *outputs)
{
	for_each_output(output, outputs) {
		const bool awaits_time = output->rules->rotation.seconds && !output->live;

		if (output->may_create)
			continue;
		output->may_create = true;
		if (!awaits_time && create(output, time(NULL)))
			return STATUS_BAD_INPUT;
	}
	return STATUS_DONE;
}

static int write_or_hold(struct output *output, const u8 *bytes, size_t size)
{
	if (!size)
		return STATUS_DONE;
	if (is_created(output))
		return sink_write(&output->sink, bytes, size);
	if (!output->waiting)
		output->waiting = tmpfile();
	if (!output->waiting || fwrite(bytes, 1, size, output->waiting) != size)
		return report_errno("temporary file");
	return STATUS_DONE;
}

static int write_snapped(struct output *output)
{
	const size_t size = output->snapped.size;

	output->snapped.size = 0;
	return write_or_hold(output, output->snapped.data, size);
}

static int end(struct output *output)
{
	const u64 count = output->rules->rotation.count;

	output->has_ended = true;
	report("%s: the last of %" PRIu64 " period%s is over", output->path, count,
	       count == 1 ? "" : "s");
	return write_snapped(output) ?: sink_close(&output->sink);
}

static int move_on(struct output *output)
{
	output->size = output->preamble.size;
	return write_snapped(output)		 ?:
		       sink_close(&output->sink) ?:
		       open_file(output)	 ?:
		       sink_write(&output->sink, output->preamble.data, output->preamble.size);
}

static int prepare_for_packet(struct output *output, u64 second)
{
	const u64 size = output->has_packets ? output->size : 0;

	if (!is_created(output))
		return output->may_create ? create(output, second) : STATUS_DONE;
	switch (rotation_advance(&output->rules->rotation, &output->rotation, output->pattern,
				 second, size)) {
	case ROTATION_MOVES_ON:
		return move_on(output);
	case ROTATION_ENDS:
		return end(output);
	default:
		return STATUS_DONE;
	}
}

static void take_record(struct output *output, const struct record *record)
{
	const size_t start = output->snapped.size;
	size_t size;

	if (output->rules->snap_length)
		records_put_snapped(&output->records, record, output->rules->snap_length,
				    &output->snapped);
	else
		bytes_append(&output->snapped, record->bytes, record->size);
	size = output->snapped.size - start;
	output->size += size;
	output->has_packets |= record->kind == RECORD_PACKET;
	if (record->kind == RECORD_START)
		output->preamble.size = 0;
	if (record->kind == RECORD_START || record->kind == RECORD_PREAMBLE)
		bytes_append(&output->preamble, output->snapped.data + start, size);
}

/* An interface may still hand over packets of a period for a while after it. */
static bool has_ended_in_silence(const struct output *output)
{
	return output->live && is_created(output) &&
	       rotation_has_ended(&output->rules->rotation, &output->rotation,
				  time(NULL) - 1 - live_delay_ms(output->live) / 1000);
}

static int write_each_record(struct output *output, const struct bytes *bytes)
{
	struct record record;

	if (!bytes->size && has_ended_in_silence(output))
		return end(output);
	for (size_t at = 0; at < bytes->size; at += record.size) {
		record = records_next(&output->records, bytes->data + at);
		if (record.kind == RECORD_PACKET && prepare_for_packet(output, record.second))
			return STATUS_BAD_INPUT;
		if (output->has_ended)
			return STATUS_DONE;
		take_record(output, &record);
	}
	return write_snapped(output);
}

static int write_output(struct output *output, const struct bytes *bytes)
{
	const struct output_rules *rules = output->rules;
	const int status = rules->snap_length || rotation_is_wanted(&rules->rotation) ?
				   write_each_record(output, bytes) :
				   write_or_hold(output, bytes->data, bytes->size);

	return status ?: rules->is_urgent ? sink_flush(&output->sink) : STATUS_DONE;
}

int outputs_write(struct outputs *outputs, const struct bytes bytes[CAPTURE_MAX_OUTPUTS])
{
	for_each_output(output, outputs)
		if (!output->has_ended && write_output(output, &bytes[output->route]))
			return STATUS_BAD_INPUT;
	return STATUS_DONE;
}

/* What waits is a header at most. */
int outputs_convert(struct outputs *outputs)
{
	for (struct output *output = outputs->at; output < outputs->at + outputs->count; output++) {
		if (output->waiting)
			fclose(output->waiting);
		output->waiting = NULL;
		if (is_created(output) && !output->has_ended && convert_to_pcapng(&output->sink))
			return STATUS_BAD_INPUT;
	}
	return STATUS_DONE;
}

int outputs_close(struct outputs *outputs)
{
	int status = STATUS_DONE;

	for_each_output(output, outputs) {
		if (output->waiting)
			fclose(output->waiting);
		status = sink_close(&output->sink) ?: status;
		records_release(&output->records);
		free(output->snapped.data);
		free(output->preamble.data);
	}
	return status;
}

bool outputs_are_unread(const struct outputs *outputs)
{
	for_each_output(output, outputs)
		if (!output->sink.is_closed_pipe)
			return false;
	return outputs->count;
}

bool outputs_have_ended(const struct outputs *outputs)
{
	for_each_output(output, outputs)
		if (!output->has_ended)
			return false;
	return outputs->count;
}
