#include "cli/mutator/edit.h"

#include "cli/mutator/craft.h"
#include "cli/mutator/layers.h"

enum { NEAR_HEADER = 64, SMALL_STEP = 16, ETHERNET_MTU = 1500 };

struct field {
	u32 at, size;
};

/* The sizes of a header's fields in order, as digits. Those of IPv6's addresses are left out. */
static const char *field_sizes(u32 key)
{
	switch (key) {
	case KEY_ETHERNET:
		return "662";
	case ETHER_IPV4:
		return "1122211244";
	case ETHER_IPV6:
		return "112211";
	case KEY_TCP:
		return "224411222";
	case KEY_UDP:
	case ETHER_VLAN:
	case ETHER_SERVICE_VLAN:
		return "2222";
	default:
		return "11222";
	}
}

static struct layer choose_layer(struct chooser *chooser, const struct frame *frame)
{
	const struct layers layers = layers_find(frame);

	return layers.of[below(chooser, layers.count)];
}

static struct field choose_known_field(struct chooser *chooser, const struct frame *frame)
{
	const struct layer layer = choose_layer(chooser, frame);
	const char *sizes = field_sizes(layer.key);
	struct field field = { layer.at, 0 };

	for (u32 i = 0, last = below(chooser, (u32)strlen(sizes)); i <= last; i++)
		field = (struct field){ field.at + field.size, sizes[i] - '0' };
	return field;
}

static u32 choose_start(struct chooser *chooser, const struct frame *frame)
{
	return one_in(chooser, 3) ? stack_find(frame, INNERMOST).payload :
				    choose_layer(chooser, frame).at;
}

/* Programs seldom look far past a header. */
static u32 choose_offset(struct chooser *chooser, const struct frame *frame)
{
	const u32 start = choose_start(chooser, frame);

	if (one_in(chooser, 4))
		return below(chooser, frame->len);
	return start + below(chooser, MIN(frame->len - start, NEAR_HEADER));
}

static struct field choose_field(struct chooser *chooser, const struct frame *frame)
{
	static const u8 sizes[] = { 1, 1, 1, 2, 2, 4, 4, 8 };

	if (one_in(chooser, 2))
		return choose_known_field(chooser, frame);
	return (struct field){ choose_offset(chooser, frame), ONE_OF(chooser, sizes) };
}

/* A program may compare it before or after it swaps the bytes. */
static void put_number(struct chooser *chooser, struct frame *frame, struct field field, u64 number)
{
	if (field.at + field.size > frame->len)
		frame_insert(frame, frame->len, field.at + field.size - frame->len);
	if (one_in(chooser, 2))
		frame_put(frame, field.at, field.size, number);
	else
		frame_write(frame, field.at, &number, field.size);
}

static void fill_field(struct chooser *chooser, struct frame *frame)
{
	const struct field field = choose_field(chooser, frame);

	put_number(chooser, frame, field, choose_constant(chooser, field.size));
}

/* In its own width, and where a header of the program's own would have it. */
static void put_constant(struct chooser *chooser, struct frame *frame)
{
	const u64 number = choose_constant(chooser, sizeof(u64));
	const u32 size = number >> 32 ? 8 : number >> 16 ? 4 : number >> 8 ? 2 : 1;
	const u32 unit = MIN(size, sizeof(u32)), start = choose_start(chooser, frame);

	put_number(chooser, frame,
		   (struct field){ start + unit * mostly_small(chooser, NEAR_HEADER / unit), size },
		   number);
}

static void change_field(struct chooser *chooser, struct frame *frame)
{
	const struct field field = choose_field(chooser, frame);
	const u64 old = frame_get(frame, field.at, field.size);
	const u64 bit = BIT(below(chooser, 8 * field.size));
	const u64 step = below(chooser, 2 * SMALL_STEP + 1) - (u64)SMALL_STEP;
	const u64 values[] = {
		old ^ bit, old ^ bit, old + step, step, bit - 1, 0, random_u64(&chooser->random)
	};

	frame_put(frame, field.at, field.size, ONE_OF(chooser, values));
}

