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

static const char *name_format(const u8 *bytes, size_t size)
{
	static const struct {
		const char *magic, *name;
		size_t size;
	} formats[] = {
		{ "snoop\0\0", "a snoop", 8 },
		{ "RTSS", "a NetMon", 4 },
		{ "GMBU", "a NetMon", 4 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (size >= formats[i].size && !memcmp(bytes, formats[i].magic, formats[i].size))
			return formats[i].name;
	return is_erf(bytes, size) ? "an ERF" : NULL;
}

bool foreign_explain(const u8 *bytes, size_t size, const char *path, char *advice,
		     size_t advice_size)
{
	const char *name = name_format(bytes, size);
	const bool can_name =
		!is_standard(path) && !strchr(path, '\'') && strlen(path) < advice_size / 2;
	const char *quote = can_name && strpbrk(path, " \t\n!\"#$&()*;<>?[\\]`{|}~") ? "'" : "";

	if (name)
		snprintf(advice, advice_size,
			 "%s capture, which kelp does not read; convert it with: "
			 "editcap -F pcapng %s%s%s converted.pcapng",
			 name, quote, can_name ? path : "FILE", quote);
	return name;
}
