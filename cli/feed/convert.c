#include "cli/feed/convert.h"

#include <fcntl.h>
#include <unistd.h>

#include "cli/feed/feed.h"
#include "cli/replacement.h"

/* Every record is blended, so a chunk's bytes are those of the capture. */
static int copy_as_pcapng(const char *path, struct sink *draft)
{
	const struct capture_job job = { .inputs = LONE_INPUT(path), .outputs = { path } };
	struct chunk *chunk = scratch_new();
	int status = STATUS_DONE;
	struct feed feed;

	feed_open(&feed, &job, true);
	do {
		feed_next(&feed, chunk, 0, (struct early_piece){ 0 });
		status = chunk->problem[0] ? report_usage("%s: %s", path, chunk->problem) :
					     sink_write(draft, chunk->bytes, chunk->size);
	} while (!status && !chunk->is_last);
	feed_stop(&feed);
	feed_close(&feed);
	scratch_free(chunk);
	return status;
}

static int replace(const char *path)
{
	struct replacement replacement = { .file.path = path };
	int status = replacement_open(&replacement);

	if (!status) {
		struct sink draft = { path, .fd = dup(fileno(replacement.file.stream)) };

		status = copy_as_pcapng(path, &draft);
		status = sink_close(&draft) ?: status;
	}
	return replacement_close(&replacement, status);
}

int convert_to_pcapng(struct sink *sink)
{
	const bool was_open = sink->fd >= 0;
	const char *path = sink->path;
	struct stat file;

	if (is_standard(path) || stat(path, &file) ||
	    (!S_ISREG(file.st_mode) && !S_ISCHR(file.st_mode)))
		return report_usage(
			"the input goes on with a part that does not fit the pcap written so far; "
			"give -w a file's name, and kelp makes it all pcapng");
	if (S_ISCHR(file.st_mode))
		return STATUS_DONE;
	return sink_close(sink)	     ?:
		       replace(path) ?:
		       was_open	     ? sink_open(sink, path, O_APPEND) :
				       STATUS_DONE;
}
