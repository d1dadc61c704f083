#include "cli/feed/blend.h"

#include <pcap/dlt.h>
#include <stdlib.h>

/* No record grows by more, with the headers that it may need before it. */
enum { MOST_GROWTH = 256 };

void shape_add(struct shape *shape, const struct shape *other)
{
	struct pcap_header *header = &shape->header;

	if (!shape->has_pcap) {
		*header = other->header;
	} else if (other->has_pcap) {
		shape->is_mixed |= header->link_type != other->header.link_type;
		header->snap_length = MAX(header->snap_length, other->header.snap_length);
		header->nano |= other->header.nano;
		header->swapped &= other->header.swapped;
	}
	shape->has_pcap |= other->has_pcap;
	shape->has_pcapng |= other->has_pcapng;
	shape->is_mixed |= other->is_mixed;
	shape->snap_length = MAX(shape->snap_length, other->snap_length);
}

void shape_add_headers(struct shape *shape, const struct chunk *chunk)
{
	for (const struct note *note = chunk->notes; note < chunk->notes + chunk->note_count;
	     note++) {
		const u8 *bytes = chunk->bytes + note->span.offset;
		struct shape one = { .has_pcap = note->kind == NOTE_PCAP_HEADER,
				     .has_pcapng = note->kind == NOTE_SECTION };

		if (one.has_pcap) {
			one.header = pcap_header_load(bytes, note->swapped);
			one.snap_length = one.header.snap_length;
		} else if (note->kind == NOTE_INTERFACE) {
			one.snap_length = load32(bytes + INTERFACE_SNAP_LENGTH, note->swapped) ?:
						  DEFAULT_SNAP_LENGTH;
		}
		shape_add(shape, &one);
	}
}

void blend_start(struct blend *blend, struct links *links, enum blend_form form,
		 const struct shape *shape)
{
	*blend = (struct blend){ .form = form, .shape = *shape, .all_links = links };
	blend->section.snap_length = shape->snap_length;
}

void blend_release(struct blend *blend)
{
	section_release(&blend->section);
}

const struct format *blend_format(const struct blend *blend)
{
	return blend->form == BLEND_PCAP ? &pcap_format : &pcapng_format;
}

static bool is_same_pcap(struct pcap_header a, struct pcap_header b)
{
	return a.link_type == b.link_type && a.nano == b.nano && a.swapped == b.swapped;
}

bool blend_keeps_records(const struct blend *blend, const struct origin *origin)
{
	switch (blend->form) {
	case BLEND_PCAP:
		return is_same_pcap(origin->header, blend->shape.header) &&
		       origin->header.snap_length <= blend->shape.header.snap_length;
	case BLEND_SECTION:
		return origin->format == &pcapng_format && !origin->is_renumbered;
	default:
		return true;
	}
}

static void describe_link(struct blend *blend, struct capture_link *link)
{
	const struct shape *shape = &blend->shape;

	for (size_t i = 0; i < blend->link_count; i++)
		if (blend->links[i] == link)
			return;
	link->is_only = shape->has_pcap && !shape->has_pcapng && !shape->is_mixed &&
			link->dlt == pcap_header_dlt(shape->header);
	blend->links[blend->link_count++] = link;
}

/* The link that packets of @link have in the output. */
static struct capture_link *convert_link(struct blend *blend, struct capture_link *link)
{
	const bool has_family = link_has_native_family(link->dlt);
	bool swapped = link->swapped;

	if (blend->form == BLEND_SECTION)
		swapped = false;
	else if (blend->form == BLEND_PCAP && has_family)
		swapped = blend->shape.header.swapped;
	return swapped == link->swapped ? link : links_in_other_order(blend->all_links, link);
}

static bool make_room(struct chunk *chunk, size_t size)
{
	if (chunk->size)
		return chunk->size + size + MOST_GROWTH <= CHUNK_SIZE;
	chunk_reserve(chunk, size + MOST_GROWTH);
	return true;
}

static u8 *add_note(struct chunk *chunk, enum note_kind kind, const u8 *bytes, u32 size,
		    bool swapped)
{
	reader_add_note(chunk, kind, (struct span){ chunk->size, size }, swapped, NULL);
	return memcpy(chunk_extend(chunk, size), bytes, size);
}

