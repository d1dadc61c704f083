/* Undoes whatever compression libarchive finds. Bytes in which it finds none pass as they are. */
#pragma once

#include "cli/capture/source.h"

/* Gives up to @size of the file's next bytes, and none only at its end. */
typedef size_t decoder_supply(void *context, u8 *to, size_t size);

/* The file's @first bytes have been read already. */
struct decoder *decoder_new(decoder_supply *supply, void *context, const u8 *first, size_t size);

/* Takes NULL too. */
void decoder_free(struct decoder *decoder);

/* Fills in all of @piece but its position. With @is_urgent it waits for no more once it has some.
 */
void decoder_read(struct decoder *decoder, u8 *to, size_t size, bool is_urgent,
		  struct source_piece *piece);

/* How many of the file's bytes have been used up. */
u64 decoder_progress(const struct decoder *decoder);
