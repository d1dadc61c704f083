#include "cli/capture/foreign.h"

#include <stdio.h>

#include "cli/capture/bytes.h"
#include "cli/files.h"

enum erf_header {
	ERF_SECONDS = 4,
	ERF_TYPE = 8,
	ERF_RECORD_LENGTH = 10,
	ERF_HEADER_SIZE = 16,

	ERF_HAS_EXTENSIONS = 0x80,
	ERF_LAST_TYPE = 48,
};

/* ERF has no header of its own, so its first records must be plausible, and close in time. */
static bool is_erf(const u8 *bytes, size_t size)
{
	enum { RECORDS = 4, WEEK = 7 * 24 * 3600 };
	size_t at = 0;
	int count = 0;

	for (; count < RECORDS && at + ERF_HEADER_SIZE <= size; count++) {
		const u8 type = bytes[at + ERF_TYPE] & ~ERF_HAS_EXTENSIONS;
		const u16 length = load_be16(bytes + at + ERF_RECORD_LENGTH);
		const u32 later = load32(bytes + at + ERF_SECONDS, false) -
				  load32(bytes + ERF_SECONDS, false);

		if (!type || type > ERF_LAST_TYPE || length < ERF_HEADER_SIZE ||
		    later + WEEK > 2 * WEEK)
			return false;
		at += length;
	}
	return count == RECORDS || (count && at == size);
}

struct foreign {
	const char *name;
	const char *options; /* that editcap needs besides */
};

/* Ethernet frames would otherwise keep their ERF headers, and no expression would fit them. */
static struct foreign find_format(const u8 *bytes, size_t size)
{
	static const u8 erf_ethernet_types[] = { 2, 11, 16, 20 };

	if (size >= sizeof("snoop\0\0") && !memcmp(bytes, "snoop\0\0", sizeof("snoop\0\0")))
		return (struct foreign){ "a snoop", "" };
	if (size >= sizeof(u32) && (!memcmp(bytes, "RTSS", 4) || !memcmp(bytes, "GMBU", 4)))
		return (struct foreign){ "a NetMon", "" };
	if (!is_erf(bytes, size))
		return (struct foreign){ 0 };
	if (memchr(erf_ethernet_types, bytes[ERF_TYPE] & ~ERF_HAS_EXTENSIONS,
		   sizeof(erf_ethernet_types)))
		return (struct foreign){ "an ERF", " -T ether" };
	return (struct foreign){ "an ERF", "" };
}

bool foreign_explain(const u8 *bytes, size_t size, const char *path, char *advice,
		     size_t advice_size)
{
	const struct foreign format = find_format(bytes, size);
	const bool can_name =
		!is_standard(path) && !strchr(path, '\'') && strlen(path) < advice_size / 2;
	const char *quote = can_name && strpbrk(path, " \t\n!\"#$&()*;<>?[\\]`{|}~") ? "'" : "";

	if (format.name)
		snprintf(advice, advice_size,
			 "%s capture, which kelp does not read; convert it with: "
			 "editcap -F pcapng%s %s%s%s converted.pcapng",
			 format.name, format.options, quote, can_name ? path : "FILE", quote);
	return format.name;
}
