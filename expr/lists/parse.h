#pragma once

#include "expr/lists/list.h"

/* As list_read(), but inside arena_try(). @text ends with a line end, and @name is for errors. */
int list_parse(struct arena *arena, const char *name, const char *text, enum entry_kind kind,
	       struct list *list, struct kelp_error *error);
