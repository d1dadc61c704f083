#include "tests/support/rig.h"

#include "tests/support/guard.h"
#include "tests/support/test.h"

void rig_open(struct rig *rig, enum kelp_type type, const struct map_def *defs, u32 count)
{
	const struct instance_options options = { .type = type };
	struct kelp_error error;

	*rig = (struct rig){ .object.maps = { rig->defs, count, count } };
	for (u32 i = 0; i < count; i++)
		rig->defs[i] = defs[i];
	if (instance_create(&rig->object, &options, &rig->instance, &error))
		fail_msg("%s", error.message);
}

static void drop_buffer(struct rig *rig)
{
	if (rig->buffer)
		guarded_free(rig->buffer, rig->buffer_size);
}

void rig_close(struct rig *rig)
{
	instance_destroy(rig->instance);
	drop_buffer(rig);
}

void rig_enter(struct rig *rig, const void *bytes, u32 len, u16 headroom, u16 tailroom)
{
	const size_t size = (size_t)headroom + len + tailroom;
	u8 *image = malloc(size + 1);

	assert_non_null(image);
	memset(image, STALE_BYTE, size);
	memcpy(image + headroom, bytes, len);
	drop_buffer(rig);
	rig->buffer = guarded_copy(image, size, GUARD_AFTER);
	rig->buffer_size = size;
	free(image);
	rig->packet = (struct kelp_packet){
		.data = rig->buffer + headroom,
		.len = len,
		.time_ns = rig->packet.time_ns + 1000000,
		.headroom = headroom,
		.tailroom = tailroom,
		.ingress = 1,
	};
	run_start_batch(rig->instance, &rig->packet, 1);
	run_enter(rig->instance, &rig->packet);
}

s64 rig_call(struct rig *rig, enum bpf_func_id id, const u64 args[ARG_COUNT])
{
	const struct helper *helper = helper_by_id(id);

	assert_non_null(helper);
	assert_true(helper->types & BIT(rig->instance->type));
	return (s64)helper_function(helper)(args[0], args[1], args[2], args[3], args[4],
					    rig->instance);
}
