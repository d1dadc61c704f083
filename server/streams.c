#include "server/streams.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "server/state.h"

enum { MAX_PERF_BYTES = 1 << 30 };

u8 *asset_map_file(const struct asset *asset, size_t size)
{
	void *memory;

	if (ftruncate(asset->fd, (off_t)size) ||
	    fcntl(asset->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return NULL;
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, asset->fd, 0);
	return memory == MAP_FAILED ? NULL : memory;
}

static int create(struct server *server, struct asset *asset)
{
	asset->stream = malloc(sizeof(*asset->stream));
	if (!asset->stream)
		return -ENOMEM;
	*asset->stream = (struct stream){ .bell = { -1, -1 } };
	server->stream_count++;
	return 0;
}

static int lay_out(struct asset *asset, size_t size, size_t data_offset, u64 data_size)
{
	struct stream *stream = asset->stream;

	stream->memory = asset_map_file(asset, size);
	if (!stream->memory)
		return -errno;
	stream->size = size;
	stream->data = stream->memory + data_offset;
	stream->data_size = data_size;
	return 0;
}

/* Linux maps the data twice in a row, so that no record wraps. Here it is written twice. */
int ring_stream_create(struct server *server, struct asset *map, u32 size)
{
	const size_t page = (size_t)getpagesize();
	const int err = create(server, map) ?: lay_out(map, 2 * (page + size), 2 * page, size);

	if (err)
		return err;
	map->stream->consumed_at = (u64 *)map->stream->memory;
	map->stream->produced_at = (u64 *)(map->stream->memory + page);
	return 0;
}

static void stop_ringing(struct server *server, const struct stream *stream)
{
	for (u32 i = 0; i < server->ringing.count; i++)
		if (server->ringing.at[i] == stream)
			server->ringing.at[i] = server->ringing.at[--server->ringing.count];
}

void stream_destroy(struct server *server, struct stream *stream)
{
	if (!stream)
		return;
	server->stream_count--;
	stop_ringing(server, stream);
	if (stream->bell[0] >= 0) {
		face_remove(server, &stream->bell_face);
		close(stream->bell[0]);
		close(stream->bell[1]);
	}
	if (stream->memory)
		munmap(stream->memory, stream->size);
	free(stream);
}

bool stream_is_polled(const struct server *server, const struct stream *stream)
{
	return stream && stream->poller &&
	       face_of(server, stream->poller, stream->poller_fd) == &stream->bell_face;
}

static u64 backlog(const struct stream *stream)
{
	if (!stream->memory)
		return 0;
	return MIN(stream->produced - LOAD_ACQUIRE(*stream->consumed_at), stream->data_size);
}

struct ring_reader stream_reader(const struct stream *stream)
{
	return (struct ring_reader){ stream->produced, stream->produced - backlog(stream), true };
}

static void silence(const struct stream *stream)
{
	char bytes[64];

	while (read(stream->bell[0], bytes, sizeof(bytes)) > 0)
		continue;
}

/* A reader that polls for edges needs a new byte even if the last is still there. */
static void ring(struct server *server, struct stream *stream)
{
	if (stream->bell[0] < 0 || !backlog(stream) || !list_include(&server->ringing, stream))
		return;
	silence(stream);
	(void)!write(stream->bell[1], "", 1);
}

/* A reader takes records with no call, so its bell is stopped only when it comes to wait. */
void server_settle_streams(struct server *server)
{
	for (u32 i = server->ringing.count; i--;) {
		const struct stream *stream = server->ringing.at[i];

		if (backlog(stream))
			continue;
		silence(stream);
		stop_ringing(server, stream);
	}
}

bool server_has_streams(const struct server *server)
{
	return server->stream_count;
}

/* The thread may end before its descriptor does. */
static pid_t process_of(pid_t thread)
{
	char line[256];
	FILE *status;

	snprintf(line, sizeof(line), "/proc/%d/status", thread);
	status = fopen(line, "re");
	if (!status)
		return thread;
	while (fgets(line, sizeof(line), status))
		if (!strncmp(line, "Tgid:", strlen("Tgid:")))
			thread = (pid_t)strtol(line + strlen("Tgid:"), NULL, 10);
	fclose(status);
	return thread;
}

int server_make_pollable(struct server *server, const struct caller *caller, int fd)
{
	const struct face *face = server->stream_count ? face_of(server, caller->pid, fd) : NULL;
	struct stream *stream = face ? face->asset->stream : NULL;
	int err = 0;

	if (!stream || face == &stream->bell_face)
		return SERVER_PASSES;
	if (stream->bell[0] < 0) {
		if (pipe2(stream->bell, O_CLOEXEC | O_NONBLOCK))
			return -errno;
		err = face_add(server, &stream->bell_face, face->asset, stream->bell[0]);
		ring(server, stream);
	}
	stream->poller = process_of(caller->pid);
	stream->poller_fd = fd;
	err = err ?: caller->give(caller, stream->bell[0], fd);
	return err < 0 ? err : SERVER_PASSES;
}

static void put(const struct stream *stream, u8 *data, u64 position, const void *bytes, size_t size)
{
	const size_t at = position & (stream->data_size - 1);
	const size_t first = MIN(size, stream->data_size - at);

	memcpy(data + at, bytes, first);
	memcpy(data, (const u8 *)bytes + first, size - first);
}

static void publish(struct stream *stream, u64 size)
{
	stream->produced += size;
	STORE_RELEASE(*stream->produced_at, stream->produced);
	stream->has_news = true;
}

void stream_flush(struct server *server, struct stream *stream)
{
	if (stream->has_news)
		ring(server, stream);
	stream->has_news = false;
}

void ring_stream_write(struct stream *stream, const struct kelp_event *event)
{
	const u64 size = ALIGN_UP((u64)event->size + BPF_RINGBUF_HDR_SZ, 8);
	const u32 header[2] = { event->size };

	if (backlog(stream) + size >= stream->data_size)
		return;
	for (u8 *data = stream->data; data < stream->memory + stream->size;
	     data += stream->data_size) {
		put(stream, data, stream->produced, header, sizeof(header));
		put(stream, data, stream->produced + sizeof(header), event->data, event->size);
	}
	publish(stream, size);
}

static void append(const struct stream *stream, u64 *position, const void *bytes, size_t size)
{
	put(stream, stream->data, *position, bytes, size);
	*position += size;
}

/* A sample's bytes are padded so that they end, with their length, at a multiple of 8. */
void perf_write(struct perf *perf, const struct kelp_event *event)
{
	struct stream *stream = perf->asset.stream;
	const struct {
		struct perf_event_header header;
		u64 id, count;
	} loss = { { PERF_RECORD_LOST, 0, sizeof(loss) }, perf->asset.id, perf->lost };
	const u32 padded = (u32)(ALIGN_UP(event->size + sizeof(u32), 8) - sizeof(u32));
	const u64 size =
		sizeof(loss.header) + (perf->has_times ? sizeof(u64) : 0) + sizeof(u32) + padded;
	const struct perf_event_header header = { PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL,
						  (u16)size };
	u64 at = stream->produced;

	if (!stream->memory || !perf->is_enabled)
		return;
	if (size > UINT16_MAX ||
	    backlog(stream) + size + (perf->lost ? sizeof(loss) : 0) >= stream->data_size) {
		perf->lost++;
		return;
	}
	append(stream, &at, &loss, perf->lost ? sizeof(loss) : 0);
	append(stream, &at, &header, sizeof(header));
	append(stream, &at, &event->time_ns, perf->has_times ? sizeof(u64) : 0);
	append(stream, &at, &padded, sizeof(padded));
	append(stream, &at, event->data, event->size);
	append(stream, &at, &(u64){ 0 }, padded - event->size);
	perf->lost = 0;
	publish(stream, at - stream->produced);
}

/* The first mapping gives a perf event its size: a page, and a power of two of them. */
static int size_perf(struct asset *perf, u64 size)
{
	const u64 page = (u64)getpagesize(), data_size = size - page;
	struct perf_event_mmap_page *head;
	int err;

	if (size <= page || data_size & (data_size - 1) || data_size > MAX_PERF_BYTES)
		return -EINVAL;
	err = lay_out(perf, size, page, data_size);
	if (err)
		return err;
	head = (struct perf_event_mmap_page *)perf->stream->memory;
	head->data_offset = page;
	head->data_size = data_size;
	perf->stream->produced_at = (u64 *)&head->data_head;
	perf->stream->consumed_at = (u64 *)&head->data_tail;
	return 0;
}

int stream_allow_mapping(struct asset *asset, u64 offset, u64 size, bool is_writable)
{
	const struct stream *stream = asset->stream;

	if (asset->kind == ASSET_MAP && is_writable && (offset || size != (u64)getpagesize()))
		return -EPERM;
	if (asset->kind == ASSET_MAP)
		return offset <= stream->size && size <= stream->size - offset ? 0 : -EINVAL;
	if (offset)
		return -EINVAL;
	if (!stream->memory)
		return size_perf(asset, size);
	return size == stream->size ? 0 : -EINVAL;
}

const struct asset_class perf_class = { .link = "anon_inode:[perf_event]",
					.size = sizeof(struct perf) };

int server_perf_open(struct server *server, const struct caller *caller,
		     const struct perf_event_attr *attr)
{
	struct perf *perf;

	if ((attr->sample_type & ~(u64)PERF_SAMPLE_TIME) != PERF_SAMPLE_RAW || attr->write_backward)
		return server_say(
			server, -EOPNOTSUPP,
			"a perf event's samples can hold only their bytes and their time, "
			"and are not overwritten");
	assets_tidy(server);
	perf = asset_create(server, ASSET_PERF);
	if (!perf)
		return -errno;
	perf->has_times = attr->sample_type & PERF_SAMPLE_TIME;
	perf->is_enabled = !attr->disabled;
	return create(server, &perf->asset) ?:
		       asset_give(caller, &perf->asset, MAY_DO_ALL, ANY_NUMBER);
}

int server_perf_ioctl(struct server *server, const struct caller *caller, int fd, u32 request)
{
	struct perf *perf = asset_of(server, caller, fd, ASSET_PERF);

	if (!perf)
		return SERVER_PASSES;
	perf->is_enabled = request == PERF_EVENT_IOC_ENABLE;
	return 0;
}
