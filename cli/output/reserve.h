/*
 * Room on the disk, taken ahead of a long output.
 *
 * Left to itself, ext4 books each block as it is written, which takes a third of the time. And if
 * the file has replaced another, closing it then waits until all its blocks have been given places.
 */
#pragma once

#include "base/types.h"

/* Zeroed, it is for a file that has just been opened. */
struct reserve {
	u64 written, covered; /* bytes */
	bool has_room, is_useless;
};

/* Comes before @size bytes are written. If there is no room, the write will say so. */
void reserve_cover(struct reserve *reserve, int fd, size_t size);

/* Gives back what is left over. Returns false, with errno set, if that fails. */
bool reserve_end(struct reserve *reserve, int fd);
