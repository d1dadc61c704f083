#include "cli/mutator/layers.h"

struct layers layers_find(const struct frame *frame)
{
	struct packet_walk walk = { .key = KEY_ETHERNET };
	struct layers layers = { 0 };

	do
		layers.of[layers.count++] = (struct layer){ walk.key, walk.offset };
	while (layers.count < MAX_LAYERS && encapsulation_step(&walk, frame->bytes, frame->len) &&
	       walk.offset <= frame->len);
	return layers;
}

u32 header_size(const struct frame *frame, struct layer layer)
{
	switch (layer.key) {
	case ETHER_IPV4:
		return (frame_get(frame, layer.at, 1) & 0xf) * sizeof(u32);
	case ETHER_IPV6:
		return IPV6_SIZE;
	case KEY_TCP:
		return (frame_get(frame, layer.at + TCP_WORDS, 1) >> 4) * sizeof(u32);
	default:
		return UDP_SIZE;
	}
}

struct stack stack_find(const struct frame *frame, enum stack_place place)
{
	const struct layers layers = layers_find(frame);
	struct stack stack = { .payload = ETHERNET_SIZE };

	for (const struct layer *layer = layers.of; layer < layers.of + layers.count; layer++) {
		if (layer_is_ip(*layer) && stack.ip.key && place == OUTERMOST)
			break;
		if (layer_is_ip(*layer))
			stack = (struct stack){ .ip = *layer };
		else if (layer->key == KEY_TCP || layer->key == KEY_UDP)
			stack.transport = *layer;
		else
			continue;
		stack.payload = layer->at + header_size(frame, *layer);
	}
	stack.payload = MIN(stack.payload, frame->len);
	return stack;
}

/* Past this header lies only part of a datagram, or one whose destination is not the header's. */
static bool hides_checksums(const struct frame *frame, struct layer layer)
{
	if (layer.key == ETHER_IPV4)
		return frame_get(frame, layer.at + IPV4_FRAGMENT, 2) &
		       (IPV4_MORE_FRAGMENTS | IPV4_OFFSET);
	if (layer.key == KEY_PROTOCOL + IPPROTO_FRAGMENT)
		return frame_get(frame, layer.at + IPV6_FRAGMENT, 2) & IPV6_OFFSET_AND_MORE;
	return layer.key == KEY_PROTOCOL + IPPROTO_ROUTING &&
	       frame_get(frame, layer.at + IPV6_SEGMENTS_LEFT, 1);
}

void mend_lengths(struct frame *frame)
{
	const struct layers layers = layers_find(frame);

	for (const struct layer *layer = layers.of; layer < layers.of + layers.count; layer++) {
		const u32 rest = frame->len - layer->at;

		if (layer->key == ETHER_IPV4)
			frame_put(frame, layer->at + IPV4_LENGTH, 2, rest);
		else if (layer->key == ETHER_IPV6 && rest >= IPV6_SIZE)
			frame_put(frame, layer->at + IPV6_LENGTH, 2, rest - IPV6_SIZE);
		else if (layer->key == KEY_UDP)
			frame_put(frame, layer->at + UDP_LENGTH, 2, rest);
		else if (layer->key == KEY_UDP_PORT + PORT_GTP_U && rest >= GTP_SIZE)
			frame_put(frame, layer->at + GTP_LENGTH, 2, rest - GTP_SIZE);
		if (hides_checksums(frame, *layer))
			return;
	}
}

static u32 add_words(const struct frame *frame, u32 start, u32 end, u32 sum)
{
	for (u32 at = start; at < end; at += 2)
		sum += frame->bytes[at] << 8 | (at + 1 < end ? frame->bytes[at + 1] : 0);
	return sum;
}

/* In the search for checksums: the IP header that was passed last, and its datagram's end. */
struct datagram {
	struct layer ip;
	u32 end;
};

