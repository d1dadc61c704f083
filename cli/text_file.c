#include "cli/text_file.h"

#include <errno.h>
#include <unistd.h>

#include "cli/files.h"
#include "cli/report.h"

int text_file_open(struct text_file *file)
{
	if (!file->path)
		return STATUS_DONE;
	file->stream = is_standard(file->path) ? stdout : fopen(file->path, "we");
	if (!file->stream)
		return report_errno(file->path);
	file->is_terminal = isatty(fileno(file->stream));
	return STATUS_DONE;
}

static bool close_stream(FILE *stream)
{
	bool has_failed = ferror(stream);

	/* stdio drops what it could not write, so only another write tells why. */
	if (has_failed)
		putc('\n', stream);
	errno = EIO;
	return (!fclose(stream) && !has_failed) || errno == EPIPE;
}

int text_file_close(struct text_file *file, int status)
{
	if (file->stream && file->stream != stdout && !close_stream(file->stream))
		status = report_errno(file->path);
	*file = (struct text_file){ 0 };
	return status;
}
