/* Changes to a sequence. */
#pragma once

#include "cli/mutator/dictionary.h"

/* Makes up one from nothing. */
void mutate_make(struct chooser *chooser, struct sequence *sequence);

/* Makes a few changes, for which it may borrow from @other. That may be empty. */
void mutate(struct chooser *chooser, struct sequence *sequence, const struct sequence *other);
