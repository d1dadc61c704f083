/* Capture files. Whatever is read from one must be written so that it reads back the same. */
#include <zlib.h>

#include "cli/capture/capture.h"
#include "fuzz/memory_file.h"
#include "fuzz/targets/targets.h"

enum { MOST_BYTES = 4 << 20 }; /* a small compressed file can hold far more */

struct reading {
	struct kelp *kelp;
	u64 count, bytes;
	u32 digest;
};

static int open_link(void *context, struct capture_link *link)
{
	link->kelp = ((struct reading *)context)->kelp;
	return 0;
}

static int take_batch(void *context, struct capture_batch *batch)
{
	struct reading *reading = context;

	for (size_t i = 0; i < batch->count; i++) {
		const struct kelp_packet *packet = &batch->packets[i];
		const u64 facts[] = { batch->links[i]->dlt, packet->len, packet->wire_len,
				      packet->time_ns };

		reading->digest = crc32(reading->digest, (const u8 *)facts, sizeof(facts));
		reading->digest = crc32(reading->digest, packet->data, packet->len);
		reading->bytes += sizeof(facts) + packet->len;
		batch->routes[i] = 0;
	}
	reading->count += batch->count;
	batch->stop = reading->bytes > MOST_BYTES;
	return 0;
}

/* The size decides on the options, so that every byte of an input is the file's. */
static int read_capture(const char *input, const char *output, size_t size, struct reading *reading)
{
	static const char program[] = "r0 = 1\nexit\n";
	const struct kelp_options options = { .flags = KELP_IN_PROCESS | KELP_INTERPRET };
	const struct kelp_source source = { .name = "pass.s",
					    .bytes = program,
					    .size = sizeof(program) - 1 };
	const struct capture_job job = {
		.input = input,
		.outputs = { output },
		.nano = size / 4 % 2,
		.rewrites = size / 8 % 2,
		.headroom = 16,
		.tailroom = 16,
		.context = reading,
		.open_link = open_link,
		.route_batch = take_batch,
	};
	int status;

	*reading = (struct reading){ .kelp = kelp_open(&source, &options, NULL) };
	require(reading->kelp, "out of memory");
	status = capture_pass(&job);
	kelp_close(reading->kelp);
	return status;
}

void fuzz_capture(const u8 *bytes, size_t size)
{
	const struct memory_file input = memory_file_of(bytes, size), copy = memory_file_of("", 0);
	struct reading first, second;

	read_capture(input.path, copy.path, size, &first);
	if (first.count && first.bytes <= MOST_BYTES) {
		require(!read_capture(copy.path, NULL, 0, &second), "capture: the copy is damaged");
		require(second.count == first.count && second.digest == first.digest,
			"capture: the copy has other packets");
	}
	close(input.fd);
	close(copy.fd);
}
