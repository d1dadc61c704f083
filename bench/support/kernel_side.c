#include "bench/support/kernel_side.h"

#include <err.h>
#include <linux/bpf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench/support/commands.h"
#include "tests/support/traffic.h"
#include "bytecode/abi/map_kinds.h"

enum { ELEMENTS_AT_ONCE = 4096 };

static const u32 zero;
static const u8 blank_frame[TRAFFIC_MAX_FRAME];

static int must(int result, const char *what)
{
	if (result < 0)
		errx(1, "%s: %s", what, strerror(-result));
	return result;
}

void must_load_object(struct object *object, const char *path)
{
	struct kelp_error error;
	size_t size;
	void *bytes = file_map(path, &size);

	*object = (struct object){ 0 };
	if (object_load(object, FORMAT_ELF, path, bytes, size, &error))
		errx(1, "%s", error.message);
	munmap(bytes, size);
}

static void apply(struct object *object, const struct kelp_setting *setting)
{
	struct kelp_error error;

	if (object_apply(object, setting, &error))
		errx(1, "%s", error.message);
}

static void copy_globals(struct object *object, struct kelp *kelp)
{
	struct kelp_item item;

	for (u32 i = 0; !kelp_global_at(kelp, i, &item); i++) {
		void *value = malloc(item.value_size);

		if (!value)
			err(1, "%s", item.name);
		must(kelp_global_get(kelp, item.name, value, item.value_size), item.name);
		apply(object, &(struct kelp_setting){ item.name, value, item.value_size });
		free(value);
	}
}

static int load_program(const struct kernel *maps, struct object *object, const char *name)
{
	const struct program *program;
	struct kelp_error error;
	const int entry = object_find_entry(object, name, &error);

	if (entry < 0 || object_link(object, entry, KELP_TYPE_XDP, &program, &error))
		errx(1, "%s", error.message);
	return must(kernel_load(maps, program, NULL, 0), program->name);
}

static u32 feeder_map(const struct kernel_side *side, const char *name)
{
	u32 map = 0;

	while (strcmp(side->feeder_object.maps.at[map].name, name) != 0)
		map++;
	return map;
}

static void copy_map(const struct kernel *maps, u32 map, struct kelp *kelp, const char *name);

/* For the map that @kelp numbers @index. The caller closes the descriptor. */
static int open_inner(const struct kernel *maps, struct map_def def, struct kelp *kelp, u32 index)
{
	const struct object object = { .maps = { .at = &def, .count = 1 } };
	struct kelp_map_info info;
	struct kelp_item item;
	struct kernel made;
	u32 number = 0;
	int fd;

	if (index < maps->object->maps.count)
		return dup(maps->map_fds[index]);
	do {
		must(kelp_map_at(kelp, number++, &item), "an inner map");
		must(kelp_map_get_info(kelp, item.name, &info), item.name);
	} while (info.index != index);
	must(kernel_open(&made, &object), item.name);
	copy_map(&made, 0, kelp, item.name);
	fd = dup(made.map_fds[0]);
	kernel_close(&made);
	return fd;
}

static void copy_element(const struct kernel *maps, u32 map, struct kelp *kelp, const u8 *key,
			 const u8 *value)
{
	const struct map_def *def = &maps->object->maps.at[map];
	u32 index;
	int fd;

	if (def->kind == BPF_MAP_TYPE_ARRAY && !*value &&
	    !memcmp(value, value + 1, def->value_size - 1))
		return; /* zeros, which the kernel's array has already */
	if (!def->inner) {
		must(kernel_map_update(maps, map, key, value, BPF_ANY), def->name);
		return;
	}
	memcpy(&index, value, sizeof(index));
	fd = open_inner(maps, *def->inner, kelp, index);
	must(kernel_map_update(maps, map, key, &fd, BPF_ANY), def->name);
	close(fd);
}

static void copy_map(const struct kernel *maps, u32 map, struct kelp *kelp, const char *name)
{
	const struct map_def *def = &maps->object->maps.at[map];
	u8 *keys = calloc(ELEMENTS_AT_ONCE, def->key_size + def->value_size);
	struct kelp_elements elements = { .keys = keys,
					  .key_size = def->key_size,
					  .value_size = def->value_size };
	uint64_t cursor = 0;
	u8 *values;

	if (!keys)
		err(1, "%s", name);
	elements.values = values = keys + ELEMENTS_AT_ONCE * elements.key_size;
	do {
		elements.count = ELEMENTS_AT_ONCE;
		must(kelp_map_read(kelp, name, &cursor, &elements), name);
		for (size_t i = 0; i < elements.count; i++)
			copy_element(maps, map, kelp, keys + i * def->key_size,
				     values + i * def->value_size);
	} while (elements.count);
	free(keys);
}

