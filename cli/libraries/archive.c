#include <archive.h>
#include <archive_entry.h>

#include "cli/libraries/forward.h"

#define ARCHIVE(...) FORWARD(SONAME_archive, __VA_ARGS__)

/* clang-format off */
ARCHIVE(const char *, archive_error_string, (struct archive *a), a)
ARCHIVE(la_int64_t, archive_filter_bytes, (struct archive *a, int filter), a, filter)
ARCHIVE(int, archive_filter_code, (struct archive *a, int filter), a, filter)

ARCHIVE(int, archive_read_data_block,
	(struct archive *a, const void **buff, size_t *size, la_int64_t *offset),
	a, buff, size, offset)
ARCHIVE(int, archive_read_free, (struct archive *a), a)
ARCHIVE(struct archive *, archive_read_new, (void))
ARCHIVE(int, archive_read_next_header, (struct archive *a, struct archive_entry **entry), a, entry)
ARCHIVE(int, archive_read_open,
	(struct archive *a, void *client_data, archive_open_callback *open, archive_read_callback *read,
	 archive_close_callback *close),
	a, client_data, open, read, close)
ARCHIVE(int, archive_read_support_filter_by_code, (struct archive *a, int code), a, code)
ARCHIVE(int, archive_read_support_format_empty, (struct archive *a), a)
ARCHIVE(int, archive_read_support_format_raw, (struct archive *a), a)

ARCHIVE(void, archive_entry_free, (struct archive_entry *entry), entry)
ARCHIVE(struct archive_entry *, archive_entry_new, (void))
ARCHIVE(void, archive_entry_set_filetype, (struct archive_entry *entry, unsigned type), entry, type)
ARCHIVE(int, archive_write_add_filter, (struct archive *a, int code), a, code)
ARCHIVE(int, archive_write_close, (struct archive *a), a)
ARCHIVE(la_ssize_t, archive_write_data, (struct archive *a, const void *bytes, size_t size),
	a, bytes, size)
ARCHIVE(int, archive_write_free, (struct archive *a), a)
ARCHIVE(int, archive_write_header, (struct archive *a, struct archive_entry *entry), a, entry)
ARCHIVE(struct archive *, archive_write_new, (void))
ARCHIVE(int, archive_write_open,
	(struct archive *a, void *context, archive_open_callback *open,
	 archive_write_callback *write, archive_close_callback *close),
	a, context, open, write, close)
ARCHIVE(int, archive_write_set_bytes_per_block, (struct archive *a, int bytes_per_block), a, bytes_per_block)
ARCHIVE(int, archive_write_set_format_raw, (struct archive *a), a)
ARCHIVE(int, archive_write_set_options, (struct archive *a, const char *opts), a, opts)
/* clang-format on */
