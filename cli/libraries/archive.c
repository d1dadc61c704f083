#include <archive.h>
#include <archive_entry.h>

#include "cli/libraries/forward.h"

#define ARCHIVE(...) FORWARD(SONAME_archive, __VA_ARGS__)

/* clang-format off */
ARCHIVE(const char *, archive_error_string, (struct archive *a), a)
ARCHIVE(la_int64_t, archive_filter_bytes, (struct archive *a, int filter), a, filter)
ARCHIVE(int, archive_filter_code, (struct archive *a, int filter), a, filter)

ARCHIVE(int, archive_read_data_block,
	(struct archive *a, const void **bytes, size_t *size, la_int64_t *offset),
	a, bytes, size, offset)
ARCHIVE(int, archive_read_free, (struct archive *a), a)
ARCHIVE(struct archive *, archive_read_new, (void))
ARCHIVE(int, archive_read_next_header, (struct archive *a, struct archive_entry **entry), a, entry)
ARCHIVE(int, archive_read_open,
	(struct archive *a, void *context, archive_open_callback *open, archive_read_callback *read,
	 archive_close_callback *close),
	a, context, open, read, close)
ARCHIVE(int, archive_read_support_filter_by_code, (struct archive *a, int code), a, code)
ARCHIVE(int, archive_read_support_format_empty, (struct archive *a), a)
ARCHIVE(int, archive_read_support_format_raw, (struct archive *a), a)
/* clang-format on */
