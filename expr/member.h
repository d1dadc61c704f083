/* The numeric values that can go in a set. */
#pragma once

#include "expr/terms.h"
#include "bytecode/classic/classic.h"

struct member {
	enum set_field field;
	struct set_member value;
	bool is_range; /* written as one, even of a single port */
};

/*
 * Whether @term is an address, a net, a port or a range that libpcap would take, and read as
 * @member. Names, rare spellings and mistakes are not, and so are left for libpcap.
 */
bool expr_read_member(const struct term *term, struct member *member);
