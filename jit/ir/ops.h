/* The IR's operations and conditions, a row for each. The order of the rows means nothing. */
#pragma once

#include "base/types.h"

enum op_trait {
	IR_FLOATS = 1 << 0, /* in no block: made again wherever it is used */
	IR_PURE = 1 << 1,   /* equal operands give an equal result */
	IR_COMMUTES = 1 << 2,
	IR_EFFECT = 1 << 3,   /* stays even if unused */
	IR_ADDRESS = 1 << 4,  /* touches args[0] + (args[1] << scale) + imm */
	IR_ENDS = 1 << 5,     /* last in its block */
	IR_COMPARES = 1 << 6, /* tests cond on the low bytes of args[0] and args[1] */
	IR_CALLS = 1 << 7,
	IR_INTEGER = 1 << 8,  /* arithmetic on two integers, which folds if they are constants */
	IR_NARROWS = 1 << 9,  /* the result's low half depends only on the operands' low halves */
	IR_BITWISE = 1 << 10, /* likewise for each bit */
	IR_SHIFTS = 1 << 11,  /* args[0] by args[1], and loses the bits that leave */
	IR_DIVIDES = 1 << 12,
	IR_DOUBLES =
		1 << 13, /* works in the floating-point unit, where a NaN's bits are the target's */
	IR_SLOW = 1 << 14, /* not worth computing on a path that does not need it */
};

/* The letters for types in the table. */
enum type_letter {
	LETTER_NONE = '-',
	LETTER_SCALAR = 's',
	LETTER_VECTOR = 'v',
	LETTER_EITHER = 'x',   /* but the same for all of a node's */
	LETTER_BY_BYTES = 'b', /* a vector if the node's bytes are more than a scalar's */
	LETTER_ANY = 'a',
	LETTER_REPEAT = '*', /* any number of the one before, or none */
};

enum cond_trait {
	COND_EQUATES = 1 << 0,
	COND_ORDERS = 1 << 1,
	COND_SIGNED = 1 << 2,
	COND_NEGATES = 1 << 3, /* holds where its jump is not taken */
};

#define IR_ALU (IR_PURE | IR_INTEGER)

