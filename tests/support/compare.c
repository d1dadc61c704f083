#include "tests/support/compare.h"

#include <errno.h>
#include <linux/bpf.h>
#include <unistd.h>

#include "bytecode/abi/map_kinds.h"
#include "tests/support/test.h"

/* A test run keeps 40 of its 256 bytes of head room, and ends an XDP frame within a page. */
enum { HEADROOM = 256 - 40, TAILROOM = 2048 };

static const char *const engine_names[ENGINE_COUNT] = { "the interpreter", "the JIT" };

static int load_program(struct comparison *comparison, const char *name)
{
	static char log[1 << 16];
	const struct program *program = NULL;
	struct kelp_error error;
	const int entry = object_find_entry(&comparison->object, name, &error);
	int fd;

	if (entry < 0 ||
	    object_link(&comparison->object, entry, comparison->type, &program, &error))
		fail_msg("%s", error.message);
	assert_non_null(program);
	comparison->type = program->type;
	fd = kernel_load(&comparison->kernel, program, NULL, 0);
	if (fd == -ENOSYS)
		skip_because("the kernel lacks a function that the program calls");
	if (fd < 0 && kernel_load(&comparison->kernel, program, log, sizeof(log)) < 0)
		fail_msg("the kernel refused %s: %s", program->name,
			 log + MAX(strlen(log), 800) - 800);
	return fd;
}

static void set_kernel_program(struct comparison *comparison, u32 map, u32 key, const char *name)
{
	const int fd = load_program(comparison, name);

	assert_int_equal(kernel_map_update(&comparison->kernel, map, &key, &fd, BPF_ANY), 0);
	close(fd);
}

static void fill_program_arrays(struct comparison *comparison)
{
	const struct object *object = &comparison->object;

	for (u32 map = 0; map < object->maps.count; map++) {
		if (object->maps.at[map].kind != BPF_MAP_TYPE_PROG_ARRAY)
			continue;
		vec_for_each(slot, &object->maps.at[map].slots) {
			const struct entry_point *entry = &object->entries.at[slot->target];

			if (entry->type == KELP_TYPE_AUTO || entry->type == comparison->type)
				set_kernel_program(comparison, map, slot->key, entry->name);
		}
	}
}

void compare_open(struct comparison *comparison, const char *path,
		  const struct kelp_options *options)
{
	struct kelp_error error;
	size_t size;
	char *bytes;

	if (!kernel_is_available())
		skip_because("loading programs into the kernel needs CAP_BPF and CAP_NET_ADMIN");
	*comparison = (struct comparison){ .type = options->type, .case_name = path };
	for (u32 i = 0; i < ENGINE_COUNT; i++) {
		struct kelp_options engine = *options;

		engine.flags = KELP_IN_PROCESS | (i ? 0 : KELP_INTERPRET);
		comparison->engines[i] = kelp_open_file(path, &engine, &error);
		if (!comparison->engines[i])
			fail_msg("%s", error.message);
	}
	bytes = read_whole_file(path, &size);
	assert_int_equal(object_load(&comparison->object, FORMAT_ELF, path, bytes, size, NULL), 0);
	free(bytes);
	for (u32 i = 0; i < options->setting_count; i++)
		assert_int_equal(object_apply(&comparison->object, &options->settings[i], NULL), 0);
	assert_int_equal(kernel_open(&comparison->kernel, &comparison->object), 0);
	comparison->program_fd = load_program(comparison, options->program);
	fill_program_arrays(comparison);
}

void compare_close(struct comparison *comparison)
{
	for (u32 i = 0; i < ENGINE_COUNT; i++)
		kelp_close(comparison->engines[i]);
	close(comparison->program_fd);
	kernel_close(&comparison->kernel);
	object_release(&comparison->object);
}

static void agree(const struct comparison *comparison, u32 engine, const char *subject, s64 ours,
		  s64 kernels)
{
	if (ours != kernels)
		fail_msg("%s: %s is %lld in %s but %lld in the kernel", comparison->case_name,
			 subject, (long long)ours, engine_names[engine], (long long)kernels);
}

static void agree_on_bytes(const struct comparison *comparison, u32 engine, const char *name,
			   const u8 *ours, const u8 *kernels, size_t size)
{
	char subject[128];

	for (size_t i = 0; i < size; i++) {
		if (ours[i] == kernels[i])
			continue;
		snprintf(subject, sizeof(subject), "byte %zu of %s", i, name);
		agree(comparison, engine, subject, ours[i], kernels[i]);
	}
}

int compare_find_map(const struct comparison *comparison, const char *map)
{
	for (u32 i = 0; i < comparison->object.maps.count; i++)
		if (!strcmp(comparison->object.maps.at[i].name, map))
			return i;
	return -1;
}

static u32 map_number(const struct comparison *comparison, const char *map)
{
	const int number = compare_find_map(comparison, map);

	assert_true(number >= 0);
	return number;
}

int compare_update(struct comparison *comparison, const char *map, const void *key,
		   const void *value, enum kelp_update mode)
{
	const u32 number = map_number(comparison, map);
	const struct map_def *def = &comparison->object.maps.at[number];
	const int err = kernel_map_update(&comparison->kernel, number, key, value, mode);

	for (u32 i = 0; i < ENGINE_COUNT; i++) {
		struct kelp_elements one = { (void *)key, (void *)value, def->key_size,
					     def->value_size, 1 };

		agree(comparison, i, "an update's result",
		      kelp_map_write(comparison->engines[i], map, &one, mode), err);
	}
	return err;
}

