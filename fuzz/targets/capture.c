/* Capture files. Whatever is read from one must be written so that it reads back the same. */
#include <string.h>
#include <zlib.h>

#include "cli/capture/capture.h"
#include "fuzz/memory_file.h"
#include "fuzz/targets/targets.h"

/* A small compressed file can hold far more. */
enum { MOST_BYTES = 4 << 20, MOST_PACKETS = 4 * CAPTURE_MAX_BATCH };

struct summary {
	u64 time_ns;
	u32 dlt, len, wire_len, digest;
};

struct reading {
	struct kelp *kelp;
	bool is_of_copy;
	/* Rewriting raises the snap length, so the copy shows all of a record that was too long. */
	bool may_show_more;
	bool is_stopped;
	u64 count, bytes;
};

static struct summary originals[MOST_PACKETS + CAPTURE_MAX_BATCH];

static int open_link(void *context, struct capture_link *link)
{
	link->kelp = ((struct reading *)context)->kelp;
	return 0;
}

static struct summary summary_of(const struct capture_link *link, struct kelp_packet packet)
{
	return (struct summary){ packet.time_ns, link->dlt, packet.len, packet.wire_len,
				 crc32(0, packet.data, packet.len) };
}

static void check_copy(const struct reading *reading, const struct capture_link *link,
		       struct kelp_packet packet)
{
	const struct summary *original = &originals[reading->count];
	struct summary copy;

	if (reading->may_show_more && packet.len > original->len) {
		packet.len = original->len;
		packet.wire_len = original->wire_len; /* for USB, it follows from the bytes */
	}
	copy = summary_of(link, packet);
	require(!memcmp(&copy, original, sizeof(copy)), "capture: the copy has another packet %d",
		(int)reading->count + 1);
}

static int take_batch(void *context, struct capture_batch *batch)
{
	struct reading *reading = context;

	for (size_t i = 0; i < batch->count; i++, reading->count++) {
		if (reading->is_of_copy)
			check_copy(reading, batch->links[i], batch->packets[i]);
		else
			originals[reading->count] = summary_of(batch->links[i], batch->packets[i]);
		reading->bytes += batch->packets[i].len;
		batch->routes[i] = 0;
	}
	batch->stop = reading->is_stopped = reading->count > MOST_PACKETS ||
					    (reading->bytes > MOST_BYTES && !reading->is_of_copy);
	return 0;
}

static int read_capture(struct capture_job job, struct reading *reading)
{
	static const char program[] = "r0 = 1\nexit\n";
	const struct kelp_options options = { .flags = KELP_IN_PROCESS | KELP_INTERPRET };
	const struct kelp_source source = { .name = "pass.s",
					    .bytes = program,
					    .size = sizeof(program) - 1 };
	int status;

	job.context = reading;
	job.open_link = open_link;
	job.route_batch = take_batch;
	reading->kelp = kelp_open(&source, &options, NULL);
	require(reading->kelp, "out of memory");
	status = capture_pass(&job);
	kelp_close(reading->kelp);
	return status;
}

void fuzz_capture(const u8 *bytes, size_t size)
{
	const struct memory_file input = memory_file_of(bytes, size), copy = memory_file_of("", 0);
	/* The size decides on the options, so that every byte of an input is the file's. */
	const struct capture_job job = { .input = input.path,
					 .outputs = { copy.path },
					 .nano = size / 4 % 2,
					 .rewrites = size / 8 % 2,
					 .headroom = 16,
					 .tailroom = 16 };
	struct reading first = { 0 },
		       second = { .is_of_copy = true, .may_show_more = job.rewrites };

	read_capture(job, &first);
	if (first.count && !first.is_stopped) {
		require(!read_capture((struct capture_job){ .input = copy.path }, &second),
			"capture: the copy is damaged");
		require(second.count == first.count, "capture: the copy has another length");
	}
	close(input.fd);
	close(copy.fd);
}
