/*
 * Loads in lanes: the code that fills a tile.
 *
 * Where a tile overhangs a packet, the row is loaded from inside the packet
 * and shifted into place, so every byte that the packet has is right and none
 * outside it is touched. There are no gathers, which some processors run slowly.
 */
#include "base/bitset.h"
#include "jit/lanes/guess.h"
#include "jit/lanes/tiles.h"

/*
 * The shortest frame that Ethernet delivers. On most links a test for packets below
 * this is predictable, so tiles that end here have a path without clamping.
 */
enum { USUAL_LENGTH = 60 };

enum { MAX_WINDOW_TILES = 2 }; /* more cost more than one at computed offsets */

/* Row i holds packet i in its low half and, with eight lanes, packet i + 4 in its high half. */
struct rows {
	struct node *of[TILE_WORDS];
};

static struct node *plus(struct lanes *l, struct node *address, s64 bytes)
{
	return ir_with_const(l->ir, OP_ADD, TYPE_I64, address, (u64)bytes);
}

/* @address gives the 16 bytes of one packet. */
static struct rows load_rows(struct lanes *l, struct node *(*address)(struct lanes *, u32, s32),
			     s32 offset)
{
	struct rows rows = { 0 };

	for (u32 lane = 0; lane < l->count; lane++)
		rows.of[lane % TILE_WORDS] =
			ir_row(l->ir, address(l, lane, offset), rows.of[lane % TILE_WORDS]);
	return rows;
}

static struct node *in_descriptor(struct lanes *l, u32 lane, s32 offset)
{
	return plus(l, l->packets, (s64)lane * PACKET_STRIDE + offset);
}

static struct node *in_packet(struct lanes *l, u32 lane, s32 offset)
{
	return plus(l, l->data[lane], offset);
}

static u32 address_rows(struct lanes *l)
{
	if (l->address_rows == NO_ROW)
		l->address_rows = plan_rows(l->plan, 2);
	return l->address_rows;
}

static void set_lane_offsets(struct lanes *l, struct node *offsets)
{
	lanes_write_row(l, address_rows(l), offsets);
	lanes_end_stage(l, NULL);
}

static struct node *lane_offset(struct lanes *l, u32 lane)
{
	return ir_load(l->ir, l->column, (s64)l->address_rows * ROW_BYTES + (s64)lane * LANE_BYTES,
		       LANE_BYTES, 0);
}

/* The first row has the first two lanes of each half. */
static void set_lane_pointers(struct lanes *l, struct wide pointers)
{
	lanes_write_row(l, address_rows(l), lanes_op(l, OP_ZIP_LOW32, pointers.low, pointers.high));
	lanes_write_row(l, address_rows(l) + 1,
			lanes_op(l, OP_ZIP_HIGH32, pointers.low, pointers.high));
	lanes_end_stage(l, NULL);
}

static struct node *at_lane_pointer(struct lanes *l, u32 lane, s32 offset)
{
	const u32 at = (l->address_rows + lane / 2 % 2) * ROW_BYTES +
		       lane / TILE_WORDS * HALF_BYTES + lane % 2 * sizeof(u64);

	return plus(l, ir_load(l->ir, l->column, at, sizeof(u64), 0), offset);
}

static struct node *at_lane_offset(struct lanes *l, u32 lane, s32 offset UNUSED)
{
	return ir_binary(l->ir, OP_ADD, TYPE_I64, l->data[lane], lane_offset(l, lane));
}

static struct node *in_table(struct lanes *l, u32 lane, s32 offset UNUSED)
{
	return ir_binary(l->ir, OP_ADD, TYPE_I64, l->table, lane_offset(l, lane));
}

static void transpose(struct lanes *l, struct rows rows, struct node *words[TILE_WORDS])
{
	for (int pair = 0; pair < TILE_WORDS; pair += 2) {
		const enum op zip = pair ? OP_ZIP_HIGH32 : OP_ZIP_LOW32;
		struct node *first = lanes_op(l, zip, rows.of[0], rows.of[1]);
		struct node *second = lanes_op(l, zip, rows.of[2], rows.of[3]);

		words[pair] = lanes_op(l, OP_ZIP_LOW64, first, second);
		words[pair + 1] = lanes_op(l, OP_ZIP_HIGH64, first, second);
	}
}

