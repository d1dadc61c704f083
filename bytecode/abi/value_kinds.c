#include "bytecode/abi/value_kinds.h"

#include <linux/bpf.h>

#include "bytecode/abi/lent.h"

#define MEMBERS(type, first, last)      \
	{ offsetof(struct type, first), \
	  offsetof(struct type, last) + sizeof(((struct type *)0)->last) }

#define AS_ROW(id, name_, traits_, region_, ...) \
	[VALUE_##id] = { .name = (name_), .traits = (traits_), .region = (region_), __VA_ARGS__ },

const struct kind_row value_kinds[] = { VALUE_KINDS(AS_ROW) };
