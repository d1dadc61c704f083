#include "runtime/flows/datagrams.h"

#include <stdlib.h>

#include "base/bitset.h"
#include "base/clock.h"
#include "runtime/flows/assembly.h"

/* A fragment's data, at its place. */
struct part {
	const u8 *bytes;
	u32 start, captured_end, end;
	bool is_last;
};

int datagrams_init(struct datagrams *datagrams, u64 secret)
{
	*datagrams = (struct datagrams){ .most_memory = DATAGRAM_MEMORY };
	return flow_table_init(&datagrams->table, MAX_DATAGRAMS, secret, &datagrams->of_table);
}

size_t datagrams_confine(struct datagrams *datagrams, size_t room)
{
	const size_t each = sizeof(struct datagram) + flow_record_cost();

	datagrams->table.limit = MIN(MAX_DATAGRAMS, room / 4 / each + 1);
	datagrams->most_memory = MIN(DATAGRAM_MEMORY, room / 4 * 3);
	return datagrams->table.limit * each + datagrams->most_memory;
}

size_t datagrams_bytes(const struct datagrams *datagrams)
{
	return datagrams->of_table.total + datagrams->table.count * sizeof(struct datagram) +
	       datagrams->memory;
}

static struct assembly *take_assembly(struct datagrams *datagrams, struct datagram *datagram)
{
	struct assembly *assembly = datagram->assembly;

	datagrams->memory -= assembly ? sizeof(*assembly) + assembly->capacity : 0;
	datagram->assembly = NULL;
	return assembly;
}

static bool forget_oldest(struct datagrams *datagrams, u64 before)
{
	const struct flow *record = flow_table_oldest(&datagrams->table, before);
	struct datagram *datagram = record ? as_pointer(record->state) : NULL;

	if (!datagram)
		return false;
	datagrams->lost += !datagram->was_whole;
	free(take_assembly(datagrams, datagram));
	free(datagram);
	flow_table_remove_oldest(&datagrams->table);
	return true;
}

void datagrams_clear(struct datagrams *datagrams)
{
	while (forget_oldest(datagrams, UINT64_MAX))
		continue;
	free(datagrams->whole);
	datagrams->whole = NULL;
}

void datagrams_release(struct datagrams *datagrams)
{
	datagrams_clear(datagrams);
	flow_table_release(&datagrams->table);
}

static struct datagram *find_or_add(struct datagrams *datagrams, const struct flow_key *key,
				    u64 now)
{
	struct flow *record = flow_table_find(&datagrams->table, key);
	struct datagram *datagram;

	if (record) {
		record->used_at = now;
		return as_pointer(record->state);
	}
	if (datagrams->table.count == datagrams->table.limit)
		forget_oldest(datagrams, UINT64_MAX);
	datagram = calloc(1, sizeof(*datagram));
	record = datagram ? flow_table_add(&datagrams->table, key, now) : NULL;
	if (!record) {
		free(datagram);
		datagrams->lost++;
		return NULL;
	}
	record->state = (uintptr_t)datagram;
	return datagram;
}

/* As in Linux, only the last fragment may end within a block. */
static struct part part_of(const u8 *bytes, const struct fragment *fragment)
{
	const u32 sent = fragment->sent_end - fragment->data;
	const u32 size = fragment->is_last ? sent : sent / DATAGRAM_BLOCK * DATAGRAM_BLOCK;

	return (struct part){
		.bytes = bytes + fragment->data,
		.start = fragment->place,
		.captured_end = fragment->place + MIN(size, fragment->end - fragment->data),
		.end = fragment->place + MIN(size, MAX_DATAGRAM_SIZE + 1),
		.is_last = fragment->is_last,
	};
}

static bool disagrees(const struct assembly *assembly, const struct part *part, bool is_ipv6)
{
	const u32 comparable = MIN(assembly->cut, part->captured_end);
	bool has_old = false, has_new = false;

	if (part->end > assembly->furthest ? assembly->has_last :
					     part->is_last && part->end < assembly->furthest)
		return true;
	for (u32 at = part->start; at < part->end; at += DATAGRAM_BLOCK) {
		const bool is_old = bitset_has(assembly->has_block, at / DATAGRAM_BLOCK);

		has_old |= is_old;
		has_new |= !is_old;
		if (is_old && at < comparable &&
		    memcmp(assembly->bytes + at, part->bytes + (at - part->start),
			   MIN(comparable - at, DATAGRAM_BLOCK)) != 0)
			return true;
	}
	return is_ipv6 && has_old && has_new;
}

static struct assembly *make_room(struct datagrams *datagrams, struct datagram *datagram, u32 size)
{
	struct assembly *old = datagram->assembly, *grown;
	const u32 capacity = MIN(2 * size, MAX_DATAGRAM_SIZE);