/* clang-format off */
/*	   name         text         result operands traits */
#define IR_OPS(OP)										\
	OP(CONST,       "const",       'x', "",     IR_FLOATS)					\
	OP(FRAME,       "frame",       's', "",     IR_FLOATS) /* an address: imm from r10 */	\
	OP(PARAM,       "param",       's', "",     IR_EFFECT) /* the function's, number imm */	\
	OP(PACKET,      "packet",      's', "",     IR_PURE) /* the struct kelp_packet */	\
	OP(INPUT,       "input",       's', "",     IR_PURE) /* its member at imm, on entry */	\
	OP(PHI,         "phi",         'x', "x*",   0)						\
	OP(COPY,        "copy",        'x', "x",    0) /* of a floating node */			\
	OP(ADD,         "add",         'x', "xx",   IR_ALU | IR_COMMUTES | IR_NARROWS)		\
	OP(SUB,         "sub",         'x', "xx",   IR_ALU | IR_NARROWS)			\
	OP(MUL,         "mul",         'x', "xx",   IR_ALU | IR_COMMUTES | IR_NARROWS)		\
	/* MULHI: unsigned, 32 bits */								\
	OP(MULHI,       "mulhi",       'x', "xx",   IR_ALU | IR_COMMUTES)			\
	OP(UDIV,        "udiv",        's', "ss",   IR_ALU | IR_DIVIDES | IR_SLOW)		\
	OP(UREM,        "urem",        's', "ss",   IR_ALU | IR_DIVIDES | IR_SLOW)		\
	OP(SDIV,        "sdiv",        's', "ss",   IR_ALU | IR_DIVIDES | IR_SLOW)		\
	OP(SREM,        "srem",        's', "ss",   IR_ALU | IR_DIVIDES | IR_SLOW)		\
	OP(AND,         "and",         'x', "xx",   IR_ALU | IR_COMMUTES | IR_NARROWS | IR_BITWISE) \
	OP(OR,          "or",          'x', "xx",   IR_ALU | IR_COMMUTES | IR_NARROWS | IR_BITWISE) \
	OP(XOR,         "xor",         'x', "xx",   IR_ALU | IR_COMMUTES | IR_NARROWS | IR_BITWISE) \
	/* SHL: in lanes, counts are below 32 */						\
	OP(SHL,         "shl",         'x', "xx",   IR_ALU | IR_SHIFTS)				\
	OP(SHR,         "shr",         'x', "xx",   IR_ALU | IR_SHIFTS)				\
	OP(SAR,         "sar",         'x', "xx",   IR_ALU | IR_SHIFTS)				\
	OP(ROTATE,      "rotate",      's', "ss",   IR_PURE) /* right, by a constant */		\
	/* SEXT: of the low bytes */								\
	OP(SEXT,        "sext",        's', "s",    IR_PURE | IR_NARROWS)			\
	/* BSWAP: of the low bytes; the rest is 0 */						\
	OP(BSWAP,       "bswap",       'x', "x",    IR_PURE)					\
	/* SELECT: args[2], else [3] */								\
	OP(SELECT,      "select",      's', "ssss", IR_PURE | IR_COMPARES)			\
	OP(FADD,        "fadd",        's', "ss",   IR_PURE | IR_DOUBLES)			\
	OP(FSUB,        "fsub",        's', "ss",   IR_PURE | IR_DOUBLES)			\
	OP(FMUL,        "fmul",        's', "ss",   IR_PURE | IR_DOUBLES)			\
	OP(FDIV,        "fdiv",        's', "ss",   IR_PURE | IR_DOUBLES | IR_SLOW)		\
	OP(FSQRT,       "fsqrt",       's', "s",    IR_PURE | IR_DOUBLES | IR_SLOW)		\
	OP(FLESS,       "fless",       's', "ss",   IR_PURE | IR_DOUBLES) /* all ones, or 0 */	\
	OP(FEQUAL,      "fequal",      's', "ss",   IR_PURE | IR_DOUBLES)			\
	OP(ITOF,        "itof",        's', "s",    IR_PURE | IR_DOUBLES)			\
	/* FTOI: if it is in range */								\
	OP(FTOI,        "ftoi",        's', "s",    IR_PURE | IR_DOUBLES)			\
	OP(LOAD,        "load",        'x', "ss",   IR_ADDRESS)					\
	OP(STORE,       "store",       '-', "ssb",  IR_ADDRESS | IR_EFFECT) /* args[2] */	\
	OP(PREFETCH,    "prefetch",    '-', "ss",   IR_ADDRESS | IR_EFFECT)			\
	/* COUNT_UP: adds args[2] to what is there */						\
	OP(COUNT_UP,    "count",       '-', "sss",  IR_ADDRESS | IR_EFFECT)			\
	/* LOOKUP: of a key's words, by the struct finder at imm */				\
	OP(LOOKUP,      "lookup",      's', "s*",   0)						\
	/* FETCH: a hint that such a lookup is to come */					\
	OP(FETCH,       "fetch",       '-', "s*",   IR_EFFECT)					\
	OP(REDIRECT,    "redirect",    '-', "s",    IR_EFFECT) /* sets the packet's, last */	\
	/* CALL: the C function at imm */							\
	OP(CALL,        "call",        's', "s*",   IR_CALLS | IR_EFFECT)			\
	/* CALL_SCALAR: the scalar batch loop */						\
	OP(CALL_SCALAR, "call_scalar", '-', "sss",  IR_CALLS | IR_EFFECT)			\
	/* CALL_FRAME: shared frame number imm */						\
	OP(CALL_FRAME,  "call_frame",  's', "s*",   IR_CALLS | IR_EFFECT)			\
	OP(ANDN,        "andn",        'v', "vv",   IR_PURE) /* ~args[0] & args[1] */		\
	OP(EQ,          "eq",          'v', "vv",   IR_PURE | IR_COMMUTES)			\
	OP(GT,          "gt",          'v', "vv",   IR_PURE) /* signed, like min and max */	\
	OP(MIN,         "min",         'v', "vv",   IR_PURE | IR_COMMUTES)			\
	OP(MAX,         "max",         'v', "vv",   IR_PURE | IR_COMMUTES)			\
	OP(BLEND,       "blend",       'v', "vvv",  IR_PURE) /* mask ? args[1] : args[2] */	\
	/* TAKE_LANE: lane imm of each half from args[1] */					\
	OP(TAKE_LANE,   "take_lane",   'v', "vv",   IR_PURE)					\
	OP(SHUFFLE,     "shuffle",     'v', "vv",   IR_PURE) /* bytes by index; 0x80 is 0 */	\
	OP(ADD_BYTES,   "add_bytes",   'v', "vv",   IR_PURE | IR_COMMUTES)			\
	OP(ZIP_LOW32,   "zip_low32",   'v', "vv",   IR_PURE)					\
	OP(ZIP_HIGH32,  "zip_high32",  'v', "vv",   IR_PURE)					\
	OP(ZIP_LOW64,   "zip_low64",   'v', "vv",   IR_PURE)					\
	OP(ZIP_HIGH64,  "zip_high64",  'v', "vv",   IR_PURE)					\
	OP(ROW,         "row",         'v', "ss",   IR_ADDRESS) /* loads the low half */	\
	OP(ROW_HIGH,    "row_high",    'v', "ssv",  IR_ADDRESS) /* args[2] with a high half */	\
	OP(BROADCAST,   "broadcast",   'v', "s",    IR_PURE) /* a scalar to every lane */	\
	/* ANY: a scalar: 0 for an empty mask */						\
	OP(ANY,         "any",         's', "v",    IR_PURE)					\
	/* These four join the parts of a body that has lanes: see lanes/finish.h. */		\
	OP(KEEP,        "keep",        '-', "s",    IR_EFFECT) /* in the rows from imm on */	\
	OP(LEAVE,       "leave",       '-', "",     IR_ENDS | IR_EFFECT) /* by exit imm */	\
	OP(COLUMN,      "column",      's', "",     IR_PURE) /* a packet's word in row 0 */	\
	OP(STAGE,       "stage",       '-', "",     IR_EFFECT) /* may end; must for a lookup */	\
	OP(MOVE,        "move",        '-', "aa",   IR_EFFECT) /* made by the allocator */	\
	OP(JUMP,        "jump",        '-', "",     IR_ENDS | IR_EFFECT)			\
	/* BRANCH: to succs[0] */								\
	OP(BRANCH,      "branch",      '-', "ss",   IR_ENDS | IR_EFFECT | IR_COMPARES)		\
	OP(RETURN,      "return",      '-', "s*",   IR_ENDS | IR_EFFECT)			\
	OP(TRAP,        "trap",        '-', "",     IR_ENDS | IR_EFFECT)

