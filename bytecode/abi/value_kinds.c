#include "bytecode/abi/value_kinds.h"

#define AS_ROW(id, name_, traits_, region_, ...) \
	[VALUE_##id] = { .name = (name_), .traits = (traits_), .region = (region_), __VA_ARGS__ },

const struct kind_row value_kinds[] = { VALUE_KINDS(AS_ROW) };
