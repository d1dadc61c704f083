/* The mapping that holds compiled code. */
#pragma once

#include "jit/backend/target.h"
#include "jit/jit.h"

/* Lays out all that @e has emitted, and leaves it in @image, writable. */
int image_write(struct jit_code *image, struct emitter *e, u32 batch_entry,
		struct kelp_error *error);