/*	     name   text     jump      negated swapped other sign, traits */
#define IR_CONDS(COND)										\
	COND(EQ,    "eq",    JMP_JEQ,  NE,     EQ,     EQ,     COND_EQUATES)			\
	COND(NE,    "ne",    JMP_JNE,  EQ,     NE,     NE,     COND_EQUATES)			\
	COND(TEST,  "test",  JMP_JSET, CLEAR,  TEST,   TEST,   0)				\
	COND(CLEAR, "clear", JMP_JSET, TEST,   CLEAR,  CLEAR,  COND_NEGATES)			\
	COND(ULT,   "ult",   JMP_JLT,  UGE,    UGT,    SLT,    COND_ORDERS)			\
	COND(UGE,   "uge",   JMP_JGE,  ULT,    ULE,    SGE,    COND_ORDERS)			\
	COND(UGT,   "ugt",   JMP_JGT,  ULE,    ULT,    SGT,    COND_ORDERS)			\
	COND(ULE,   "ule",   JMP_JLE,  UGT,    UGE,    SLE,    COND_ORDERS)			\
	COND(SLT,   "slt",   JMP_JSLT, SGE,    SGT,    ULT,    COND_ORDERS | COND_SIGNED)	\
	COND(SGE,   "sge",   JMP_JSGE, SLT,    SLE,    UGE,    COND_ORDERS | COND_SIGNED)	\
	COND(SGT,   "sgt",   JMP_JSGT, SLE,    SLT,    UGT,    COND_ORDERS | COND_SIGNED)	\
	COND(SLE,   "sle",   JMP_JSLE, SGT,    SGE,    ULE,    COND_ORDERS | COND_SIGNED)
/* clang-format on */

/* The members of a node that its operation does not use are 0, which is no row. */
#define AS_OP_ENUM(name, ...) OP_##name,
#define AS_COND_ENUM(name, ...) COND_##name,
enum __attribute__((packed)) op { OP_NONE, IR_OPS(AS_OP_ENUM) OP_COUNT };
enum __attribute__((packed)) cond { COND_NONE, IR_CONDS(AS_COND_ENUM) COND_COUNT };

struct op_info {
	char name[16];
	u16 traits;		  /* enum op_trait */
	char result, operands[5]; /* enum type_letter */
};

struct cond_info {
	const char *name;
	u8 traits; /* enum cond_trait */
	u8 jump;   /* enum jmp_op */
	enum cond negated;
	enum cond swapped;    /* the same test, of the operands in the other order */
	enum cond other_sign; /* the same order, unsigned for signed and the reverse */
};

extern const struct op_info ir_ops[OP_COUNT];
extern const struct cond_info ir_conds[COND_COUNT];

/* The condition under which a conditional jump of eBPF is taken. */
enum cond cond_for_jump(u8 jump);

static inline bool op_is(enum op op, enum op_trait traits)
{
	return ir_ops[op].traits & traits;
}

static inline bool cond_is(enum cond cond, enum cond_trait traits)
{
	return ir_conds[cond].traits & traits;
}

static inline enum cond cond_negate(enum cond cond)
{
	return ir_conds[cond].negated;
}

static inline bool cond_orders(enum cond cond)
{
	return cond_is(cond, COND_ORDERS);
}

static inline bool cond_is_signed(enum cond cond)
{
	return cond_is(cond, COND_SIGNED);
}

/* The same order, read as signed or unsigned. */
static inline enum cond cond_with_sign(enum cond cond, bool is_signed)
{
	return cond_is_signed(cond) == is_signed ? cond : ir_conds[cond].other_sign;
}
