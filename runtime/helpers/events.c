/* The helpers that send records to the host: perf event arrays and ring buffers. */
#include "runtime/helpers/helpers.h"

void run_count_lost_event(struct instance *instance, struct map *map)
{
	instance->counters.lost_events++;
	if (map)
		map->lost_events++;
}

struct event *run_emit(struct instance *instance, enum event_kind kind, struct map *map, u64 size)
{
	struct event *event = events_push(&instance->events, run_turn(instance), size);

	if (!event) {
		run_count_lost_event(instance, map);
		return NULL;
	}
	if (unlikely(events_bytes(&instance->events) >
		     events_limit(&instance->events, CROWDED_EVENT_BYTES)))
		atomic_fetch_or(instance->pause, PAUSE_FOR_EVENTS);
	event->kind = kind;
	event->source = map ? map->index : 0;
	event->packet = run_packet_number(instance);
	event->time_ns = instance->packet->time_ns;
	return event;
}

DEFINE_HELPER(perf_event_output, context, handle, flags, data, data_size)
{
	struct map *map = as_pointer(handle);
	const int err = ring_check_slot(map, flags & BPF_F_INDEX_MASK);
	const u32 size = data_size;
	const u32 packet_size = (flags & BPF_F_CTXLEN_MASK) >> 32;
	struct event *event;

	if (flags & ~(BPF_F_CTXLEN_MASK | BPF_F_INDEX_MASK))
		return -EINVAL;
	if (packet_size > instance->packet->len + instance->frags_len)
		return -EFAULT;
	if (err)
		return err;
	event = run_emit(instance, EVENT_PERF, map, (u64)size + packet_size);
	if (!event)
		return -ENOSPC;
	event->packet_size = packet_size;
	memcpy(event->data, as_pointer(data), size);
	if (packet_size)
		memcpy(event->data + size, instance->packet->data, packet_size);
	return 0;
}

/* A record that finds the ring full is one that the host will never see. */
static u8 *claim(struct instance *instance, struct map *ring, u64 size)
{
	u8 *bytes = instance->state.reservation_count < MAX_RESERVATIONS ? ring_claim(ring, size) :
									   NULL;

	if (!bytes)
		MAP_COUNT(ring, lost_events);
	return bytes;
}

static int send_record(struct instance *instance, struct map *ring, const void *bytes, u32 size)
{
	struct event *event = run_emit(instance, EVENT_RING, ring, size);

	if (!event)
		return -EAGAIN;
	memcpy(event->data, bytes, size);
	return 0;
}

DEFINE_HELPER(ringbuf_output, ring, data, size, flags)
{
	if (flags & ~(u64)(BPF_RB_NO_WAKEUP | BPF_RB_FORCE_WAKEUP))
		return -EINVAL;
	if (!claim(instance, as_pointer(ring), (u32)size))
		return -EAGAIN;
	return send_record(instance, as_pointer(ring), as_pointer(data), size);
}

DEFINE_HELPER(ringbuf_reserve, ring, size, flags)
{
	u8 *bytes = flags ? NULL : claim(instance, as_pointer(ring), size);

	if (bytes)
		instance->reservations[instance->state.reservation_count++] =
			(struct reservation){ as_pointer(ring), bytes, size };
	return (uintptr_t)bytes;
}

/* The verifier has proved that @address is the start of a reservation that is still held. */
static struct reservation release(struct instance *instance, u64 address)
{
	for (u32 i = 0; i < instance->state.reservation_count; i++) {
		const struct reservation found = instance->reservations[i];

		if (found.bytes == as_pointer(address)) {
			instance->reservations[i] =
				instance->reservations[--instance->state.reservation_count];
			return found;
		}
	}
	__builtin_trap();
}

DEFINE_HELPER(ringbuf_submit, address)
{
	const struct reservation record = release(instance, address);

	send_record(instance, record.ring, record.bytes, record.size);
	return 0;
}

DEFINE_HELPER(ringbuf_discard, address)
{
	release(instance, address);
	return 0;
}

DEFINE_HELPER(ringbuf_query, ring, question)
{
	return ring_query(as_pointer(ring), question);
}
