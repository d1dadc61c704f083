#include "cli/text_file.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/files.h"
#include "cli/report.h"

int text_file_open(struct text_file *file)
{
	if (!file->path)
		return STATUS_DONE;
	file->stream = is_standard(file->path) ? stdout : fopen(file->path, "we");
	return file->stream ? STATUS_DONE : report_errno(file->path);
}

int text_file_open_replacement(struct text_file *file)
{
	struct stat old;
	int fd;

	if (is_standard(file->path) || stat(file->path, &old) || !S_ISREG(old.st_mode))
		return text_file_open(file);
	file->target = realpath(file->path, NULL);
	if (!file->target || asprintf(&file->draft, "%s.XXXXXX", file->target) < 0) {
		file->draft = NULL;
		return report_errno(file->path);
	}
	fd = mkstemp(file->draft);
	if (fd < 0)
		return report_errno(file->draft);
	if (!fchmod(fd, old.st_mode & ALLPERMS))
		file->stream = fdopen(fd, "w");
	if (file->stream)
		return STATUS_DONE;
	report_errno(file->draft);
	unlink(file->draft);
	close(fd);
	return STATUS_BAD_INPUT;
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
	if (file->stream && file->stream != stdout) {
		if (!close_stream(file->stream) ||
		    (file->draft && !status && rename(file->draft, file->target)))
			status = report_errno(file->path);
		if (file->draft && status)
			unlink(file->draft);
	}
	free(file->target);
	free(file->draft);
	*file = (struct text_file){ 0 };
	return status;
}
