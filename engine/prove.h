/* Linking and verifying. As in Linux, code that cannot run may need what does not exist. */
#pragma once

#include "verifier/verifier.h"

/* As object_link(), but lets pass what is missing where the verifier cannot reach it. */
int link_entry(struct object *object, u32 entry, enum kelp_type type,
	       const struct program **program, struct kelp_error *error);

/* As verify(), but gives -EOPNOTSUPP if the verifier reaches an unresolved CO-RE relocation. */
int verify_linked(const struct program *program, const struct verify_options *options,
		  struct facts *facts, struct kelp_error *error);
