#include "tests/support/stateful.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "kelp_tables.h"

enum { MOST_DUMPED = 64 }; /* of one map; only arrays that are mostly blank have more */

#define PUT_IN(map, key, value) \
	kelp_map_update(kelp, map, &(key), sizeof(key), &(value), sizeof(value))

static int put_number(struct kelp *kelp, const char *map, u32 key, int value)
{
	return value < 0 ? value : PUT_IN(map, key, value);
}

static int fill_tables(struct kelp *kelp)
{
	const struct kelp_tuple listener = { .source_port = 5, .protocol = IPPROTO_TCP };
	const struct kelp_socket socket = { .mark = 99 };
	const struct kelp_route route = { .ifindex = 3, .dmac = { 2 } };
	const u32 prefix[] = { 6, 4 };

	return PUT_IN(KELP_SOCKETS, listener, socket) ?: PUT_IN(KELP_ROUTES4, prefix, route);
}

static int fill_inner_maps(struct kelp *kelp)
{
	return put_number(kelp, "outer", 1, kelp_map_create(kelp, "outer", "made")) ?:
		       put_number(kelp, "outer_hash", 2, kelp_map_create(kelp, "outer", "later"));
}

static int fill_all(struct kelp *kelp)
{
	static const char words[][4] = { "\3abc", "\2ba", "\2cc", "\3bbb" };
	int err = fill_tables(kelp) ?: fill_inner_maps(kelp);

	for (u32 i = 0; !err && i < ARRAY_SIZE(words); i++)
		err = PUT_IN("words", words[i], i);
	return err						   ?:
		       kelp_map_delete(kelp, "words", words[1], 4) ?:
		       put_number(kelp, "ports", 1, 5)		   ?:
		       put_number(kelp, "far_ports", 2, 6)	   ?:
		       put_number(kelp, "steps", 1, kelp_program_index(kelp, "step"));
}

static int fill_string(struct kelp *kelp)
{
	const struct kelp_string key = { 10, "top secret" };
	const u32 value = 0;

	return PUT_IN("string", key, value);
}

#define PROGS(name) "tests/progs/" name ".bpf.o"

const struct stateful statefuls[STATEFUL_COUNT] = {
	{ PROGS("saved"), "maps", .fill = fill_all },
	{ PROGS("saved"), "sleeps", .heap_limit = 48 << 10, .fill = fill_inner_maps },
	{ PROGS("saved"), "sleeps", .heap_limit = 4 << 10, .flow_limit = 6 },
	{ PROGS("saved"), "addresses", .fill = NULL },
	{ PROGS("saved"), "objects", .heap_limit = 24 << 10 },
	{ PROGS("saved"), "guarded", .flags = KELP_GUARD },
	{ PROGS("saved"), "sleeps_with_addresses", .fill = fill_inner_maps },
	{ PROGS("streams"), "copies", .fill = NULL },
	{ PROGS("streams"), "holds", .flow_limit = 9 },
	{ PROGS("flows"), "asks", .fill = NULL },
	{ PROGS("flows"), "lags", .fill = NULL },
	{ PROGS("flows"), "nests", .fill = NULL },
	{ PROGS("flows"), "redirects", .fill = NULL },
	{ "examples/drop_string.bpf.o", .fill = fill_string },
	{ "examples/reassemble.bpf.o", .fill = NULL },
};

struct kelp *stateful_open(const struct stateful *subject, const char *build,
			   struct kelp_options options, struct kelp_error *error)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", build, subject->path);
	options.program = subject->program;
	options.flags |= subject->flags;
	options.heap_limit = subject->heap_limit;
	options.flow_limit = subject->flow_limit;
	return kelp_open_file(path, &options, error);
}

static void log_bytes(FILE *log, const void *bytes, size_t size)
{
	for (const u8 *byte = bytes; byte < (const u8 *)bytes + size; byte++) {
		putc_unlocked("0123456789abcdef"[*byte / 16], log);
		putc_unlocked("0123456789abcdef"[*byte % 16], log);
	}
}

/* Each handle numbers its packets from 0, so those numbers are left out. */
static int log_events(struct kelp *kelp, FILE *log)
{
	struct kelp_event event;
	int result;

	while ((result = kelp_next_event(kelp, &event)) == 1) {
		fprintf(log, " %llu:", (unsigned long long)event.time_ns);
		log_bytes(log, event.data, event.size);
	}
	putc('\n', log);
	return result;
}

int stateful_run(struct kelp *kelp, const struct segment *segment, FILE *log)
{
	u8 bytes[MAX_FRAME_HEADERS + MOST_SAID];
	struct kelp_packet packet = frame_make(bytes, segment);
	u32 verdict = 0;
	const int err = kelp_run(kelp, &packet, 1, &verdict);

	fprintf(log, "%u %u %u", verdict, packet.status, packet.redirect);
	return err ?: log_events(kelp, log);
}

static int dump_map(struct kelp *kelp, const char *name, FILE *log)
{
	struct kelp_elements one = { .count = 1 };
	struct kelp_map_info info;
	int err = kelp_map_get_info(kelp, name, &info);

	if (err)
		return err;
	one.key_size = info.key_size;
	one.value_size = info.value_size * info.cpus;
	one.keys = malloc(one.key_size + one.value_size + 1);
	if (!one.keys)
		return -ENOMEM;
	one.values = (u8 *)one.keys + one.key_size;
	for (u64 cursor = 0, left = MOST_DUMPED;
	     left && !(err = kelp_map_read(kelp, name, &cursor, &one)) && one.count; left--) {
		fprintf(log, "%s ", name);
		log_bytes(log, one.keys, one.key_size + one.value_size);
		putc('\n', log);
	}
	free(one.keys);
	return err;
}

int stateful_dump(struct kelp *kelp, FILE *log)
{
	struct kelp_item item;
	u64 digest;
	int err = 0;

	for (u32 i = 0; !err && !kelp_map_at(kelp, i, &item); i++)
		err = dump_map(kelp, item.name, log);
	if (!kelp_global_get(kelp, "digest", &digest, sizeof(digest)))
		log_bytes(log, &digest, sizeof(digest));
	return err;
}

int stateful_flush(struct kelp *kelp, FILE *log)
{
	return kelp_flush(kelp) ?: log_events(kelp, log);
}
