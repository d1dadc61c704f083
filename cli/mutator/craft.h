/* Made-up frames that are well formed, so that they get past a program's first tests. */
#pragma once

#include "cli/mutator/dictionary.h"

/* Of the @protocol, or for 0 of any. */
void craft_frame(struct chooser *chooser, struct frame *frame, u8 protocol);

/* The rest change a frame where it has the headers for that, and leave its mending to the caller.
 */

void craft_address(struct chooser *chooser, struct frame *frame, const struct endpoints *endpoints);
void craft_tag(struct chooser *chooser, struct frame *frame);
/* Options of IPv4 or TCP, or an extension header of IPv6. */
void craft_options(struct chooser *chooser, struct frame *frame);
/* Puts it in a tunnel, or quotes it in an ICMP error. */
void craft_wrapper(struct chooser *chooser, struct frame *frame);

/* Adds a header of IPv6 just after the fixed one, and returns it; or NULL. */
u8 *craft_extension(struct frame *frame, u32 ipv6_at, u8 protocol);