static void add_pcap_header(struct blend *blend, struct chunk *to)
{
	u8 bytes[PCAP_HEADER_SIZE];

	pcap_header_store(bytes, blend->shape.header);
	add_note(to, NOTE_PCAP_HEADER, bytes, sizeof(bytes), blend->shape.header.swapped);
	blend->has_header = true;
}

/* From here on everything goes into one new section. The chunk has no pcap in it. */
static void begin_section(struct blend *blend, struct chunk *to)
{
	to->changes_format = blend->form == BLEND_PCAP && blend->has_header;
	blend->form = BLEND_SECTION;
	blend->has_header = true;
	section_put_header(to);
}

static void add_pcap_interface(struct blend *blend, struct origin *origin, struct chunk *to)
{
	const u32 number =
		section_put_pcap_interface(&blend->section, origin->serial, origin->header, to);

	bytes_append(&origin->interfaces, &number, sizeof(number));
}

static void begin_part(struct blend *blend, struct origin *origin, const struct note *note,
		       const u8 *bytes)
{
	origin->format = note->kind == NOTE_SECTION ? &pcapng_format : &pcap_format;
	if (note->kind == NOTE_PCAP_HEADER)
		origin->header = pcap_header_load(bytes, note->swapped);
	origin->serial = ++blend->parts;
	origin->interfaces.size = 0;
	origin->is_renumbered = note->swapped;
}

static bool note_fits_form(const struct blend *blend, const struct note *note, const u8 *bytes)
{
	if (blend->form == BLEND_PCAP)
		return note->kind == NOTE_PCAP_HEADER &&
		       pcap_header_load(bytes, note->swapped).link_type ==
			       blend->shape.header.link_type;
	return blend->form != BLEND_AS_IT_IS || note->kind != NOTE_PCAP_HEADER;
}

static void add_to_section(struct blend *blend, struct origin *origin, const struct note *note,
			   u8 *bytes, struct chunk *to)
{
	const struct pcapng_block block = block_at(bytes, note->swapped);
	const u32 own_number = origin->interfaces.size / sizeof(u32);
	u32 number;

	if (note->kind == NOTE_PCAP_HEADER) {
		if (!blend->has_header)
			begin_section(blend, to);
		add_pcap_interface(blend, origin, to);
	} else if (note->kind == NOTE_INTERFACE) {
		number = section_put_interface(&blend->section, origin->serial, &block, to);
		bytes_append(&origin->interfaces, &number, sizeof(number));
		origin->is_renumbered |= number != own_number ||
					 section_changes_snap_length(&blend->section, &block);
	} else if (note->kind == NOTE_OTHER || !blend->has_header) {
		section_put_block(&block, &origin->interfaces, to);
		blend->has_header = true;
	}
}

bool blend_note(struct blend *blend, struct origin *origin, const struct chunk *from, size_t index,
		struct chunk *to)
{
	const struct note *note = &from->notes[index];
	u8 *bytes = from->bytes + note->span.offset;
	const bool fits = note_fits_form(blend, note, bytes);

	if ((!fits && to->size) || !make_room(to, note->span.size))
		return false;
	if (!fits)
		begin_section(blend, to);
	if (note->kind == NOTE_PCAP_HEADER || note->kind == NOTE_SECTION)
		begin_part(blend, origin, note, bytes);
	if (note->link)
		describe_link(blend, convert_link(blend, note->link));
	if (blend->form == BLEND_SECTION)
		add_to_section(blend, origin, note, bytes, to);
	else if (blend->form == BLEND_AS_IT_IS)
		add_note(to, note->kind, bytes, note->span.size, note->swapped);
	else if (blend->form == BLEND_PCAP && !blend->has_header)
		add_pcap_header(blend, to);
	return true;
}

/* A part that the survey did not see may have longer packets, or finer times. */
static bool packet_fits_form(const struct blend *blend, const struct kelp_packet *packet)
{
	return blend->form != BLEND_PCAP ||
	       (packet->len <= blend->shape.header.snap_length &&
		(blend->shape.header.nano || !(packet->time_ns % 1000)));
}

