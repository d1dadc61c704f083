/* The progress line, for a terminal. The work keeps its figures, and another thread shows them. */
#pragma once

#include "base/types.h"

/* @file_size is 0 if it is unknown. */
void progress_start(u64 file_size);
void progress_note_position(u64 position);
void progress_note_packets(u64 packets);
void progress_end(void);

/* Does nothing outside those, or while the line is held. */
void progress_show(void);

/* Erases the line, and keeps it away from what is printed until the release. These nest. */
void progress_hold(void);
void progress_release(void);
