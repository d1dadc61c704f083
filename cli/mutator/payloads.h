/* What made-up packets carry: the first messages of common protocols, and the program's texts. */
#pragma once

#include "cli/mutator/dictionary.h"

/* Appends one that suits the @protocol, and returns its server's usual port. */
u16 payload_append(struct chooser *chooser, struct frame *frame, u8 protocol);