struct node *lanes_descriptor_word(struct lanes *l, u32 offset)
{
	struct node **words = l->descriptor_words[offset / TILE_BYTES];

	if (!words[0])
		transpose(l, load_rows(l, in_descriptor, (s32)(offset / TILE_BYTES * TILE_BYTES)),
			  words);
	return words[offset % TILE_BYTES / 4];
}

static struct node *lengths(struct lanes *l)
{
	return lanes_descriptor_word(l, offsetof(struct kelp_packet, len));
}

/* A constant vector whose byte i is @first + i * @step. */
static struct node *counting(struct lanes *l, int first, int step)
{
	u8 pattern[HALF_BYTES];

	for (int i = 0; i < HALF_BYTES; i++)
		pattern[i] = (u8)(first + i * step);
	return ir_pattern(l->ir, pattern);
}

static void shift_and_transpose(struct lanes *l, struct rows rows, struct node *shifts,
				struct node *words[TILE_WORDS])
{
	for (int i = 0; i < TILE_WORDS; i++) {
		struct node *shift = lanes_op(l, OP_SHUFFLE, shifts, counting(l, i * 4, 0));

		rows.of[i] = lanes_op(l, OP_SHUFFLE, rows.of[i],
				      lanes_op(l, OP_ADD_BYTES, shift, counting(l, 0, 1)));
	}
	transpose(l, rows, words);
}

/* One word needs no transposing: a single control moves it from each row to that row's lane. */
static struct node *pick_word(struct lanes *l, struct rows rows, struct node *shifts, u32 word)
{
	static const s8 low_byte[] = { 0, 0, 0, 0 };
	struct node *control = lanes_op_const(l, OP_ADD_BYTES, lanes_shuffle(l, shifts, low_byte),
					      0x03020100 + word * 0x04040404);
	struct node *picked = lanes_op(l, OP_SHUFFLE, rows.of[0], control);

	for (int i = 1; i < TILE_WORDS; i++) {
		struct node *lane = lanes_op(l, OP_SHUFFLE, rows.of[i], control);
		struct node *merged =
			ir_node(l->ir, OP_TAKE_LANE, TYPE_VECTOR, NODE_ARGS(picked, lane));

		merged->imm = i;
		picked = ir_add_node(l->ir, merged);
	}
	return picked;
}

static void load_clamped(struct lanes *l, const struct tile *tile, struct node *words[TILE_WORDS])
{
	struct node *offset =
		lanes_op_const(l, OP_ADD, lanes_value(l, tile->base).low, (u32)tile->start);
	struct node *inside =
		lanes_op(l, OP_MIN, offset, lanes_op_const(l, OP_SUB, lengths(l), TILE_BYTES));
	struct node *shifts;
	struct rows rows;

	if (!is_fixed(tile) || tile->start < 0)
		inside = lanes_op_const(l, OP_MAX, inside, 0);
	/* Lanes that do not come this way stay in the cache line that was prefetched. */
	if (!is_fixed(tile) || tile->start + TILE_BYTES > CACHE_LINE)
		inside = lanes_op(l, OP_AND, inside, l->block_masks[tile->block->index]);
	set_lane_offsets(l, inside);
	rows = load_rows(l, at_lane_offset, 0);
	shifts = lanes_op(l, OP_SUB, offset, inside);
	if (__builtin_popcount(tile->wanted) == 1) {
		const u32 word = (u32)__builtin_ctz(tile->wanted);

		words[word] = pick_word(l, rows, shifts, word);
	} else {
		shift_and_transpose(l, rows, shifts, words);
	}
}

/* The tiles at fixed places that a tile's words are taken from, as long as no packet is unusual. */
struct window {
	struct guesses offsets; /* of the tile's base */
	s64 end;
	u32 count;
	s32 starts[MAX_WINDOW_TILES];
	struct node *words[MAX_WINDOW_TILES][TILE_WORDS];
};

