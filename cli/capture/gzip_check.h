/*
 * The checksums of gzip, which libarchive passes over.
 *
 * It does not tell where a member ends either. So the eight bytes before anything that looks like
 * a header are tried as a trailer, and the data is sound if those that fit account for all of it.
 */
#pragma once

#include "cli/capture/bytes.h"

struct gzip_check {
	struct bytes input; /* the file's bytes from input_offset on */
	u64 input_offset;
	u64 searched;  /* no header is looked for before this offset */
	u32 crc, size; /* of the present member's data so far */
};

void gzip_check_release(struct gzip_check *check);

/* Takes the file's next bytes. */
void gzip_check_input(struct gzip_check *check, const u8 *bytes, size_t size);

/* Takes the data that came of using the file up to the offset @used. */
void gzip_check_output(struct gzip_check *check, u64 used, const u8 *data, size_t size);

/* The last member ends at the offset @used. Returns whether all were sound, and starts anew. */
bool gzip_check_end(struct gzip_check *check, u64 used);