	if (old && size <= old->capacity)
		return old;
	old = take_assembly(datagrams, datagram);
	grown = realloc(old, sizeof(*grown) + capacity);
	if (!grown) {
		free(old);
		return NULL;
	}
	if (!old)
		*grown = (struct assembly){ .cut = MAX_DATAGRAM_SIZE };
	grown->capacity = capacity;
	datagrams->memory += sizeof(*grown) + capacity;
	return datagram->assembly = grown;
}

static void store(struct assembly *assembly, const struct part *part)
{
	bool has_new = false;

	for (u32 at = part->start; at < part->end; at += DATAGRAM_BLOCK) {
		if (bitset_has(assembly->has_block, at / DATAGRAM_BLOCK))
			continue;
		bitset_add(assembly->has_block, at / DATAGRAM_BLOCK);
		assembly->block_count++;
		has_new = true;
	}
	if (has_new && part->captured_end < part->end)
		assembly->cut = MIN(assembly->cut, part->captured_end);
	if (has_new)
		memcpy(assembly->bytes + part->start, part->bytes,
		       part->captured_end - part->start);
	assembly->furthest = MAX(assembly->furthest, part->end);
	assembly->has_last |= part->is_last;
}

static u32 header_size(const struct fragment *fragment)
{
	return fragment->datagram.head & HEAD_IPV6 ? IPV6_HEADER_SIZE : IPV4_HEADER_SIZE;
}

static u8 *header_in(struct assembly *assembly, const struct fragment *fragment)
{
	return (u8 *)assembly + offsetof(struct assembly, bytes) - header_size(fragment);
}

/* Without options or extensions, and with the length 0 that stands for all that follows. */
static void keep_header(struct assembly *assembly, const u8 *bytes, const struct fragment *first)
{
	u8 *ip = memcpy(header_in(assembly, first), bytes + first->network, header_size(first));

	if (first->datagram.head & HEAD_IPV6) {
		store_u16(ip + 4, 0);
		ip[6] = first->protocol;
	} else {
		ip[0] = 0x45;
		store_u16(ip + 2, 0);
		store_u16(ip + 6, 0);
	}
}

static struct wire_frame complete(struct datagrams *datagrams, struct datagram *datagram,
				  const struct fragment *fragment)
{
	struct assembly *whole = take_assembly(datagrams, datagram);

	free(datagrams->whole);
	datagrams->whole = whole;
	datagram->was_whole = true;
	datagram->has_conflict = false;
	return (struct wire_frame){
		.bytes = header_in(whole, fragment),
		.length = header_size(fragment) + MIN(whole->cut, whole->furthest),
		.wire_length = header_size(fragment) + whole->furthest,
		.key = fragment->datagram.head & HEAD_IPV6 ? ETHER_IPV6 : ETHER_IPV4,
		.path = fragment->datagram.path,
	};
}

/* Returns whether the datagram is now whole. */
static bool assemble(struct datagrams *datagrams, struct datagram *datagram, const u8 *bytes,
		     const struct fragment *fragment)
{
	const struct part part = part_of(bytes, fragment);
	struct assembly *assembly;

	if (part.end > MAX_DATAGRAM_SIZE)
		return false;
	if (!datagram->assembly) {
		datagram->number = ++datagrams->last_number ?: ++datagrams->last_number;
	} else if (disagrees(datagram->assembly, &part, fragment->datagram.head & HEAD_IPV6)) {
		free(take_assembly(datagrams, datagram));
		datagram->has_conflict = true;
	}
	assembly = make_room(datagrams, datagram, part.end);
	if (!assembly)
		return false;
	if (!part.start && !bitset_has(assembly->has_block, 0))
		keep_header(assembly, bytes, fragment);
	store(assembly, &part);
	return assembly->has_last &&
	       assembly->block_count ==
		       ALIGN_UP(assembly->furthest, DATAGRAM_BLOCK) / DATAGRAM_BLOCK;
}

struct fragment_news datagrams_add(struct datagrams *datagrams, const u8 *bytes,
				   const struct fragment *fragment, const struct flow_key *flow,
				   u64 now)
{
	const u64 stale = now - MIN(now, (u64)DATAGRAM_TIMEOUT_MS * NS_PER_MS);
	struct fragment_news news = { .flow = fragment->place ? (struct flow_key){ 0 } : *flow };
	struct datagram *datagram;
	bool is_whole;

	while (forget_oldest(datagrams, datagrams->memory > datagrams->most_memory ? now : stale))
		continue;
	datagram = find_or_add(datagrams, &fragment->datagram, now);
	if (!datagram)
		return news;
	is_whole = assemble(datagrams, datagram, bytes, fragment);
	/* A rival first fragment must not lead the later ones away from the flow that they may
	 * reach. */
	if (fragment->place)
		news.flow = datagram->flow;
	else if (!datagram->has_conflict || !datagram->flow.head)
		datagram->flow = *flow;
	news.number = datagram->number;
	news.has_conflict = datagram->has_conflict;
	if (is_whole)
		news.whole = complete(datagrams, datagram, fragment);
	return news;
}
