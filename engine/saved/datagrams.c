/* Datagrams that are being put together. Only the bytes that have come are written. */
#include "engine/saved/records.h"
#include "runtime/flows/assembly.h"

enum datagram_flags { HAS_CONFLICT = 1, WAS_WHOLE = 2, HAS_ASSEMBLY = 4, HAS_LAST = 8, SIDE = 16 };

/* One packet may take the memory past its limit, before the next makes room. */
enum { SPARE_MEMORY = 1 << 20 };

static u32 block_count(u32 size)
{
	return ALIGN_UP(size, DATAGRAM_BLOCK) / DATAGRAM_BLOCK;
}

static u32 bytes_in_block(const struct assembly *assembly, u32 block)
{
	const u32 end = MIN(assembly->cut, assembly->furthest), start = block * DATAGRAM_BLOCK;

	return bitset_has(assembly->has_block, block) && start < end ?
		       MIN(end - start, DATAGRAM_BLOCK) :
		       0;
}

static size_t block_set_size(const struct assembly *assembly)
{
	return BITSET_WORDS(block_count(assembly->furthest)) * sizeof(u64);
}

static void save_assembly(struct word_writer *out, const struct assembly *assembly)
{
	put_word(out, assembly->capacity);
	put_word(out, assembly->furthest);
	put_word(out, assembly->cut);
	put_bytes(out, assembly->header, sizeof(assembly->header));
	put_bytes(out, assembly->has_block, block_set_size(assembly));
	for (u32 block = 0; block < block_count(assembly->furthest); block++)
		put_bytes(out, assembly->bytes + (size_t)block * DATAGRAM_BLOCK,
			  bytes_in_block(assembly, block));
}

static void save_datagram(struct saving *saving, void *context UNUSED, const struct flow *record)
{
	const struct datagram *datagram = as_pointer(record->state);
	const struct assembly *assembly = datagram->assembly;
	const struct flow_key *flow = &datagram->flow;
	struct word_writer *out = &saving->out;

	put_word(out,
		 pair_of(datagram->number,
			 datagram->has_conflict * HAS_CONFLICT | datagram->was_whole * WAS_WHOLE |
				 (assembly ? HAS_ASSEMBLY | assembly->has_last * HAS_LAST : 0) |
				 (flow->head && flow->side) * SIDE));
	put_word(out, flow->head);
	put_word(out, flow->head ? flow->path : 0);
	save_addresses(out, flow->head, flow->addresses);
	if (assembly)
		save_assembly(out, assembly);
}

void save_datagrams(struct saving *saving, const struct datagrams *datagrams)
{
	put_word(&saving->out, datagrams->last_number);
	save_table(saving, &datagrams->table, save_datagram, NULL);
}

static void fill_assembly(struct word_reader *in, struct assembly *assembly)
{
	const u8 *header = take_bytes(in, sizeof(assembly->header));
	const u64 *blocks = take_bytes(in, block_set_size(assembly));

	if (in->err)
		return;
	memcpy(assembly->header, header, sizeof(assembly->header));
	for (u32 block = 0; block < block_count(assembly->furthest); block++) {
		const u8 *bytes;

		if (!bitset_has(blocks, block))
			continue;
		bitset_add(assembly->has_block, block);
		assembly->block_count++;
		bytes = take_bytes(in, bytes_in_block(assembly, block));
		if (bytes)
			memcpy(assembly->bytes + (size_t)block * DATAGRAM_BLOCK, bytes,
			       bytes_in_block(assembly, block));
	}
}

static struct assembly *restore_assembly(struct word_reader *in, struct datagrams *datagrams,
					 bool has_last)
{
	const u32 capacity = (u32)take_at_most(in, MAX_DATAGRAM_SIZE, "a datagram's room");
	const u32 furthest = (u32)take_at_most(in, capacity, "a datagram's size");
	const u32 cut = (u32)take_at_most(in, MAX_DATAGRAM_SIZE, "a datagram's cut");
	struct assembly *assembly;

	if (datagrams->memory >= datagrams->most_memory + SPARE_MEMORY)
		words_fail(in,
			   error_limit(
				   in->error,
				   "the saved datagrams take more than the %zu bytes that they may",
				   datagrams->most_memory));
	if (!expect(in, has_last || !(furthest % DATAGRAM_BLOCK), "a datagram ends in a block"))
		return NULL;
	assembly = calloc(1, sizeof(*assembly) + capacity);
	if (!assembly) {
		words_fail(in, error_no_memory(in->error));
		return NULL;
	}
	datagrams->memory += sizeof(*assembly) + capacity;
	assembly->capacity = capacity;
	assembly->furthest = furthest;
	assembly->cut = cut;
	assembly->has_last = has_last;
	fill_assembly(in, assembly);
	return assembly;
}

static u64 restore_datagram(struct restoring *restoring, void *datagrams,
			    const struct flow *record UNUSED)
{
	struct datagram *datagram = calloc(1, sizeof(*datagram));
	struct word_reader *in = &restoring->in;
	const u64 word = take_word(in), flags = word >> 32;

	if (!datagram) {
		words_fail(in, error_no_memory(in->error));
		return 0;
	}
	datagram->number = (u32)word;
	datagram->has_conflict = flags & HAS_CONFLICT;
	datagram->was_whole = flags & WAS_WHOLE;
	datagram->flow.side = !!(flags & SIDE);
	datagram->flow.head = take_at_most(in, low_mask(HEAD_BITS), "a datagram's flow");
	datagram->flow.path = take_word(in);
	restore_addresses(in, datagram->flow.head, datagram->flow.addresses);
	if (expect(in, !datagram->flow.path || datagram->flow.path % 2, "a path is impossible") &&
	    flags & HAS_ASSEMBLY)
		datagram->assembly = restore_assembly(in, datagrams, flags & HAS_LAST);
	return (uintptr_t)datagram;
}

/* After a refusal, a record may lack its datagram. */
void empty_datagrams(struct datagrams *datagrams)
{
	for (u32 id = NO_FLOW + 1; id < datagrams->table.end; id++) {
		struct datagram *datagram = as_pointer(datagrams->table.records[id].state);

		free(datagram ? datagram->assembly : NULL);
		free(datagram);
	}
	flow_table_reset(&datagrams->table);
	datagrams->memory = datagrams->last_number = 0;
}

void restore_datagrams(struct restoring *restoring, struct datagrams *datagrams)
{
	datagrams->last_number = (u32)take_word(&restoring->in);
	restore_table(restoring, &datagrams->table, restore_datagram, datagrams);
}
