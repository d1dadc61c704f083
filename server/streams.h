/*
 * Ring buffers and perf events, laid out in their assets' files as readers map them.
 *
 * A file in memory cannot be polled, and a pipe cannot be mapped. So a stream has one of each, and
 * a caller's descriptor is swapped for the one that its next call needs. What the reader writes
 * decides only how much room there seems to be.
 */
#pragma once

#include "engine/served.h"
#include "server/assets.h"

struct stream {
	u8 *memory; /* NULL until a perf event is mapped */
	size_t size;
	u8 *data;
	u64 data_size;			/* a power of two */
	u64 produced;			/* the server's own copy */
	u64 *produced_at, *consumed_at; /* in the memory */
	bool has_news;

	int bell[2]; /* a pipe that holds a byte while there is something to read; or -1 */
	struct face bell_face;
	pid_t poller; /* the last to get the bell, and as which descriptor */
	int poller_fd;
};

struct perf {
	struct asset asset;
	bool has_times, is_enabled;
	u64 lost; /* since the last sample that fitted */
};

int ring_stream_create(struct server *server, struct asset *map, u32 size);
void stream_destroy(struct server *server, struct stream *stream); /* NULL is allowed */

/* Whether a caller has its bell. NULL is allowed. */
bool stream_is_polled(const struct server *server, const struct stream *stream);

struct ring_reader stream_reader(const struct stream *stream);

/* A record that does not fit is lost. */
void ring_stream_write(struct stream *stream, const struct kelp_event *event);
void perf_write(struct perf *perf, const struct kelp_event *event);

/* Wakes its reader, if those have given it anything. */
void stream_flush(struct server *server, struct stream *stream);

/* Returns 0 if the @asset's file may be mapped so. */
int stream_allow_mapping(struct asset *asset, u64 offset, u64 size, bool is_writable);

/* Gives the asset's file a size that no one can change, and maps it. NULL with errno set. */
u8 *asset_map_file(const struct asset *asset, size_t size);