/* These return false if the header or its length does not fit. */
static bool enter_datagram(const struct frame *frame, struct layer ip, struct datagram *datagram,
			   struct checksums *found)
{
	const bool is_ipv4 = ip.key == ETHER_IPV4;
	const u32 header_end = ip.at + header_size(frame, ip), outer_end = datagram->end;
	const u32 end = is_ipv4 ? ip.at + (u32)frame_get(frame, ip.at + IPV4_LENGTH, 2) :
				  header_end + (u32)frame_get(frame, ip.at + IPV6_LENGTH, 2);

	if (header_end < ip.at + IPV4_SIZE || header_end > outer_end ||
	    frame->bytes[ip.at] >> 4 != (is_ipv4 ? 4 : 6))
		return false;
	if (is_ipv4)
		found->of[found->count++] =
			(struct checksum){ ip.key, ip.at, header_end, .at = ip.at + IPV4_CHECKSUM };
	*datagram = (struct datagram){ ip, end };
	return end >= header_end && end <= outer_end;
}

static bool note_transport(const struct frame *frame, struct layer layer, struct datagram datagram,
			   struct checksums *found)
{
	const bool is_udp = layer.key == KEY_UDP, is_tcp = layer.key == KEY_TCP;
	const u32 source = source_at(datagram.ip);
	struct checksum checksum = { layer.key, layer.at, datagram.end,
				     .at = layer.at + (is_tcp ? TCP_CHECKSUM :
						       is_udp ? UDP_CHECKSUM :
								ICMP_CHECKSUM) };

	if (layer.at + MAX(header_size(frame, layer), is_tcp ? TCP_SIZE : 0U) > datagram.end ||
	    (is_udp && layer.at + frame_get(frame, layer.at + UDP_LENGTH, 2) != datagram.end))
		return false;
	if (layer.key != KEY_ICMP)
		checksum.pseudo_sum =
			add_words(frame, source, source + 2 * address_size(datagram.ip),
				  layer.key - KEY_PROTOCOL + datagram.end - layer.at);
	found->of[found->count++] = checksum;
	return true;
}

const char *checksum_name(u32 key)
{
	switch (key) {
	case ETHER_IPV4:
		return "IPv4";
	case KEY_TCP:
		return "TCP";
	case KEY_UDP:
		return "UDP";
	case KEY_ICMP:
		return "ICMP";
	case KEY_ICMP6:
		return "ICMPv6";
	default:
		return NULL;
	}
}

struct checksums checksums_find(const struct frame *frame)
{
	const struct layers layers = layers_find(frame);
	struct datagram datagram = { .end = frame->len };
	struct checksums found = { 0 };

	for (const struct layer *layer = layers.of; layer < layers.of + layers.count; layer++) {
		if (layer_is_ip(*layer))
			found.is_malformed = !enter_datagram(frame, *layer, &datagram, &found);
		else if (checksum_name(layer->key))
			found.is_malformed = !note_transport(frame, *layer, datagram, &found);
		if (found.is_malformed || hides_checksums(frame, *layer))
			break;
	}
	return found;
}

static u16 sum_of(const struct frame *frame, const struct checksum *checksum)
{
	u32 sum = add_words(frame, checksum->start, checksum->end, checksum->pseudo_sum);

	while (sum > UINT16_MAX)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	return (u16)sum;
}

static bool is_left_out(const struct frame *frame, const struct checksum *checksum)
{
	return checksum->key == KEY_UDP && !frame_get(frame, checksum->at, 2);
}

bool checksum_holds(const struct frame *frame, const struct checksum *checksum)
{
	return is_left_out(frame, checksum) || sum_of(frame, checksum) == UINT16_MAX;
}

/* An outer checksum covers the inner ones. UDP may go on without any. */
void mend_checksums(struct frame *frame)
{
	const struct checksums found = checksums_find(frame);

	for (u32 i = found.count; i--;) {
		const struct checksum *checksum = &found.of[i];
		u16 value;

		if (is_left_out(frame, checksum))
			continue;
		frame_put(frame, checksum->at, 2, 0);
		value = ~sum_of(frame, checksum);
		frame_put(frame, checksum->at, 2,
			  !value && checksum->key == KEY_UDP ? UINT16_MAX : value);
	}
}
