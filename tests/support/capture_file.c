#include "tests/support/capture_file.h"

#include <pcap/pcap.h>

#include "tests/support/test.h"

static void file_put16(struct capture_file *file, u16 value)
{
	store16(bytes_extend(&file->bytes, sizeof(value)), value, file->swapped);
}

void file_put32(struct capture_file *file, u32 value)
{
	store32(bytes_extend(&file->bytes, sizeof(value)), value, file->swapped);
}

static void put_words(struct capture_file *file, const u32 *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		file_put32(file, words[i]);
}

static void put_padded(struct capture_file *file, const void *data, size_t size)
{
	bytes_append(&file->bytes, data, size);
	bytes_append(&file->bytes, "\0\0\0", -size % 4);
}

void file_pcap_header(struct capture_file *file, u32 magic, u16 minor, u32 snap_length, u32 type)
{
	file_put32(file, magic);
	file_put16(file, 2);
	file_put16(file, minor);
	put_words(file, (u32[]){ 0, 0, snap_length, type }, 4);
}

void file_pcap_record(struct capture_file *file, u32 seconds, const void *data, u32 length)
{
	put_words(file, (u32[]){ seconds, 123456, length, length }, 4);
	bytes_append(&file->bytes, data, length);
}

void file_block(struct capture_file *file, u32 type)
{
	file->block_start = file->bytes.size;
	put_words(file, (u32[]){ type, 0 }, 2);
}

void file_section(struct capture_file *file)
{
	file_block(file, 0x0a0d0d0a);
	file_put32(file, 0x1a2b3c4d);
	file_put16(file, 1);
	file_put16(file, 0);
	put_words(file, (u32[]){ UINT32_MAX, UINT32_MAX }, 2);
}

void file_interface(struct capture_file *file, u16 type, u32 snap_length)
{
	file_block(file, 1);
	file_put16(file, type);
	file_put16(file, 0);
	file_put32(file, snap_length);
}

void file_packet(struct capture_file *file, u32 interface, u64 ticks, const void *data, u32 length)
{
	file_block(file, 6);
	put_words(file, (u32[]){ interface, ticks >> 32, ticks, length, length }, 5);
	put_padded(file, data, length);
}

void file_simple_packet(struct capture_file *file, const void *data, u32 length, u32 wire_length)
{
	file_block(file, 3);
	file_put32(file, wire_length);
	put_padded(file, data, length);
}

void file_option(struct capture_file *file, u16 code, const void *value, u16 length)
{
	file_put16(file, code);
	file_put16(file, length);
	put_padded(file, value, length);
}

void file_end_block(struct capture_file *file)
{
	u32 size = file->bytes.size + sizeof(u32) - file->block_start;

	file_put32(file, size);
	store32(file->bytes.data + file->block_start + sizeof(u32), size, file->swapped);
}

const char *file_save(struct capture_file *file, const char *name)
{
	const char *path = scratch_file(name, file->bytes.data, file->bytes.size);

	free(file->bytes.data);
	*file = (struct capture_file){ 0 };
	return path;
}

static void found_add(struct found *found, struct kelp_packet packet, int dlt, bool swapped)
{
	if (!(found->count & (found->count - 1)))
		found->packets =
			must_resize(found->packets, 2 * found->count, sizeof(*found->packets));
	packet.data = memcpy(must_resize(NULL, packet.len, 1), packet.data, packet.len);
	found->packets[found->count++] = (struct found_packet){ packet, dlt, swapped };
}

int open_idle_link(UNUSED void *context, struct capture_link *link)
{
	const struct kelp_options options = { .flags = KELP_IN_PROCESS | KELP_INTERPRET };

	link->kelp = kelp_open_expr("", DLT_EN10MB, &options, NULL);
	return !link->kelp;
}

void close_idle_link(UNUSED void *context, struct capture_link *link)
{
	kelp_close(link->kelp);
}

static int collect_batch(void *found, struct capture_batch *batch)
{
	for (size_t i = 0; i < batch->count; i++) {
		found_add(found, batch->packets[i], batch->links[i]->dlt, batch->links[i]->swapped);
		batch->routes[i] = 0;
	}
	return 0;
}

struct found read_with_kelp(const char *path, const char *output)
{
	struct found found = { 0 };
	const struct capture_job job = {
		.inputs = LONE_INPUT(path),
		.outputs = { output },
		.context = &found,
		.open_link = open_idle_link,
		.route_batch = collect_batch,
		.close_link = close_idle_link,
	};
	int status = capture_pass(&job);

	found.is_whole = !status;
	return found;
}

struct found read_with_libpcap(const char *path)
{
	char message[PCAP_ERRBUF_SIZE];
	pcap_t *pcap =
		pcap_open_offline_with_tstamp_precision(path, PCAP_TSTAMP_PRECISION_NANO, message);
	struct found found = { 0 };
	struct pcap_pkthdr *header;
	const u8 *data;
	int result;

	if (!pcap)
		return found;
	while ((result = pcap_next_ex(pcap, &header, &data)) == 1) {
		const struct kelp_packet packet = {
			.data = (u8 *)data,
			.len = header->caplen,
			.wire_len = header->len,
			.time_ns = (u32)header->ts.tv_sec * 1000000000ULL + header->ts.tv_usec,
		};

		found_add(&found, packet, pcap_datalink(pcap), pcap_is_swapped(pcap));
	}
	found.is_whole = result == PCAP_ERROR_BREAK;
	pcap_close(pcap);
	return found;
}

void found_release(struct found *found)
{
	for (size_t i = 0; i < found->count; i++)
		free(found->packets[i].packet.data);
	free(found->packets);
}

void assert_same_packets(const struct found *a, const struct found *b, size_t count)
{
	assert_true(a->count >= count && b->count >= count);
	for (size_t i = 0; i < count; i++) {
		const struct kelp_packet *first = &a->packets[i].packet;
		const struct kelp_packet *second = &b->packets[i].packet;

		assert_int_equal(a->packets[i].dlt, b->packets[i].dlt);
		assert_int_equal(first->time_ns, second->time_ns);
		assert_int_equal(first->len, second->len);
		assert_int_equal(first->wire_len, second->wire_len);
		assert_memory_equal(first->data, second->data, first->len);
	}
}

void assert_same_files(const char *a, const char *b)
{
	size_t first_size, second_size;
	char *first = read_whole_file(a, &first_size), *second = read_whole_file(b, &second_size);

	assert_int_equal(first_size, second_size);
	assert_memory_equal(first, second, first_size);
	free(first);
	free(second);
}
