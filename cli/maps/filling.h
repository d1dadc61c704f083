/* What a file gives for one map, while it is read. Failures are left in the file's reader. */
#pragma once

#include "cli/maps/maps.h"

/* The first three fail only when memory does. Messages will point at the reader's present token. */
struct filling *filling_start(struct maps *maps, const struct item *map, const char *name);

/* Makes a zeroed entry after the last, which counts once filling_keep_entry() has taken it. */
bool filling_start_entry(struct filling *filling, u8 **key, u8 **value);

/* Gives room for the value of @global, which is zeroed, and after it the initial value. */
u8 *filling_start_global(struct maps *maps, const struct item *global);

bool filling_keep_entry(struct filling *filling);
bool filling_finish(struct filling *filling);

/* Forgets the filling that was started last. */
void filling_drop(struct maps *maps);

/* Notes that a file gives @item, unless one has already, or none can. */
bool filling_claim(struct json_reader *reader, struct item *item);