static void copy_program(struct kernel_side *side, const char *path,
			 const struct kelp_options *options, struct kelp *kelp)
{
	must_load_object(&side->object, path);
	for (u32 i = 0; i < options->setting_count; i++)
		apply(&side->object, &options->settings[i]);
	copy_globals(&side->object, kelp);
	must(kernel_open(&side->maps, &side->object), path);
	for (u32 i = 0; i < side->object.maps.count; i++) {
		const struct map_def *def = &side->object.maps.at[i];

		if (!def->is_section && map_kind(def->kind)->content != CONTENT_HIDDEN)
			copy_map(&side->maps, i, kelp, def->name);
	}
}

static void store_frames(const struct kernel_side *side, const struct kelp_packet *packets)
{
	const u32 frames = feeder_map(side, "frames");
	const struct feeder_state state = { .count = side->count,
					    .length = FED_BYTES,
					    .target = FEED_PROGRAM };

	for (u32 i = 0; i < side->count; i++) {
		struct fed_frame frame = { .length = packets[i].len,
					   .padded_length = MAX(packets[i].len, FED_BYTES) };

		memcpy(frame.words, packets[i].data, MIN(packets[i].len, FED_BYTES));
		must(kernel_map_update(&side->feeder_maps, frames, &i, &frame, BPF_ANY), "frames");
	}
	must(kernel_map_update(&side->feeder_maps, feeder_map(side, ".bss"), &zero, &state,
			       BPF_ANY),
	     "state");
}

/* Takes over @fd. */
static void set_target(const struct kernel_side *side, u32 target, int fd)
{
	must(kernel_map_update(&side->feeder_maps, feeder_map(side, "targets"), &target, &fd,
			       BPF_ANY),
	     "targets");
	close(fd);
}

/* Only while Linux runs, since a thread or a worker that kelp starts would inherit it. */
static void pin(const struct kernel_side *side)
{
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(side->maps.cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

static void unpin(const struct kernel_side *side)
{
	sched_setaffinity(0, sizeof(side->cpus), &side->cpus);
}

void kernel_side_open(struct kernel_side *side, const char *path,
		      const struct kelp_options *options, struct kelp *kelp,
		      const struct kelp_packet *packets, u32 count)
{
	side->count = count;
	sched_getaffinity(0, sizeof(side->cpus), &side->cpus);
	copy_program(side, path, options, kelp);
	must_load_object(&side->feeder_object, BUILD_DIR "/bench/map_progs/feeder.bpf.o");
	apply(&side->feeder_object, &(struct kelp_setting){ .name = "frames", .size = count });
	must(kernel_open(&side->feeder_maps, &side->feeder_object), "the feeder");
	side->feeder_fd = load_program(&side->feeder_maps, &side->feeder_object, "feed");
	set_target(side, FEED_EMPTY,
		   load_program(&side->feeder_maps, &side->feeder_object, "empty"));
	set_target(side, FEED_PROGRAM, load_program(&side->maps, &side->object, options->program));
	store_frames(side, packets);
	unpin(side);
}

void kernel_side_close(struct kernel_side *side)
{
	close(side->feeder_fd);
	kernel_close(&side->feeder_maps);
	kernel_close(&side->maps);
	object_release(&side->feeder_object);
	object_release(&side->object);
}

/* Returns the mean ns of a packet. A test run must start at the length that the last one left. */
static int feed(const struct kernel_side *side, enum feeder_target target, u32 repeat, u32 *verdict)
{
	const u32 map = feeder_map(side, ".bss");
	struct feeder_state state;

	must(kernel_map_lookup(&side->feeder_maps, map, &zero, &state), "state");
	if (state.target != target) {
		state.target = target;
		must(kernel_map_update(&side->feeder_maps, map, &zero, &state, BPF_ANY), "state");
	}
	return must(kernel_time(side->feeder_fd, blank_frame, state.length, repeat, verdict),
		    "test run");
}

void kernel_side_run(const struct kernel_side *side, u32 *verdicts, u32 count)
{
	u32 last;

	pin(side);
	for (u32 i = 0; i < count; i++)
		feed(side, FEED_PROGRAM, 1, &verdicts[i]);
	if (count < side->count)
		feed(side, FEED_PROGRAM, side->count - count, &last);
	unpin(side);
}

double kernel_side_time(const struct kernel_side *side, enum feeder_target target)
{
	u32 verdict;
	int ns;

	pin(side);
	ns = feed(side, target, side->count, &verdict);
	unpin(side);
	if (verdict == UINT32_MAX)
		errx(1, "the feeder failed");
	return ns * 1e-9 * side->count;
}
