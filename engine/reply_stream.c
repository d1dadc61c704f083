/* open_memstream() would do, but it drops text in silence when memory runs out. */
#include "engine/reply_stream.h"

#include "base/error.h"

static ssize_t write_text(void *cookie, const char *text, size_t size)
{
	struct reply_stream *stream = cookie;

	if (!stream->has_failed && reply_add(stream->reply, text, size, NULL))
		stream->has_failed = true;
	return (ssize_t)size;
}

FILE *reply_stream_open(struct reply_stream *stream, struct reply *reply)
{
	*stream = (struct reply_stream){
		.file = fopencookie(stream, "w", (cookie_io_functions_t){ .write = write_text }),
		.reply = reply,
	};
	return stream->file;
}

int reply_stream_close(struct reply_stream *stream, int err, struct kelp_error *error)
{
	if (!stream->file)
		return err;
	fclose(stream->file);
	stream->file = NULL;
	if (!stream->has_failed)
		return err;
	return error_set(error, KELP_ERROR_SYSTEM, -ENOMEM,
			 "out of memory for the text, which may take up to %d MB",
			 MAX_REPLY_BYTES >> 20);
}