static void put_text(struct chooser *chooser, struct frame *frame)
{
	const struct text_token *text = choose_text(chooser);
	const u32 at = one_in(chooser, 2) ? stack_find(frame, INNERMOST).payload :
					    choose_offset(chooser, frame);

	if (!text) {
		put_constant(chooser, frame);
		return;
	}
	if (one_in(chooser, 2) || at + text->size > frame->len)
		frame_insert(frame, at, text->size);
	frame_write(frame, at, text->bytes, text->size);
}

static void put_endpoints(struct chooser *chooser, struct frame *frame)
{
	craft_address(chooser, frame, choose_endpoints(chooser));
}

/* Makes two parts equal, such as a source and a destination. */
static void copy_field(struct chooser *chooser, struct frame *frame)
{
	const struct field to = choose_field(chooser, frame);
	const u32 from = one_in(chooser, 2) ? to.at + to.size : choose_field(chooser, frame).at;

	frame_put(frame, to.at, to.size, frame_get(frame, from, to.size));
}

static void set_length(struct frame *frame, u32 len)
{
	if (len < frame->len)
		frame->len = len;
	else
		frame_insert(frame, frame->len, len - frame->len);
}

static void resize(struct chooser *chooser, struct frame *frame)
{
	const u32 near_constant = (u32)choose_constant(chooser, 2) + below(chooser, NEAR_HEADER);
	const u32 lengths[] = { choose_offset(chooser, frame),
				choose_offset(chooser, frame),
				choose_layer(chooser, frame).at,
				frame->len - 1,
				frame->len + mostly_small(chooser, MAX_FRAME),
				near_constant,
				ETHERNET_SIZE + ETHERNET_MTU };

	set_length(frame, ONE_OF(chooser, lengths));
}

static void insert_or_cut(struct chooser *chooser, struct frame *frame)
{
	const u32 at = choose_offset(chooser, frame), size = 1 + mostly_small(chooser, NEAR_HEADER);

	if (one_in(chooser, 2))
		frame_cut(frame, at, size);
	else if (frame_insert(frame, at, size) && one_in(chooser, 2))
		memset(frame->bytes + at, (u8)choose_constant(chooser, 1), size);
}

static void add_header(struct chooser *chooser, struct frame *frame)
{
	static void (*const adders[])(struct chooser *,
				      struct frame *) = { craft_tag, craft_options, craft_options,
							  craft_wrapper };

	ONE_OF(chooser, adders)(chooser, frame);
}

/* Mending the lengths would undo a change to one, so that goes with a change of size. */
void edit_frame(struct chooser *chooser, struct frame *frame)
{
	static void (*const edits[])(struct chooser *, struct frame *) = {
		fill_field,   fill_field,    put_constant, put_constant,  change_field,
		change_field, change_field,  change_field, put_endpoints, put_text,
		copy_field,   insert_or_cut, resize,	   resize,	  add_header,
	};
	const u32 len = frame->len;

	ONE_OF(chooser, edits)(chooser, frame);
	if (frame->len != len && !one_in(chooser, 4))
		mend_lengths(frame);
	if (!one_in(chooser, 8))
		mend_checksums(frame);
}

static void vary_field(struct chooser *chooser, struct frame *frame, u32 at, u32 size)
{
	if (!one_in(chooser, 4))
		frame_put(frame, at, size, random_u64(&chooser->random));
}

void edit_vary(struct chooser *chooser, struct frame *frame)
{
	const struct stack stack = stack_find(frame, one_in(chooser, 2) ? OUTERMOST : INNERMOST);
	const struct layer ip = stack.ip;

	if (ip.key == ETHER_IPV4) {
		vary_field(chooser, frame, ip.at + IPV4_SERVICE, 1);
		vary_field(chooser, frame, ip.at + IPV4_ID, 2);
		vary_field(chooser, frame, ip.at + IPV4_TTL, 1);
	} else if (ip.key) {
		vary_field(chooser, frame, ip.at + 1, 3); /* the class, and the flow's label */
		vary_field(chooser, frame, ip.at + IPV6_HOPS, 1);
	}
	if (ip.key)
		vary_field(chooser, frame, source_at(ip) + address_size(ip) - 1, 1);
	if (stack.transport.key)
		vary_field(chooser, frame, stack.transport.at, PORT_SIZE);
	if (!one_in(chooser, 4))
		set_length(frame, stack.payload +
					  below(chooser, ETHERNET_SIZE + ETHERNET_MTU + 1 -
								 MIN(stack.payload, ETHERNET_MTU)));
	mend(frame);
}
