#include "bench/support/kernel_side.h"

#include <err.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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
	const int fd = open(path, O_RDONLY | O_CLOEXEC);
	void *bytes = MAP_FAILED;
	struct kelp_error error;
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status))
		bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED)
		err(1, "%s", path);
	*object = (struct object){ 0 };
	if (object_load(object, FORMAT_ELF, path, bytes, status.st_size, &error))
		errx(1, "%s", error.message);
	munmap(bytes, status.st_size);
	close(fd);
}

static void open_maps(struct kernel *maps, struct object *object, const char *path,
		      const struct kelp_setting *settings, u32 setting_count)
{
	struct kelp_error error;

	must_load_object(object, path);
	for (u32 i = 0; i < setting_count; i++)
		if (object_apply(object, &settings[i], &error))
			errx(1, "%s", error.message);
	must(kernel_open(maps, object), path);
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

static void copy_element(const struct kernel *maps, u32 map, const u8 *key, const u8 *value)
{
	const struct map_def *def = &maps->object->maps.at[map];
	u32 inner;

	if (def->kind == BPF_MAP_TYPE_ARRAY && !*value &&
	    !memcmp(value, value + 1, def->value_size - 1))
		return; /* zeros, which the kernel's array has already */
	if (def->inner) {
		memcpy(&inner, value, sizeof(inner));
		if (inner >= maps->object->maps.count)
			errx(1, "%s: an inner map must be one of the object's own", def->name);
		value = (const u8 *)&maps->map_fds[inner];
	}
	must(kernel_map_update(maps, map, key, value, BPF_ANY), def->name);
}

static void copy_map(const struct kernel *maps, u32 map, struct kelp *kelp)
{
	const struct map_def *def = &maps->object->maps.at[map];
	u8 *keys = calloc(ELEMENTS_AT_ONCE, def->key_size + def->value_size);
	struct kelp_elements elements = { .keys = keys,
					  .key_size = def->key_size,
					  .value_size = def->value_size };
	uint64_t cursor = 0;
	u8 *values;

	if (!keys)
		err(1, "%s", def->name);
	elements.values = values = keys + ELEMENTS_AT_ONCE * elements.key_size;
	do {
		elements.count = ELEMENTS_AT_ONCE;
		must(kelp_map_read(kelp, def->name, &cursor, &elements), def->name);
		for (size_t i = 0; i < elements.count; i++)
			copy_element(maps, map, keys + i * def->key_size,
				     values + i * def->value_size);
	} while (elements.count);
	free(keys);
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

void kernel_side_open(struct kernel_side *side, const char *path,
		      const struct kelp_options *options, struct kelp *kelp,
		      const struct kelp_packet *packets, u32 count)
{
	const struct kelp_setting frames = { .name = "frames", .size = count };

	side->count = count;
	open_maps(&side->maps, &side->object, path, options->settings, options->setting_count);
	for (u32 i = 0; i < side->object.maps.count; i++) {
		const struct map_def *def = &side->object.maps.at[i];

		if (!def->is_section && map_kind(def->kind)->content != CONTENT_HIDDEN)
			copy_map(&side->maps, i, kelp);
	}
	open_maps(&side->feeder_maps, &side->feeder_object,
		  BUILD_DIR "/bench/map_progs/feeder.bpf.o", &frames, 1);
	side->feeder_fd = load_program(&side->feeder_maps, &side->feeder_object, "feed");
	set_target(side, FEED_EMPTY,
		   load_program(&side->feeder_maps, &side->feeder_object, "empty"));
	set_target(side, FEED_PROGRAM, load_program(&side->maps, &side->object, options->program));
	store_frames(side, packets);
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

u32 kernel_side_step(const struct kernel_side *side)
{
	u32 verdict;

	feed(side, FEED_PROGRAM, 1, &verdict);
	return verdict;
}

double kernel_side_time(const struct kernel_side *side, enum feeder_target target)
{
	u32 verdict;
	const int ns = feed(side, target, side->count, &verdict);

	if (verdict == UINT32_MAX)
		errx(1, "the feeder failed");
	return ns * 1e-9 * side->count;
}
