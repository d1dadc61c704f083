/*
 * Capture files. Whatever is read from one must be written so that it reads back the same, or as
 * it was changed, and then with a frame check sequence that fits.
 */
#include <pcap/dlt.h>
#include <string.h>
#include <zlib.h>

#include "cli/capture/pcapng_block.h"
#include "cli/capture/reader.h"
#include "cli/feed/inputs.h"
#include "fuzz/memory_file.h"
#include "fuzz/targets/targets.h"

/* A small compressed file can hold far more. */
enum { MOST_BYTES = 4 << 20, MOST_PACKETS = 4 * CAPTURE_MAX_BATCH, SUMMED_BYTES = 256 };

struct summary {
	u64 time_ns;
	u32 dlt, len, wire_len, digest;
};

enum change { CHANGE_NOTHING, CHANGE_BYTES, CHANGE_TRIM };

struct reading {
	struct kelp *kelp;
	enum change change;
	bool is_of_copy;
	/* Rewriting raises the snap length, so the copy shows all of a record that was too long. */
	bool may_show_more;
	bool is_stopped;
	u64 count, bytes;
};

static struct summary originals[MOST_PACKETS + CAPTURE_MAX_BATCH];
/* The length that a rewritten packet has in the copy, without any FCS; 0 for the others. */
static u32 rewritten[ARRAY_SIZE(originals)];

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

	if (rewritten[reading->count]) {
		rewritten[reading->count] = packet.len;
		packet.wire_len = original->wire_len; /* one that was too low has been put right */
	}
	if (reading->may_show_more && packet.len > original->len) {
		packet.len = original->len;
		packet.wire_len = original->wire_len; /* for USB, it follows from the bytes */
	}
	copy = summary_of(link, packet);
	require(!memcmp(&copy, original, sizeof(copy)), "capture: the copy has another packet %d",
		(int)reading->count + 1);
}

/* Other links have pseudo-headers, which decide how the rest is read back. */
static void take_original(const struct reading *reading, const struct capture_link *link,
			  struct kelp_packet *packet)
{
	const bool may_change = link->dlt == DLT_EN10MB && packet->len > 1 &&
				packet->len <= packet->wire_len && reading->count % 3;

	rewritten[reading->count] = 0;
	if (may_change && reading->change == CHANGE_TRIM) {
		packet->len /= 2;
	} else if (may_change && reading->change == CHANGE_BYTES) {
		packet->data[0]++;
		packet->len -= reading->count % 2;
		rewritten[reading->count] = packet->len;
	}
	originals[reading->count] = summary_of(link, *packet);
}

static int take_batch(void *context, struct capture_batch *batch)
{
	struct reading *reading = context;

	for (size_t i = 0; i < batch->count; i++, reading->count++) {
		if (reading->is_of_copy)
			check_copy(reading, batch->links[i], batch->packets[i]);
		else
			take_original(reading, batch->links[i], &batch->packets[i]);
		reading->bytes += batch->packets[i].len;
		batch->routes[i] = 0;
	}
	batch->stop = reading->is_stopped = reading->count > MOST_PACKETS ||
					    (reading->bytes > MOST_BYTES && !reading->is_of_copy);
	return 0;
}

static int check_sequences(void *context, struct capture_batch *batch)
{
	struct reading *reading = context;

	for (size_t i = 0; i < batch->count; i++, reading->count++) {
		const struct kelp_packet *packet = &batch->packets[i];
		const u32 len = rewritten[reading->count];

		require(!len || packet->len != len + sizeof(u32) ||
				load32(packet->data + len, false) == crc32(0, packet->data, len),
			"capture: packet %d of the copy has a stale FCS", (int)reading->count + 1);
		batch->routes[i] = CAPTURE_NOWHERE;
	}
	return 0;
}

/* A handle of classic BPF is shown a declared FCS, and no other is. */
static int read_capture(struct capture_job job, struct reading *reading, enum kelp_type type)
{
	static const char program[] = "r0 = 1\nexit\n";
	const struct kelp_options options = { .flags = KELP_IN_PROCESS | KELP_INTERPRET,
					      .type = type };
	const struct kelp_source source = { .name = "pass.s",
					    .bytes = program,
					    .size = sizeof(program) - 1 };
	int status;

	job.context = reading;
	job.open_link = open_link;
	job.route_batch = job.route_batch ?: take_batch;
	reading->kelp = kelp_open(&source, &options, NULL);
	require(reading->kelp, "out of memory");
	status = capture_pass(&job);
	kelp_close(reading->kelp);
	return status;
}

