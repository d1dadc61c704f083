/*
 * The tree of tests that primitives are lowered to. It no longer depends on the link type or
 * on the order of words: offsets are in its values.
 *
 * A test is true, false or unknown, and and, or and not follow Kleene's logic. Nodes live in
 * the compiler's arena and never change. Equal values are one node, and so are equal fields,
 * so both compare by address. A tree may be as deep as its text is long: do not recurse.
 */
#pragma once

#include "base/arena.h"
#include "bytecode/insn.h"

struct classic_program;
struct compiler;
struct lookup;

enum value_form {
	VALUE_CONSTANT,
	VALUE_WIRE_LENGTH,
	VALUE_LOAD,    /* @bytes in network order, from offset @number plus any @left */
	VALUE_ALU,     /* @left @op @right; a shift by 32 or more gives 0 */
	VALUE_CHOICE,  /* @left if @test is true, and otherwise @right */
	VALUE_CLASSIC, /* what @program returns for the packet from any offset @left on */
	VALUE_SAVED,   /* @left, which is worked out once for a packet */
	VALUE_LAYER,   /* the enum layer_part @number of the current layer */
};

/* A deep expression sees a layer for each header that Ethernet's types or IP's protocols name. */
enum layer_part {
	LAYER_TYPE,
	LAYER_PROTOCOL, /* or NO_PROTOCOL */
	LAYER_LINK,	/* the offset of the last link header */
	LAYER_NETWORK,	/* of the header that the type names */
	LAYER_TRANSPORT,
	LAYER_HAS_ETHERNET,
	LAYER_IS_LATER_FRAGMENT,
};

enum { NO_PROTOCOL = 0x100 };

/* A number of 32 bits. It is unknown if it reads past the captured bytes or divides by zero. */
struct value {
	u8 kind; /* enum value_form */
	u8 op;	 /* enum alu_op, or what a saved index is when it is unknown */
	u16 bytes;
	u32 number;
	const struct value *left, *right;
	union {
		const struct test *test;
		const struct classic_program *program;
	};
};

enum { MAX_FIELD_WORDS = 4 };

enum field_kind {
	FIELD_NUMBER,	/* anything else of one word, such as a link's type or tcp[13] */
	FIELD_PROTOCOL, /* IP's */
	FIELD_PORT,
	FIELD_IPV4,
	FIELD_IPV6,  /* four words, the highest first */
	FIELD_ETHER, /* a word of 16 bits, then one of 32 */
};

/* Where a packet has a field, provided that @guard is true. */
struct place {
	const struct test *guard;
	const struct value *words[MAX_FIELD_WORDS];
	/* Places of one turn are adjacent, and if one's guard is true, the others' are false. */
	u32 turn;
};

/*
 * What a primitive looks at. `host` is one field, with the source addresses of IP and ARP in
 * turn 0 and their destinations in turn 1. `src and dst` is two tests.
 */
struct field {
	enum field_kind kind;
	u32 word_count, place_count;
	const struct place *places;
	bool in_layers; /* it has these places in each layer: see emit_layers_begin() */
	/* Unless NULL, a test of this field is @narrowing and the same test of @wider. */
	const struct field *wider;
	const struct test *narrowing;
};

/*
 * Holds if low <= (word & mask) <= high, and is unknown if the word is. With a mask of 0 it
 * is true, and the word is not read. Addresses have low == high, and ports a mask of all ones.
 */
struct range {
	u32 mask, low, high;
};

enum test_kind {
	TEST_FALSE,
	TEST_TRUE,
	TEST_NOT, /* of parts[0] */
	TEST_AND, /* of two or more parts, which are not constant */
	TEST_OR,
	TEST_FIELD,	/* the or, over places, of the and of the guard and each word's range */
	TEST_RANGE,	/* of one value */
	TEST_COMPARE,	/* of two, which is unknown if either is */
	TEST_ANY_LAYER, /* the or of parts[0] over layers, with unknown as false in inner ones */
	TEST_LOOKUP,	/* what expr/lookup/ or expr/lists/ has made, and emits */
};

struct test {
	enum test_kind kind;
	u32 count; /* of parts */
	union {
		const struct test *const *parts;
		struct {
			const struct field *field;
			const struct range *ranges; /* one for each word */
		};
		struct {
			const struct value *value;
			struct range range;
		};
		struct {
			const struct value *left, *right;
			enum jmp_op op;
		};
		const struct lookup *lookup;
	};
};

/* A struct to embed. @emit has the contract of emit_test(), and may be called more than once. */
struct lookup {
	void (*emit)(struct compiler *c, const struct lookup *lookup, bool wanted, u32 yes, u32 no);
};

extern const struct test test_false, test_true;

/* These fold constants and double negations. A join also takes in short joins of its own kind. */
const struct test *test_not(struct compiler *c, const struct test *test);
const struct test *test_join(struct compiler *c, enum test_kind kind,
			     const struct test *const *parts, u32 count);
const struct test *test_and(struct compiler *c, const struct test *a, const struct test *b);
const struct test *test_or(struct compiler *c, const struct test *a, const struct test *b);
const struct test *test_field(struct compiler *c, const struct field *field,
			      const struct range *ranges);
const struct test *test_range(struct compiler *c, const struct value *value, struct range range);
const struct test *test_compare(struct compiler *c, const struct value *left, enum jmp_op op,
				const struct value *right);
const struct test *test_any_layer(struct compiler *c, const struct test *test);
const struct test *test_lookup(struct compiler *c, const struct lookup *lookup);

static inline const struct test *test_equal(struct compiler *c, const struct value *value,
					    u32 number)
{
	return test_range(c, value, (struct range){ UINT32_MAX, number, number });
}

const struct value *value_make(struct compiler *c, struct value value);
const struct value *value_number(struct compiler *c, u32 number);
const struct value *value_load(struct compiler *c, const struct value *base, u32 offset, u32 bytes);
const struct value *value_alu(struct compiler *c, const struct value *left, enum alu_op op,
			      const struct value *right);
const struct value *value_choice(struct compiler *c, const struct test *test,
				 const struct value *if_true, const struct value *otherwise);

/* The length of the IPv4 header at @offset plus any @base, and the offset of such a value. */
const struct value *value_header_length(struct compiler *c, const struct value *base, u32 offset);
bool value_is_header_length(const struct value *value, u32 *offset);

/* For an offset or a flag: @value must stay below UINT32_MAX. */
const struct value *value_saved(struct compiler *c, const struct value *value);

/* The same, but @usual, which is not 0, if it is unknown: loads behind it are unknown anyway. */
const struct value *value_saved_index(struct compiler *c, const struct value *value, u8 usual);

/* The one field that is equal to @field, whose places are copied. */
const struct field *field_make(struct compiler *c, struct field field);
