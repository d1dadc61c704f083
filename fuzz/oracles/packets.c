#include "fuzz/oracles/packets.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include "fuzz/choices.h"
#include "fuzz/finding.h"

enum {
	LONGEST = 1600,
	HEADER_BYTES = 96, /* where programs mostly look */
	LANE_PACKETS = 16,
	LANE_LENGTH = 16,
	MARGIN = 16, /* on the side that is not against the unmapped page */
};

static u64 any_number(struct random *random)
{
	struct choices choices = { .spare = { random_u64(random) } };

	return choose_number(&choices);
}

/* At or beside a number that one of the program's jumps or additions has. */
static s64 nearby_constant(const struct program *program, struct random *random)
{
	const u32 first = random_below(random, program->insns.count);
	const s64 nudge = random_percent(random, 50) ? 0 : (s64)random_below(random, 3) - 1;

	for (u32 pc = first; pc < MIN(first + 8, program->insns.count); pc++) {
		const struct insn insn = program->insns.at[pc];

		if (insn.imm && (insn_is_jump_class(insn) || insn_op(insn) == ALU_ADD))
			return insn.imm + nudge;
	}
	return (s64)any_number(random);
}

static u32 any_length(const struct facts *facts, u32 index, struct random *random)
{
	const u32 least = index < LANE_PACKETS ? LANE_LENGTH : 0;
	const u64 constant = nearby_constant(facts->program, random);

	if (facts->exact_len >= 0 && (least || random_percent(random, 90)))
		return facts->exact_len;
	if (constant >= least && constant < LONGEST && random_percent(random, 70))
		return constant;
	if (random_percent(random, 10))
		return LONGEST - random_below(random, 100);
	return least + random_below(random, random_percent(random, 50) ? 64 : 320);
}

static void fill(u8 *bytes, u32 size, const struct program *program, struct random *random)
{
	static const u64 masks[] = {
		~0ULL, ~0ULL, 0x0303030303030303, 0x0f0f0f0f0f0f0f0f, 0x8181818181818181, 0
	};
	static const u8 ip_starts[][3] = { { 0x08, 0x00, 0x45 }, { 0x86, 0xdd, 0x60 }, { 0x81 } };
	const u64 mask = random_pick(random, masks), flip = random_percent(random, 25) ? ~0ULL : 0;

	for (u32 i = 0; i < size; i += sizeof(u64))
		memcpy(bytes + i, &(u64){ (random_u64(random) & mask) ^ flip }, sizeof(u64));
	for (u32 count = random_below(random, 12); count && size; count--) {
		const u32 width = 1 << random_below(random, 4);
		const u32 at = random_below(random, MIN(size, HEADER_BYTES) / (count % 3 + 1) + 1);
		u64 value = count % 2 ? (u64)nearby_constant(program, random) : any_number(random);

		if (random_percent(random, 20))
			value = __builtin_bswap64(value) >> (64 - 8 * width);
		memcpy(bytes + at / width * width, &value, width);
	}
	if (random_percent(random, 25))
		memcpy(bytes + 12, random_pick(random, ip_starts), sizeof(*ip_starts));
}

void packets_make(struct packet_set *set, const struct facts *facts, struct random *random)
{
	static const u16 rooms[] = { 0, 3, 20, 64, 64, 200 };

	for (u32 i = 0; i < PACKET_COUNT; i++) {
		struct kelp_packet *packet = &set->packets[i];

		/* A run must clear the two results. */
		*packet = (struct kelp_packet){ .redirect = 7, .status = KELP_STATUS_WORKER_LOST };
		packet->len = any_length(facts, i, random);
		packet->wire_len = random_percent(random, 50) ? 0 : any_number(random);
		packet->time_ns = any_number(random);
		packet->ingress = random_below(random, 4);
		if (facts->helper_flags & HELPER_MOVES_PACKET) {
			packet->headroom = random_pick(random, rooms);
			packet->tailroom = random_pick(random, rooms);
		}
		memset(set->bytes[i], 0xa5, packet_space(packet));
		fill(set->bytes[i] + packet->headroom, packet->len, facts->program, random);
	}
}

/* Every other page is mapped. They are made once, since that takes longer than a trial. */
static u8 *guarded_page(u32 index)
{
	enum { PAGES = PACKET_SHELVES * PACKET_COUNT };
	const size_t size = getpagesize();
	static u8 *pages;

	if (!pages) {
		pages = mmap(NULL, (2 * PAGES + 1) * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS,
			     -1, 0);
		for (u32 i = 0; i < PAGES; i++)
			require(!mprotect(pages + (2 * i + 1) * size, size, PROT_READ | PROT_WRITE),
				"cannot map the packets");
	}
	return pages + (2 * index + 1) * size;
}

void packets_place(const struct packet_set *set, u32 shelf, enum guard_side side,
		   struct kelp_packet copies[PACKET_COUNT])
{
	for (u32 i = 0; i < PACKET_COUNT; i++) {
		const u32 space = packet_space(&set->packets[i]);
		u8 *start = guarded_page(shelf * PACKET_COUNT + i);

		if (side == GUARD_AFTER)
			start += getpagesize() - space;
		memset(side == GUARD_AFTER ? start - MARGIN : start + space, 0x5a, MARGIN);
		memcpy(start, set->bytes[i], space);
		copies[i] = set->packets[i];
		copies[i].data = start + copies[i].headroom;
	}
}

u32 packet_digest(const struct kelp_packet *placed, enum guard_side side)
{
	return crc32(0, placed->data - placed->headroom - (side == GUARD_AFTER ? MARGIN : 0),
		     packet_space(placed) + MARGIN);
}