static void read_back(const char *path, const struct reading *first, bool may_show_more)
{
	struct reading second = { .is_of_copy = true, .may_show_more = may_show_more };
	struct capture_job job = { .inputs = LONE_INPUT(path) };

	require(!read_capture(job, &second, KELP_TYPE_RAW), "capture: the copy is damaged");
	require(second.count == first->count, "capture: the copy has another length");
	job.route_batch = check_sequences;
	if (first->change == CHANGE_BYTES)
		read_capture(job, &(struct reading){ 0 }, KELP_TYPE_CLASSIC);
}

/* The files' packets may come in any order, so each is known by what it adds to a sum. */
static int add_up(void *context, struct capture_batch *batch)
{
	struct reading *reading = context;

	for (size_t i = 0; i < batch->count; i++, reading->count++) {
		const struct kelp_packet *packet = &batch->packets[i];
		const u32 family = link_has_native_family(batch->links[i]->dlt) ? sizeof(u32) : 0;
		const u32 start = MIN(family, packet->len), end = MIN(packet->len, SUMMED_BYTES);

		reading->bytes += crc32(batch->links[i]->dlt, packet->data + start, end - start);
		batch->routes[i] = 0;
	}
	batch->stop = reading->is_stopped = reading->count > MOST_PACKETS;
	return 0;
}

static struct reading sum_of(const struct inputs *inputs, const char *output)
{
	const struct capture_job job = { .inputs = inputs,
					 .outputs = { output },
					 .route_batch = add_up };
	struct reading reading = { 0 };

	read_capture(job, &reading, KELP_TYPE_CLASSIC);
	return reading;
}

/* An empty capture beside it changes the output's form and nothing else. */
static void check_merge(const char *path, const char *copy, bool with_pcapng)
{
	static const u32 pcap[] = { MAGIC_NANO, 2 | 4 << 16, 0, 0, 100, DLT_EN10MB };
	static const u32 pcapng[] = { BLOCK_SECTION, 28, BYTE_ORDER_MAGIC, 1, ~0U, ~0U, 28 };
	const struct memory_file other = with_pcapng ? memory_file_of(pcapng, sizeof(pcapng)) :
						       memory_file_of(pcap, sizeof(pcap));
	struct input_file files[] = { { .path = (char *)path },
				      { .path = (char *)other.path },
				      { .path = (char *)path } };
	const struct reading alone = sum_of(LONE_INPUT(path), NULL);
	const struct reading merged =
		sum_of(&(struct inputs){ files, ARRAY_SIZE(files), .name = path }, copy);

	require(merged.is_stopped ||
			(merged.count == 2 * alone.count && merged.bytes == 2 * alone.bytes),
		"capture: the merge has other packets");
	require(merged.is_stopped || sum_of(LONE_INPUT(copy), NULL).count == merged.count,
		"capture: the merge reads back with another length");
	close(other.fd);
}

void fuzz_capture(const u8 *bytes, size_t size)
{
	const struct memory_file input = memory_file_of(bytes, size), copy = memory_file_of("", 0);
	/* The size decides on the options, so that every byte of an input is the file's. */
	const bool rewrites = size / 8 % 2, changes = size / 16 % 2;
	const struct capture_job job = { .inputs = LONE_INPUT(input.path),
					 .outputs = { copy.path },
					 .nano = size / 4 % 2,
					 .rewrites = rewrites,
					 .trims = changes && !rewrites,
					 .headroom = 16,
					 .tailroom = 16 };
	struct reading first = { 0 };

	if (changes)
		first.change = rewrites ? CHANGE_BYTES : CHANGE_TRIM;
	read_capture(job, &first, KELP_TYPE_RAW);
	if (first.count && !first.is_stopped)
		read_back(copy.path, &first, rewrites);
	if (first.count && !first.is_stopped)
		check_merge(input.path, copy.path, size / 32 % 2);
	close(input.fd);
	close(copy.fd);
}