int compare_delete(struct comparison *comparison, const char *map, const void *key)
{
	const u32 number = map_number(comparison, map);
	const u32 key_size = comparison->object.maps.at[number].key_size;
	const int err = kernel_map_delete(&comparison->kernel, number, key);

	for (u32 i = 0; i < ENGINE_COUNT; i++)
		agree(comparison, i, "a deletion's result",
		      kelp_map_delete(comparison->engines[i], map, key, key_size), err);
	return err;
}

int compare_lookup(struct comparison *comparison, const char *map, const void *key, void *value)
{
	const u32 number = map_number(comparison, map);
	const struct map_def *def = &comparison->object.maps.at[number];
	const int err = kernel_map_lookup(&comparison->kernel, number, key, value);
	u8 *ours = malloc(def->value_size);

	assert_non_null(ours);
	for (u32 i = 0; i < ENGINE_COUNT; i++) {
		agree(comparison, i, "a lookup's result",
		      kelp_map_lookup(comparison->engines[i], map, key, def->key_size, ours,
				      def->value_size),
		      err);
		agree_on_bytes(comparison, i, map, ours, value, err ? 0 : def->value_size);
	}
	free(ours);
	return err;
}

void compare_set_program(struct comparison *comparison, const char *map, u32 key,
			 const char *program)
{
	set_kernel_program(comparison, map_number(comparison, map), key, program);
	for (u32 i = 0; i < ENGINE_COUNT; i++) {
		const int entry = kelp_program_index(comparison->engines[i], program);

		assert_int_equal(kelp_map_update(comparison->engines[i], map, &key, 4, &entry, 4),
				 0);
	}
}

/* Copies of the frames, each with its room, and their verdicts. */
struct batch {
	u8 *memory;
	struct kelp_packet *packets;
	u32 *verdicts;
};

static struct batch make_batch(const struct frame *frames, size_t count)
{
	struct batch batch;
	size_t size = 1;
	u8 *next;

	for (size_t i = 0; i < count; i++)
		size += HEADROOM + frames[i].len + TAILROOM;
	batch = (struct batch){ malloc(size), calloc(count + 1, sizeof(*batch.packets)),
				calloc(count + 1, sizeof(*batch.verdicts)) };
	assert_true(batch.memory && batch.packets && batch.verdicts);
	next = memset(batch.memory, 0xa5, size);
	for (size_t i = 0; i < count; next += HEADROOM + frames[i++].len + TAILROOM)
		batch.packets[i] = (struct kelp_packet){
			.data = memcpy(next + HEADROOM, frames[i].bytes, frames[i].len),
			.len = frames[i].len,
			.time_ns = frames[i].time_ns,
			.headroom = HEADROOM,
			.tailroom = TAILROOM,
			.ingress = 1,
		};
	return batch;
}

static void free_batch(struct batch *batch)
{
	free(batch->memory);
	free(batch->packets);
	free(batch->verdicts);
}

static void run_engine(struct comparison *comparison, u32 engine, const struct frame *frames,
		       size_t count, const struct batch *kernels)
{
	struct batch ours = make_batch(frames, count);

	assert_int_equal(kelp_run(comparison->engines[engine], ours.packets, count, ours.verdicts),
			 0);
	for (size_t i = 0; i < count; i++) {
		const struct kelp_packet *packet = &ours.packets[i];

		agree(comparison, engine, "a status", packet->status, KELP_STATUS_OK);
		agree(comparison, engine, "a verdict", ours.verdicts[i], kernels->verdicts[i]);
		agree(comparison, engine, "a length", packet->len, kernels->packets[i].len);
		agree_on_bytes(comparison, engine, "a packet", packet->data,
			       kernels->packets[i].data, packet->len);
	}
	free_batch(&ours);
}

void compare_run(struct comparison *comparison, struct frame *frames, size_t count)
{
	struct batch kernels = make_batch(frames, count);

	for (size_t i = 0; i < count; i++) {
		struct kelp_packet *packet = &kernels.packets[i];
		const int err = kernel_run(comparison->program_fd, comparison->type, packet,
					   &kernels.verdicts[i]);

		if (err)
			fail_msg("%s: the test run failed: %s", comparison->case_name,
				 strerror(-err));
		frames[i].verdict = kernels.verdicts[i];
		comparison->changed_packets += packet->len != frames[i].len ||
					       memcmp(packet->data, frames[i].bytes, packet->len);
	}
	for (u32 engine = 0; engine < ENGINE_COUNT; engine++)
		run_engine(comparison, engine, frames, count, &kernels);
	free_batch(&kernels);
}

static size_t count_elements(struct kelp *kelp, const struct map_def *def, void *key, void *value)
{
	struct kelp_elements one = { key, value, def->key_size, def->value_size, 1 };
	size_t count = 0;

	for (u64 cursor = 0; one.count; count += one.count)
		assert_int_equal(kelp_map_read(kelp, def->name, &cursor, &one), 0);
	return count;
}

/* Each of the kernel's elements is in kelp's map, which has no others. */
static size_t compare_map(struct comparison *comparison, u32 number)
{
	const struct map_def *def = &comparison->object.maps.at[number];
	u8 *key = malloc(def->key_size + def->value_size), *value = key + def->key_size;
	size_t count = 0;

	assert_non_null(key);
	for (; !kernel_map_next_key(&comparison->kernel, number, count ? key : NULL, key); count++)
		assert_int_equal(compare_lookup(comparison, def->name, key, value), 0);
	for (u32 i = 0; i < ENGINE_COUNT; i++)
		agree(comparison, i, def->name,
		      count_elements(comparison->engines[i], def, key, value), count);
	free(key);
	return count;
}

size_t compare_maps(struct comparison *comparison)
{
	size_t count = 0;

	for (u32 i = 0; i < comparison->object.maps.count; i++)
		if (map_kind(comparison->object.maps.at[i].kind)->content == CONTENT_WRITABLE)
			count += compare_map(comparison, i);
	return count;
}
