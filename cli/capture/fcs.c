#include "cli/capture/fcs.h"

#include <pcap/dlt.h>

/* Both CRCs start from all ones, take the low bit first, and are sent inverted, low byte first. */
struct crc {
	u32 ones;		      /* 0 until the tables are filled */
	u32 tables[sizeof(u64)][256]; /* [n][byte] is for a byte that n more follow */
};

#define CRC_16_POLYNOMIAL 0x8408
#define CRC_32_POLYNOMIAL 0xedb88320

static const struct crc *prepare(struct crc *crc, u32 polynomial, u32 ones)
{
	for (u32 byte = 0; !crc->ones && byte < 256; byte++) {
		u32 remainder = byte;

		for (size_t n = 0; n < ARRAY_SIZE(crc->tables); n++) {
			for (int bit = 0; bit < 8; bit++)
				remainder = remainder >> 1 ^ (remainder & 1 ? polynomial : 0);
			crc->tables[n][byte] = remainder;
		}
	}
	crc->ones = ones;
	return crc;
}

static const struct crc *crc_of_link(int dlt, u32 size)
{
	static struct crc narrow, wide;
	const bool is_hdlc = dlt == DLT_PPP || dlt == DLT_PPP_SERIAL || dlt == DLT_C_HDLC;

	if (size == sizeof(u32) && (is_hdlc || dlt == DLT_EN10MB || dlt == DLT_IEEE802_11))
		return prepare(&wide, CRC_32_POLYNOMIAL, UINT32_MAX);
	if (size == sizeof(u16) && is_hdlc)
		return prepare(&narrow, CRC_16_POLYNOMIAL, UINT16_MAX);
	return NULL;
}

static u32 compute(const struct crc *crc, const u8 *data, size_t size)
{
	u32 remainder = crc->ones;

	for (; size >= sizeof(u64); data += sizeof(u64), size -= sizeof(u64)) {
		const u64 word = load64(data, false) ^ remainder;

		remainder = 0;
		for (size_t i = 0; i < sizeof(u64); i++)
			remainder ^= crc->tables[sizeof(u64) - 1 - i][(u8)(word >> 8 * i)];
	}
	while (size--)
		remainder = remainder >> 8 ^ crc->tables[0][(u8)(remainder ^ *data++)];
	return remainder ^ crc->ones;
}

void fcs_append(struct bytes *frame, int dlt, u32 size, u32 wanted)
{
	const struct crc *crc = crc_of_link(dlt, size);

	if (crc)
		bytes_append(frame, &(u32){ compute(crc, frame->data, frame->size) }, wanted);
}