static s64 word_offset(const struct tile *tile, const struct window *window, u32 guess, u64 word)
{
	return (s64)window->offsets.at[guess] + tile->start + (s64)word * LANE_BYTES;
}

static struct node **word_in_window(struct window *window, s64 offset)
{
	for (u32 i = 0; i < window->count; i++) {
		const u64 within = (u64)(offset - window->starts[i]);

		if (within < TILE_BYTES && within % LANE_BYTES == 0)
			return &window->words[i][within / LANE_BYTES];
	}
	return NULL;
}

/* Takes in the word at @offset. False if that makes too many tiles. */
static bool cover(struct window *window, s64 offset)
{
	if (word_in_window(window, offset))
		return true;
	if (window->count == MAX_WINDOW_TILES || offset < 0)
		return false;
	while (offset + TILE_BYTES > window->end && offset >= LANE_BYTES)
		offset -= LANE_BYTES;
	window->starts[window->count++] = (s32)offset;
	window->end = MAX(window->end, offset + TILE_BYTES);
	return true;
}

static bool plan_window(const struct tile *tile, struct window *window)
{
	const u32 last = 31 - (u32)__builtin_clz(tile->wanted);

	*window = (struct window){ .offsets = usual_offsets(tile->base) };
	for (u32 i = 0; i < window->offsets.count; i++)
		window->end = MAX(window->end, word_offset(tile, window, i, last) + LANE_BYTES);
	for (s64 offset = 0; offset < USUAL_LENGTH; offset++)
		for (u32 i = 0; i < window->offsets.count; i++)
			for_each_bit(word, tile->wanted)
				if (MAX(word_offset(tile, window, i, word), 0) == offset &&
				    !cover(window, word_offset(tile, window, i, word)))
					return false;
	return window->count && window->end <= USUAL_LENGTH;
}

static struct node *has_offset(struct lanes *l, const struct tile *tile, u32 offset)
{
	return lanes_op_const(l, OP_EQ, lanes_value(l, tile->base).low, offset);
}

static struct node *unusual_lanes(struct lanes *l, const struct tile *tile,
				  const struct window *window)
{
	struct node *lanes = l->block_masks[tile->block->index];

	for (u32 i = 0; i < window->offsets.count; i++)
		lanes = lanes_op(l, OP_ANDN, has_offset(l, tile, window->offsets.at[i]), lanes);
	return lanes_op(l, OP_OR, lanes_op(l, OP_GT, ir_splat(l->ir, (u32)window->end), lengths(l)),
			lanes);
}

static void load_from_window(struct lanes *l, const struct tile *tile, struct window *window,
			     struct node *words[TILE_WORDS])
{
	for (u32 i = 0; i < window->count; i++)
		transpose(l, load_rows(l, in_packet, window->starts[i]), window->words[i]);
	for_each_bit(word, tile->wanted) {
		words[word] = *word_in_window(window, word_offset(tile, window, 0, word));
		for (u32 i = 1; i < window->offsets.count; i++)
			words[word] = lanes_blend_half(
				l, has_offset(l, tile, window->offsets.at[i]),
				*word_in_window(window, word_offset(tile, window, i, word)),
				words[word]);
	}
}

/* A header nearly always lies at one of a few places, which spares the wait for its offset. */
static void load_usual(struct lanes *l, struct tile *tile, struct window *window)
{
	struct ir *ir = l->ir;
	struct block *unusual = ir_block(ir), *loaded = ir_block(ir);
	struct node *direct[TILE_WORDS], *clamped[TILE_WORDS];

	lanes_goto_if_any(l, unusual_lanes(l, tile, window), unusual);
	load_from_window(l, tile, window, direct);
	ir_jump(ir, loaded);
	ir->cursor = unusual;
	unusual->cold = true;
	load_clamped(l, tile, clamped);
	ir_jump(ir, loaded);
	ir->cursor = loaded;
	for_each_bit(word, tile->wanted) {
		tile->words[word] = ir_phi(ir, loaded, TYPE_VECTOR);
		ir_phi_push(ir, tile->words[word], direct[word]);
		ir_phi_push(ir, tile->words[word], clamped[word]);
	}
}

