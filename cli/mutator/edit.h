/* Changes to one frame. */
#pragma once

#include "cli/mutator/dictionary.h"

/* Makes one change, and usually mends what that has broken. */
void edit_frame(struct chooser *chooser, struct frame *frame);

/*
 * Draws anew what varies in ordinary traffic to one destination, and leaves it well formed. Faults
 * in arithmetic, such as a lost carry, have no branch to lead to them: only variety finds those.
 */
void edit_vary(struct chooser *chooser, struct frame *frame);
