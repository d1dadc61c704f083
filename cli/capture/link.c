#include "cli/capture/link.h"

#include <limits.h>
#include <pcap/pcap.h>
#include <pcap/nflog.h>
#include <pcap/sll.h>
#include <pcap/usb.h>

#include "cli/capture/bytes.h"

/* The four ids in a pflog header, whose first byte is its length. */
#define PFLOG_IDS_START 44
#define PFLOG_IDS_END 60

/* A SocketCAN header. Only CAN XL has the last two, and older libpcaps lack its number. */
enum can_header { CAN_ID = 0, CAN_XL_LENGTH = 6, CAN_XL_ACCEPTANCE = 8 };
#define SLL_PROTOCOL_CAN_XL 0x000e

/* Systems disagree on these DLT numbers, so files have their own. All others are equal. */
static const struct {
	u32 link_type;
	int dlt;
} renumbered[] = {
	{ 100, DLT_ATM_RFC1483 }, { 101, DLT_RAW },	 { 102, DLT_SLIP_BSDOS },
	{ 103, DLT_PPP_BSDOS },	  { 106, DLT_ATM_CLIP },
};

int link_dlt_of_type(u32 link_type)
{
	for (size_t i = 0; i < ARRAY_SIZE(renumbered); i++)
		if (renumbered[i].link_type == link_type)
			return renumbered[i].dlt;
	return link_type;
}

u32 link_type_of_dlt(int dlt)
{
	for (size_t i = 0; i < ARRAY_SIZE(renumbered); i++)
		if (renumbered[i].dlt == dlt)
			return renumbered[i].link_type;
	return dlt;
}

static u32 default_snap_length(int dlt)
{
	switch (dlt) {
	case DLT_DBUS:
		return 128 << 20;
	case DLT_EBHSCR:
		return 8 << 20;
	case DLT_USBPCAP:
		return 1 << 20;
	default:
		return DEFAULT_SNAP_LENGTH;
	}
}

u32 link_snap_length(int dlt, u32 declared)
{
	return declared && declared <= INT_MAX ? declared : default_snap_length(dlt);
}

u32 link_longest_packet(int dlt, u32 snap_length)
{
	/* Some writers declare gigabytes, which must not make any damaged length believable. */
	return MAX(default_snap_length(dlt), MIN(snap_length, 8 << 20));
}

const char *capture_link_name(const struct capture_link *link, char buffer[CAPTURE_NAME_SIZE])
{
	snprintf(buffer, CAPTURE_NAME_SIZE, "DLT %d", link->dlt);
	return pcap_datalink_val_to_name(link->dlt) ?: buffer;
}

bool link_has_native_family(int dlt)
{
	return dlt == DLT_NULL || dlt == DLT_ENC;
}

/* The part of a packet in which fields are swapped. */
struct swap {
	u8 *data;
	size_t size;
	bool from_file; /* the fields are in the file's order now */
};

static void swap_field(const struct swap *swap, size_t offset, size_t size)
{
	if (offset + size > swap->size)
		return;
	for (size_t i = 0; i < size / 2; i++)
		SWAP(swap->data[offset + i], swap->data[offset + size - 1 - i]);
}

#define swap_member(swap, base, type, member) \
	swap_field(swap, (base) + offsetof(type, member), sizeof(((type *)NULL)->member))
#define swap_usb_member(swap, member) swap_member(swap, 0, pcap_usb_header_mmapped, member)
#define USB_FIELD(data, member) ((data) + offsetof(pcap_usb_header_mmapped, member))

static void swap_pflog(struct swap *swap)
{
	if (swap->size)
		swap->size = MIN(swap->size, swap->data[0]);
	for (size_t offset = PFLOG_IDS_START; offset < PFLOG_IDS_END; offset += sizeof(u32))
		swap_field(swap, offset, sizeof(u32));
}

static void swap_can(const struct swap *swap, size_t protocol_offset, size_t header_size)
{
	u16 protocol = swap->size >= header_size ? load_be16(swap->data + protocol_offset) : 0;

	if (protocol == LINUX_SLL_P_CAN || protocol == LINUX_SLL_P_CANFD ||
	    protocol == SLL_PROTOCOL_CAN_XL)
		swap_field(swap, header_size + CAN_ID, sizeof(u32));
	if (protocol == SLL_PROTOCOL_CAN_XL) {
		swap_field(swap, header_size + CAN_XL_LENGTH, sizeof(u16));
		swap_field(swap, header_size + CAN_XL_ACCEPTANCE, sizeof(u32));
	}
}

static bool is_isochronous(const u8 *data, size_t size)
{
	return size > offsetof(pcap_usb_header_mmapped, transfer_type) &&
	       *USB_FIELD(data, transfer_type) == URB_ISOCHRONOUS;
}

static void swap_usb(const struct swap *swap)
{
	swap_usb_member(swap, id);
	swap_usb_member(swap, bus_id);
	swap_usb_member(swap, ts_sec);
	swap_usb_member(swap, ts_usec);
	swap_usb_member(swap, status);
	swap_usb_member(swap, urb_len);
	swap_usb_member(swap, data_len);
	if (is_isochronous(swap->data, swap->size)) {
		swap_usb_member(swap, s.iso.error_count);
		swap_usb_member(swap, s.iso.numdesc);
	}
}