/* These return where the packet's bytes have come to lie. */
static u8 *copy_record(const struct chunk *from, size_t index, struct chunk *to)
{
	const u8 *record = from->bytes + from->records[index].offset;
	const u32 size = from->records[index].size;

	return (u8 *)memcpy(chunk_extend(to, size), record, size) +
	       (from->packets[index].data - record);
}

static u8 *convert_to_pcap(struct pcap_header header, const struct chunk *from, size_t index,
			   struct chunk *to)
{
	const u32 stored = pcap_format.stored_length(from, index);

	pcap_record_store(chunk_extend(to, PCAP_RECORD_HEADER_SIZE), header, &from->packets[index],
			  stored);
	return memcpy(chunk_extend(to, stored), from->packets[index].data, stored);
}

static u8 *convert_to_section(const struct origin *origin, const struct chunk *from, size_t index,
			      struct chunk *to)
{
	const struct kelp_packet *packet = &from->packets[index];
	const u32 *numbers = (const u32 *)origin->interfaces.data;
	struct pcapng_block block;

	if (origin->format == &pcap_format)
		return section_put_packet(
			numbers[0], origin->header.nano ? packet->time_ns : packet->time_ns / 1000,
			packet, pcap_format.stored_length(from, index), to);
	block = block_at(from->bytes + from->records[index].offset, from->links[index]->swapped);
	if (block.type == BLOCK_SIMPLE_PACKET)
		return section_put_packet(numbers[0], 0, packet, packet->len, to);
	return section_put_packet_block(numbers[block_interface(&block)], &block, to);
}

static void add_packet(struct blend *blend, const struct origin *origin, const struct chunk *from,
		       size_t index, struct chunk *to)
{
	struct capture_link *link = from->links[index];
	struct kelp_packet *packet = &to->packets[to->count];
	const u32 start = to->size;

	*packet = from->packets[index];
	if (blend_keeps_records(blend, origin)) {
		packet->data = copy_record(from, index, to);
		to->needs_restoring |= from->needs_restoring && blend->form == BLEND_AS_IT_IS;
	} else {
		packet->data = blend->form == BLEND_PCAP ?
				       convert_to_pcap(blend->shape.header, from, index, to) :
				       convert_to_section(origin, from, index, to);
		link = convert_link(blend, link);
	}
	if (link != from->links[index]) {
		describe_link(blend, link);
		link_swap_family(link->dlt, packet);
	}
	to->records[to->count] = (struct span){ start, to->size - start };
	to->links[to->count] = link;
	to->one_link &= link == to->links[0];
	to->has_snapped |= from->has_snapped;
	if (from->has_fcs)
		chunk_declare_fcs(to, to->count, to->count + 1, from->fcs_sizes[index]);
	to->count++;
}

bool blend_packet(struct blend *blend, struct origin *origin, const struct chunk *from,
		  size_t index, struct chunk *to)
{
	const bool fits = blend_keeps_records(blend, origin) ||
			  packet_fits_form(blend, &from->packets[index]);

	if ((!fits && to->size) || !make_room(to, from->records[index].size))
		return false;
	if (!fits)
		begin_section(blend, to);
	if (blend->form == BLEND_SECTION && !origin->interfaces.size)
		add_pcap_interface(blend, origin, to);
	add_packet(blend, origin, from, index, to);
	return true;
}

void blend_finish(struct blend *blend, struct chunk *to)
{
	const struct shape *shape = &blend->shape;
	const struct pcap_header ethernet = { DLT_EN10MB, .snap_length = DEFAULT_SNAP_LENGTH };
	const struct pcap_header header = shape->has_pcap ? shape->header : ethernet;
	struct capture_link *link;

	if (blend->link_count || (!shape->has_pcap && !shape->has_pcapng))
		return;
	link = links_find(blend->all_links, pcap_header_dlt(header), false);
	if (!link)
		return;
	describe_link(blend, link);
	if (blend->parts || blend->form == BLEND_UNWRITTEN)
		return;
	make_room(to, 0);
	if (blend->form == BLEND_PCAP) {
		add_pcap_header(blend, to);
	} else {
		begin_section(blend, to);
		section_put_pcap_interface(&blend->section, 0, header, to);
	}
}