/* Lanes that do not come this way all read the first row, which spares the cache. */
static void load_from_table(struct lanes *l, struct tile *tile)
{
	const struct node *index = tile->base->args[0];
	struct node *offsets =
		lanes_op_const(l, OP_AND, lanes_value(l, index).low, (u32)index->may_bits);

	l->table = ir_const(l->ir, (u64)(tile->base->args[1]->imm + tile->start));
	set_lane_offsets(l, lanes_op(l, OP_AND, offsets, l->block_masks[tile->block->index]));
	transpose(l, load_rows(l, in_table, 0), tile->words);
}

static void load_through_pointers(struct lanes *l, struct tile *tile)
{
	static const u8 blank[TILE_BYTES];
	const struct node *idle = ir_const(l->ir, (uintptr_t)blank - (u64)(s64)tile->start);

	set_lane_pointers(l, lanes_blend(l, l->block_masks[tile->block->index],
					 lanes_value(l, tile->base), lanes_value(l, idle)));
	transpose(l, load_rows(l, at_lane_pointer, tile->start), tile->words);
}

static void load_from_packets(struct lanes *l, struct tile *tile)
{
	struct window window;

	for (u32 lane = 0; lane < l->count && !l->data[l->count - 1]; lane++)
		l->data[lane] = ir_load(l->ir, in_descriptor(l, lane, 0),
					offsetof(struct kelp_packet, data), sizeof(void *), 0);
	if (is_fixed(tile) && tile->start == 0)
		transpose(l, load_rows(l, in_packet, 0), tile->words);
	else if (plan_window(tile, &window))
		load_usual(l, tile, &window);
	else
		load_clamped(l, tile, tile->words);
}

/* Up to four bytes from @at in the tile, zero-extended. */
static struct node *extract(struct lanes *l, const struct tile *tile, int at, int bytes)
{
	struct node *value = ir_splat(l->ir, 0);

	for (int word = at / 4; word * 4 < at + bytes; word++) {
		s8 picks[4];

		for (int i = 0; i < 4; i++)
			picks[i] = (s8)(i < bytes && (at + i) / 4 == word ? (at + i) % 4 : -1);
		value = lanes_op(l, OP_OR, value, lanes_shuffle(l, tile->words[word], picks));
	}
	return value;
}

/* Nothing changes while lanes run, so one load serves the whole group. */
static struct wide load_global(struct lanes *l, const struct node *load)
{
	struct ir *ir = l->ir;
	struct node *value = ir_const(ir, 0); /* no packet comes to any other constant address */

	if (is_global(l->subject, load))
		value = ir_load(ir, load->args[0], load->imm, load->bytes, 0);
	return (struct wide){
		ir_unary(ir, OP_BROADCAST, TYPE_VECTOR, 0, value),
		ir_unary(ir, OP_BROADCAST, TYPE_VECTOR, 0,
			 ir_with_const(ir, OP_SHR, TYPE_I64, value, 32)),
	};
}

struct wide lanes_load(struct lanes *l, const struct node *load)
{
	struct tile *tile = l->tiles[load->id];
	int at;

	if (!tile)
		return load_global(l, load);
	if (!tile->is_loaded) {
		tile->base = load->args[0]; /* the others may have no value yet */
		if (tile->source == SOURCE_PACKET)
			load_from_packets(l, tile);
		else
			(tile->source == SOURCE_POINTER ? load_through_pointers :
							  load_from_table)(l, tile);
	}
	tile->is_loaded = true;
	at = (int)(load->imm - tile->start);
	return (struct wide){
		extract(l, tile, at, MIN(load->bytes, 4)),
		load->bytes == 8 ? extract(l, tile, at + 4, 4) : ir_splat(l->ir, 0),
	};
}
