/* The helpers for maps, tail calls, time and chance, and the table of all helpers. */
#include "runtime/helpers/helpers.h"

#include "runtime/heap/externs.h"
#include "runtime/interp.h"

enum { NS_PER_JIFFY = 1000000 };

DEFINE_HELPER(map_lookup_elem, handle, key)
{
	struct map *map = as_pointer(handle);

	return (uintptr_t)map->ops->lookup(map, as_pointer(key));
}

DEFINE_HELPER(map_lookup_percpu_elem, handle, key, cpu)
{
	struct map *map = as_pointer(handle);
	const bool is_there = (u32)cpu == run_cpu(instance) || (u32)cpu < map_cpus(map);
	u8 *own = is_there ? map->ops->lookup(map, as_pointer(key)) : NULL;

	return own ? (uintptr_t)map_value_of_cpu(map, own, (u32)cpu) : 0;
}

DEFINE_HELPER(map_update_elem, handle, key, value, flags)
{
	struct map *map = as_pointer(handle);
	int err;

	if (!map_flags_are_valid(map, flags))
		return -EINVAL;
	err = map->ops->update(map, as_pointer(key), as_pointer(value), flags);
	if (err == -E2BIG || err == -ENOSPC || err == -ENOMEM)
		MAP_COUNT(map, failed_updates);
	return err;
}

DEFINE_HELPER(map_delete_elem, handle, key)
{
	struct map *map = as_pointer(handle);

	return map->ops->remove(map, as_pointer(key));
}

DEFINE_HELPER(map_push_elem, handle, value, flags)
{
	return helper_map_update_elem(handle, 0, value, flags, 0, instance);
}

DEFINE_HELPER(map_peek_elem, handle, value)
{
	struct map *map = as_pointer(handle);
	const int err = map_host_lookup(map, NULL, as_pointer(value));

	return err ? fail_to_fill(value, map->def->value_size, err) : 0;
}

static DEFINE_HELPER(test_member, handle, value)
{
	return bloom_test(as_pointer(handle), as_pointer(value));
}

DEFINE_HELPER(map_pop_elem, handle, value)
{
	u64 err;

	map_lock(as_pointer(handle));
	err = helper_map_peek_elem(handle, value, 0, 0, 0, instance) ?:
		      helper_map_delete_elem(handle, 0, 0, 0, 0, instance);
	map_unlock(as_pointer(handle));
	return err;
}

/* The verifier allows one lock at a time, and no other call under it. */
DEFINE_HELPER(spin_lock, lock)
{
	struct member *member = instance->member;

	if (member)
		lock_take(member, member->held = as_pointer(lock), NULL);
	instance->holds_lock = true;
	return 0;
}

void run_unlock(struct instance *instance)
{
	if (instance->member)
		member_unlock(instance->member);
	instance->holds_lock = false;
}

DEFINE_HELPER(spin_unlock)
{
	run_unlock(instance);
	return 0;
}

DEFINE_HELPER(get_smp_processor_id)
{
	return run_cpu(instance);
}

static u64 run_target(struct instance *instance, const struct tail_target *target)
{
	return instance->trace ? interp_tail_call(instance, target) :
				 target->call(instance, target);
}

/* The frames that the target returns to may have made-up addresses, and it may too. */
static __attribute__((noinline)) u64 run_above_frames(struct instance *instance,
						      const struct tail_target *target)
{
	u64 tops[MAX_FRAMES], result;

	memcpy(tops, instance->frame_tops, sizeof(tops));
	result = run_target(instance, target);
	memcpy(instance->frame_tops, tops, sizeof(tops));
	return result;
}

DEFINE_HELPER(tail_call, context, handle, index)
{
	struct map *map = as_pointer(handle);
	const u32 key = index;
	const struct map_link *link = map->ops->find(map, &key);
	const struct tail_target *target = link ? map_follow(map, link) : NULL;
	u64 result;

	if (!target || instance->state.tail_calls == MAX_TAIL_CALLS) {
		instance->counters.missed_tail_calls++;
		return -ENOENT;
	}
	instance->state.tail_calls++;
	result = unlikely(instance->frame_tops[0]) ? run_above_frames(instance, target) :
						     run_target(instance, target);
	instance->tail_called = true;
	return result;
}

DEFINE_HELPER(jiffies64)
{
	return instance->packet->time_ns / NS_PER_JIFFY;
}

/* SplitMix64, for which every seed is a good one. */
DEFINE_HELPER(get_prandom_u32)
{
	u64 bits = instance->random += 0x9e3779b97f4a7c15;

	bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
	bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
	return (bits ^ bits >> 31) >> 32;
}

static DEFINE_HELPER(packet_time)
{
	return instance->packet->time_ns;
}

static DEFINE_HELPER(boot_time)
{
	return instance->packet->time_ns + instance->object->leads.boot;
}

static DEFINE_HELPER(tai_time)
{
	return instance->packet->time_ns + instance->object->leads.tai;
}

static DEFINE_HELPER(zero)
{
	return 0;
}

#define AS_HELPER_ENTRY(name, ...) [BPF_FUNC_##name] = helper_##name,
#define AS_EXTERN_ENTRY(id, prefix, name, ...) [EXTERN_##id - EXTERN_NONE] = helper_##prefix##name,

helper_fn *helper_function(const struct helper *helper)
{
	static helper_fn *const helpers[__BPF_FUNC_MAX_ID] = {
		HELPERS(AS_HELPER_ENTRY, AS_NOTHING) NETWORK_HELPERS(AS_HELPER_ENTRY, AS_NOTHING)
			STATE_HELPERS(AS_HELPER_ENTRY)
	};
	static helper_fn *const externs[] = { EXTERNS(AS_EXTERN_ENTRY) STATE_EXTERNS(
		AS_EXTERN_ENTRY) NETWORK_EXTERNS(AS_EXTERN_ENTRY) };
	static helper_fn *const by_form[FORM_COUNT] = {
		[FORM_TIME] = helper_packet_time,
		[FORM_BOOT_TIME] = helper_boot_time,
		[FORM_TAI_TIME] = helper_tai_time,
		[FORM_ZERO] = helper_zero,
		[FORM_FIND_SOCKET] = helper_find_socket,
		[FORM_STORE_SOCKET] = helper_store_socket,
		[FORM_PRINT_POINTERS] = helper_trace_printk_pointers,
		[FORM_PRINT_LIST_POINTERS] = helper_trace_vprintk_pointers,
		[FORM_FORMAT_POINTERS] = helper_snprintf_pointers,
		[FORM_MEMBERSHIP] = helper_test_member,
	};

	if (helper->flags & HELPER_OF_HOST)
		return host_helper_function(helper);
	if (by_form[helper->form])
		return by_form[helper->form];
	return helper_is_extern(helper) ? externs[helper->id - EXTERN_NONE] : helpers[helper->id];
}
