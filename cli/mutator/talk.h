/* Frames that belong together: those of one connection, and the parts of one frame. */
#pragma once

#include "cli/mutator/dictionary.h"

/* Adds a TCP connection from its handshake on, or a question and its answer. */
void talk_converse(struct chooser *chooser, struct sequence *sequence);

/* Makes of @frame the one that might come next, from either side. */
void talk_follow(struct chooser *chooser, struct frame *frame);

/* These part @frame and its copy @second into two segments, or fragments. False if they cannot. */
bool talk_segment(struct chooser *chooser, struct frame *frame, struct frame *second);
bool talk_fragment(struct chooser *chooser, struct frame *frame, struct frame *second);
