#include "cli/capture/output.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/files.h"
#include "cli/report.h"

static const char *name_of(const char *path)
{
	return is_standard(path) ? "standard output" : path;
}

void outputs_init(struct outputs *outputs, const struct capture_job *job)
{
	for (int i = 0; i < CAPTURE_MAX_OUTPUTS; i++)
		outputs->at[i].path = job->outputs[i];
}

int output_write(struct output *output, const u8 *bytes, size_t size)
{
	while (size && !output->is_closed_pipe) {
		ssize_t written = TEMP_FAILURE_RETRY(write(output->fd, bytes, size));

		if (written < 0) {
			output->is_closed_pipe = errno == EPIPE;
			return errno == EPIPE ? STATUS_DONE : report_errno(name_of(output->path));
		}
		bytes += written;
		size -= written;
	}
	return STATUS_DONE;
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
		status = output_write(output, piece, size);
	}
	return status;
}

int output_create(struct output *output)
{
	if (is_standard(output->path))
		output->fd = dup(STDOUT_FILENO);
	else
		output->fd = open(output->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	if (output->fd < 0)
		return report_errno(name_of(output->path));
	output->created = true;
	if (isatty(output->fd))
		return report_usage("%s is a terminal, and a capture is not text",
				    name_of(output->path));
	widen_pipe(output->fd);
	return output->waiting ? write_waiting(output) : STATUS_DONE;
}

int outputs_create(struct outputs *outputs)
{
	int status = STATUS_DONE;

	for (int i = 0; i < CAPTURE_MAX_OUTPUTS && !status; i++)
		if (outputs->at[i].path && !outputs->at[i].created)
			status = output_create(&outputs->at[i]);
	return status;
}

static int write_or_hold(struct output *output, const u8 *bytes, size_t size)
{
	if (output->created || !size)
		return output_write(output, bytes, size);
	if (!output->waiting)
		output->waiting = tmpfile();
	if (!output->waiting || fwrite(bytes, 1, size, output->waiting) != size)
		return report_errno("temporary file");
	return STATUS_DONE;
}

int outputs_write(struct outputs *outputs, const struct bytes bytes[CAPTURE_MAX_OUTPUTS])
{
	int status = STATUS_DONE;

	for (int i = 0; i < CAPTURE_MAX_OUTPUTS && !status; i++)
		status = write_or_hold(&outputs->at[i], bytes[i].data, bytes[i].size);
	return status;
}

int outputs_close(struct outputs *outputs)
{
	int status = STATUS_DONE;

	for (int i = 0; i < CAPTURE_MAX_OUTPUTS; i++) {
		const struct output *output = &outputs->at[i];

		if (output->waiting)
			fclose(output->waiting);
		if (output->created && close(output->fd))
			status = report_errno(name_of(output->path));
	}
	return status;
}

bool outputs_are_unread(const struct outputs *outputs)
{
	int wanted = 0, closed = 0;

	for (int i = 0; i < CAPTURE_MAX_OUTPUTS; i++) {
		wanted += outputs->at[i].path != NULL;
		closed += outputs->at[i].is_closed_pipe;
	}
	return wanted && closed == wanted;
}
