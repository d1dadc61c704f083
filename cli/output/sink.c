#include "cli/output/sink.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "cli/files.h"
#include "cli/report.h"

struct compression {
	const char *suffix;
	int filter;
	const char *options;
};

/* A gzip header would otherwise hold the time, and two runs would differ. */
static const struct compression compressions[] = {
	{ ".gz", ARCHIVE_FILTER_GZIP, "!timestamp" }, { ".zst", ARCHIVE_FILTER_ZSTD, "" },
	{ ".zstd", ARCHIVE_FILTER_ZSTD, "" },	      { ".xz", ARCHIVE_FILTER_XZ, "" },
	{ ".bz2", ARCHIVE_FILTER_BZIP2, "" },	      { ".lz4", ARCHIVE_FILTER_LZ4, "" },
};

static const struct compression *compression_of(const char *path)
{
	const char *suffix = strrchr(path, '.');

	for (size_t i = 0; suffix && i < ARRAY_SIZE(compressions); i++)
		if (!strcasecmp(suffix, compressions[i].suffix))
			return &compressions[i];
	return NULL;
}

size_t sink_suffix_length(const char *path)
{
	const struct compression *compression = compression_of(path);

	return compression ? strlen(compression->suffix) : 0;
}

static const char *name_of(const struct sink *sink)
{
	return is_standard(sink->path) ? "standard output" : sink->path;
}

int sink_open(struct sink *sink, const char *path, int mode)
{
	*sink = (struct sink){ .path = path };
	if (is_standard(path))
		sink->fd = dup(STDOUT_FILENO);
	else
		sink->fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | mode, 0666);
	if (sink->fd < 0)
		return files_report_unwritable(path, "");
	if (isatty(sink->fd))
		return report_usage("%s is a terminal, and a capture is not text", name_of(sink));
	widen_pipe(sink->fd);
	return STATUS_DONE;
}

static int write_all(struct sink *sink, const u8 *bytes, size_t size)
{
	reserve_cover(&sink->reserve, sink->fd, size);
	while (size && !sink->is_closed_pipe && !sink->has_failed) {
		const ssize_t written = TEMP_FAILURE_RETRY(write(sink->fd, bytes, size));

		if (written >= 0) {
			bytes += written;
			size -= written;
		} else if (errno == EPIPE) {
			sink->is_closed_pipe = true;
		} else {
			sink->has_failed = report_errno(name_of(sink));
		}
	}
	return sink->has_failed ? STATUS_BAD_INPUT : STATUS_DONE;
}

static la_ssize_t take_compressed(UNUSED struct archive *compressor, void *sink, const void *bytes,
				  size_t size)
{
	return write_all(sink, bytes, size) ? ARCHIVE_FATAL : (la_ssize_t)size;
}

static int report_compressor(struct sink *sink)
{
	if (!sink->has_failed)
		report("%s: %s", name_of(sink),
		       archive_error_string(sink->compressor) ?: "compressing failed");
	sink->has_failed = true;
	return STATUS_BAD_INPUT;
}

static int start_compressor(struct sink *sink, const struct compression *compression)
{
	struct archive *archive = sink->compressor = archive_write_new();
	struct archive_entry *entry = archive_entry_new();
	bool has_failed;

	if (!archive || !entry)
		exit(report_usage("out of memory"));
	archive_entry_set_filetype(entry, AE_IFREG);
	has_failed = archive_write_add_filter(archive, compression->filter) ||
		     archive_write_set_options(archive, compression->options) ||
		     archive_write_set_format_raw(archive) ||
		     archive_write_set_bytes_per_block(archive, 0) ||
		     archive_write_open(archive, sink, NULL, take_compressed, NULL) ||
		     archive_write_header(archive, entry);
	archive_entry_free(entry);
	return has_failed ? report_compressor(sink) : STATUS_DONE;
}

int sink_write(struct sink *sink, const u8 *bytes, size_t size)
{
	const struct compression *compression = compression_of(sink->path);

	if (!compression || !size || sink->is_closed_pipe)
		return write_all(sink, bytes, size);
	if (!sink->compressor && start_compressor(sink, compression))
		return STATUS_BAD_INPUT;
	if (archive_write_data(sink->compressor, bytes, size) != (la_ssize_t)size)
		return report_compressor(sink);
	return STATUS_DONE;
}

int sink_flush(struct sink *sink)
{
	int status;

	if (!sink->compressor)
		return STATUS_DONE;
	status = archive_write_close(sink->compressor) ? report_compressor(sink) : STATUS_DONE;
	archive_write_free(sink->compressor);
	sink->compressor = NULL;
	return status;
}

int sink_close(struct sink *sink)
{
	int status = sink_flush(sink);

	if (!reserve_end(&sink->reserve, sink->fd) && !status)
		status = report_errno(name_of(sink));
	if (sink->fd >= 0 && close(sink->fd) && !status)
		status = report_errno(name_of(sink));
	sink->fd = -1;
	return status;
}
