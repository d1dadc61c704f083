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
	struct choices choices = { .filler = { random_u64(random) } };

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

static u32 any_length(const struct facts *facts, u32 least, struct random *random)
{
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

/* A runt sends all of its tile so far to scalar code. */
static bool may_be_runt(const struct packet_set *set)
{
	return set->has_runts && set->count % (2 * LANE_PACKETS) >= LANE_PACKETS;
}

static void add_new(struct packet_set *set, const struct facts *facts, struct random *random)
{
	static const u16 rooms[] = { 0, 3, 20, 64, 64, 200 };
	struct kelp_packet *packet = &set->packets[set->count];
	u8 *bytes = set->bytes[set->count];

	/* A run must clear the two results. */
	*packet = (struct kelp_packet){ .redirect = 7, .status = KELP_STATUS_WORKER_LOST };
	packet->len = any_length(facts, may_be_runt(set) ? 0 : LANE_LENGTH, random);
	set->count++;
	packet->wire_len = random_percent(random, 50) ? 0 : any_number(random);
	packet->time_ns = any_number(random);
	packet->ingress = random_below(random, 4);
	if (facts->helper_flags & HELPER_MOVES_PACKET) {
		packet->headroom = random_pick(random, rooms);
		packet->tailroom = random_pick(random, rooms);
	}
	memset(bytes, 0xa5, packet_space(packet));
	fill(bytes + packet->headroom, packet->len, facts->program, random);
}

static void add_copy(struct packet_set *set, const struct packet_set *source, u32 index)
{
	set->packets[set->count] = source->packets[index];
	memcpy(set->bytes[set->count++], source->bytes[index],
	       packet_space(&source->packets[index]));
}

/* Cuts the last byte off the newest packet, or changes a bit of its header. */
static void alter_newest(struct packet_set *set, struct random *random)
{
	struct kelp_packet *packet = &set->packets[set->count - 1];
	u8 *data = set->bytes[set->count - 1] + packet->headroom;
	const u8 bit = BIT(random_below(random, 8));

	if (packet->len && random_percent(random, 20))
		packet->len--;
	else if (packet->len)
		data[random_below(random, MIN(packet->len, HEADER_BYTES))] ^= bit;
}

void packets_make(struct packet_set *set, const struct facts *facts, struct random *random)
{
	set->has_runts = random_percent(random, 60);
	for (set->count = 0; set->count < FEW_PACKETS;)
		add_new(set, facts, random);
}

/* Long batches take time, and matter most to programs that are simple enough for lanes. */
static u32 any_count(const struct facts *facts, struct random *random)
{
	if (!random_percent(random, facts->spends_fuel ? 20 : 80))
		return FEW_PACKETS;
	return random_percent(random, 85) ? FEW_PACKETS + random_below(random, 80) : MAX_PACKETS;
}

void packets_make_repeats(struct packet_set *set, const struct packet_set *earlier,
			  const struct facts *facts, struct random *random)
{
	/* The chances, in percent, that a packet is a copy; of the one before it; altered. */
	static const struct traffic {
		u8 repeats, follows, alters;
	} kinds[] = { { 20, 50, 50 },  { 20, 50, 50 },	{ 60, 20, 30 },
		      { 100, 85, 10 }, { 100, 100, 0 }, { 100, 100, 20 } };
	const struct traffic traffic = random_pick(random, kinds);
	const u32 count = any_count(facts, random);

	set->has_runts = earlier->has_runts;
	for (set->count = 0; set->count < count;) {
		if (!random_percent(random, traffic.repeats)) {
			add_new(set, facts, random);
			continue;
		}
		if (set->count && random_percent(random, traffic.follows))
			add_copy(set, set, set->count - 1);
		else
			add_copy(set, earlier, random_below(random, earlier->count));
		if (random_percent(random, traffic.alters))
			alter_newest(set, random);
	}
}

/* Returns the start of @size bytes, a whole number of pages, that lie between unmapped ones. */
static u8 *map_guarded(size_t size)
{
	const size_t page = getpagesize();
	u8 *pages = mmap(NULL, size + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(pages != MAP_FAILED && !mprotect(pages + page, size, PROT_READ | PROT_WRITE),
		"cannot map the packets: %m");
	return pages + page;
}

/* An area of at least @size bytes. It is mapped once, since that takes longer than a trial. */
static u8 *edge_of(u8 **area, size_t size, enum guard_side side)
{
	size = ALIGN_UP(size, (size_t)getpagesize());
	if (!*area)
		*area = map_guarded(size);
	return side == GUARD_AFTER ? *area + size : *area;
}

struct kelp_packet *guarded_descriptors(u32 count)
{
	static u8 *area;

	return (struct kelp_packet *)edge_of(&area, sizeof(struct kelp_packet[MAX_PACKETS]),
					     GUARD_AFTER) -
	       count;
}

u32 *guarded_verdicts(u32 count)
{
	static u8 *area;

	return (u32 *)edge_of(&area, sizeof(u32[MAX_PACKETS]), GUARD_AFTER) - count;
}

void packets_place(const struct packet_set *set, u32 shelf, enum guard_side side,
		   struct kelp_packet *copies)
{
	static u8 *areas[PACKET_SHELVES][MAX_PACKETS];

	for (u32 i = 0; i < set->count; i++) {
		const u32 space = packet_space(&set->packets[i]);
		u8 *start = edge_of(&areas[shelf][i], MAX_PACKET_SPACE + MARGIN, side);

		if (side == GUARD_AFTER)
			start -= space;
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