static void swap_usb_mmapped(const struct swap *swap)
{
	size_t at = sizeof(pcap_usb_header_mmapped);
	u32 descriptors = 0;

	if (swap->size >= at && is_isochronous(swap->data, swap->size))
		descriptors = load32(USB_FIELD(swap->data, ndesc), swap->from_file);
	swap_usb(swap);
	swap_usb_member(swap, interval);
	swap_usb_member(swap, start_frame);
	swap_usb_member(swap, xfer_flags);
	swap_usb_member(swap, ndesc);
	for (; descriptors && at < swap->size; descriptors--, at += sizeof(usb_isodesc)) {
		swap_member(swap, at, usb_isodesc, status);
		swap_member(swap, at, usb_isodesc, offset);
		swap_member(swap, at, usb_isodesc, len);
	}
}

static void swap_nflog(const struct swap *swap, size_t wire_len)
{
	size_t at = sizeof(nflog_hdr_t);

	if (MIN(swap->size, wire_len) < at || swap->data[offsetof(nflog_hdr_t, nflog_version)])
		return;
	while (at + sizeof(nflog_tlv_t) <= swap->size && at <= wire_len) {
		u16 length = load16(swap->data + at, swap->from_file);

		swap_member(swap, at, nflog_tlv_t, tlv_length);
		swap_member(swap, at, nflog_tlv_t, tlv_type);
		if (!length)
			return;
		at += ALIGN_UP(length, 4);
	}
}

static void swap_pseudo_header(int dlt, const struct kelp_packet *packet, bool from_file)
{
	struct swap captured = { packet->data, packet->len, from_file };
	struct swap sent = { packet->data, MIN(packet->len, packet->wire_len), from_file };

	switch (dlt) {
	case DLT_PFLOG:
		swap_pflog(&sent);
		break;
	case DLT_LINUX_SLL:
		swap_can(&sent, offsetof(struct sll_header, sll_protocol), SLL_HDR_LEN);
		break;
	case DLT_LINUX_SLL2:
		swap_can(&sent, offsetof(struct sll2_header, sll2_protocol), SLL2_HDR_LEN);
		break;
	case DLT_USB_LINUX:
		swap_usb(&captured);
		break;
	case DLT_USB_LINUX_MMAPPED:
		swap_usb_mmapped(&captured);
		break;
	case DLT_NFLOG:
		swap_nflog(&captured, packet->wire_len);
		break;
	}
}

/*
 * Old capture programs gave incoming isochronous transfers a wire length that
 * leaves out the gaps between their pieces. The descriptors tell the true one.
 */
static void correct_usb_length(struct kelp_packet *packet)
{
	pcap_usb_header_mmapped header;
	size_t data_start;
	u32 data_end = 0, length;

	if (packet->len < sizeof(header))
		return;
	memcpy(&header, packet->data, sizeof(header));
	data_start = sizeof(header) + header.ndesc * sizeof(usb_isodesc);
	if (header.data_flag || header.transfer_type != URB_ISOCHRONOUS ||
	    header.event_type != URB_COMPLETE || !(header.endpoint_number & URB_TRANSFER_IN) ||
	    packet->wire_len != data_start + header.urb_len)
		return;
	for (size_t at = sizeof(header); at + sizeof(usb_isodesc) <= MIN(data_start, packet->len);
	     at += sizeof(usb_isodesc)) {
		usb_isodesc piece;

		memcpy(&piece, packet->data + at, sizeof(piece));
		if (piece.len)
			data_end = MAX(data_end, piece.offset + piece.len);
	}
	length = data_start + data_end;
	packet->wire_len = length >= packet->len ? length : MAX(packet->wire_len, packet->len);
}

struct capture_link *links_find(struct links *links, int dlt, bool swapped)
{
	size_t i = 0;

	pthread_mutex_lock(&links->lock);
	while (i < links->count && links->at[i].dlt != dlt)
		i += 2;
	if (i == links->count && i < ARRAY_SIZE(links->at)) {
		links->at[links->count++] = (struct capture_link){ .dlt = dlt };
		links->at[links->count++] = (struct capture_link){ .dlt = dlt, .swapped = true };
	}
	pthread_mutex_unlock(&links->lock);
	return i < ARRAY_SIZE(links->at) ? &links->at[i + swapped] : NULL;
}

void link_swap_family(int dlt, const struct kelp_packet *packet)
{
	if (link_has_native_family(dlt) && packet->len >= sizeof(u32))
		store32(packet->data, load32(packet->data, true), false);
}

bool link_needs_import(const struct capture_link *link)
{
	return link->swapped || link->dlt == DLT_USB_LINUX_MMAPPED;
}

void link_import(const struct capture_link *link, struct kelp_packet *packet)
{
	if (link->swapped)
		swap_pseudo_header(link->dlt, packet, true);
	if (link->dlt == DLT_USB_LINUX_MMAPPED)
		correct_usb_length(packet);
}

void link_export(const struct capture_link *link, const struct kelp_packet *packet)
{
	if (link->swapped)
		swap_pseudo_header(link->dlt, packet, false);
}
