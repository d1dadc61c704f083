/*
 * The eBPF instruction set of RFC 9669, plus may_goto, callx and the legacy
 * packet loads. These lists are the one table: the decoder, assembler, printer,
 * verifier, engines and fuzzers all read them.
 *
 * gotox, stack arguments, load-acquire and store-release become other instructions
 * when a program is loaded and linked. The verifier refuses any that are left.
 */
#pragma once

#include "base/types.h"

/* The little-endian encoding, as it is in a file. */
struct insn {
	u8 code;
	u8 dst : 4;
	u8 src : 4;
	s16 off;
	s32 imm;
};

enum {
	REG_FP = 10,
	REG_COUNT = 11,
	REG_ARGUMENTS = 11, /* no register, but the base of the arguments past the fifth */
	MAX_STACK_ARGUMENTS = 59,
	ARG_COUNT = 5,	  /* r1 to r5 */
	FRAME_SIZE = 512, /* stack bytes below r10 in each function, unless it names more */
	MAX_FRAME_SIZE = 32 << 10,
	MAX_STACK_SIZE = 64 << 10, /* a program's largest frame times its deepest chain */
	MAX_FRAMES = 16,	   /* the deepest chain of calls and callbacks */
};

enum insn_class {
	CLASS_LD,
	CLASS_LDX,
	CLASS_ST,
	CLASS_STX,
	CLASS_ALU32,
	CLASS_JMP,
	CLASS_JMP32,
	CLASS_ALU64,
};

enum op_property {
	OPF_HAS_SIGNED = 1 << 0, /* off = 1 selects the signed form */
	OPF_SPECIAL = 1 << 1,	 /* not of the form "dst op src" */
};

/* clang-format off */
/*	   name	text	code	properties */
#define ALU_OPS(OP)					\
	OP(ADD,	"+=",	0x00,	0)			\
	OP(SUB,	"-=",	0x10,	0)			\
	OP(MUL,	"*=",	0x20,	0)			\
	OP(DIV,	"/=",	0x30,	OPF_HAS_SIGNED)		\
	OP(OR,	"|=",	0x40,	0)			\
	OP(AND,	"&=",	0x50,	0)			\
	OP(LSH,	"<<=",	0x60,	0)			\
	OP(RSH,	">>=",	0x70,	0)			\
	OP(NEG,	"-",	0x80,	OPF_SPECIAL)		\
	OP(MOD,	"%=",	0x90,	OPF_HAS_SIGNED)		\
	OP(XOR,	"^=",	0xa0,	0)			\
	OP(MOV,	"=",	0xb0,	0)			\
	OP(ARSH, "s>>=", 0xc0,	0)			\
	OP(END,	"bswap", 0xd0,	OPF_SPECIAL)

#define JMP_OPS(OP)					\
	OP(JA,	"goto",	0x00,	OPF_SPECIAL)		\
	OP(JEQ,	"==",	0x10,	0)			\
	OP(JGT,	">",	0x20,	0)			\
	OP(JGE,	">=",	0x30,	0)			\
	OP(JSET, "&",	0x40,	0)			\
	OP(JNE,	"!=",	0x50,	0)			\
	OP(JSGT, "s>",	0x60,	0)			\
	OP(JSGE, "s>=",	0x70,	0)			\
	OP(CALL, "call", 0x80,	OPF_SPECIAL)		\
	OP(EXIT, "exit", 0x90,	OPF_SPECIAL)		\
	OP(JLT,	"<",	0xa0,	0)			\
	OP(JLE,	"<=",	0xb0,	0)			\
	OP(JSLT, "s<",	0xc0,	0)			\
	OP(JSLE, "s<=",	0xd0,	0)			\
	OP(MAY_GOTO, "may_goto", 0xe0, OPF_SPECIAL)
/* clang-format on */

#define AS_ALU_ENUM(name, text, code, properties) ALU_##name = (code),
#define AS_JMP_ENUM(name, text, code, properties) JMP_##name = (code),
enum alu_op { ALU_OPS(AS_ALU_ENUM) };
enum jmp_op { JMP_OPS(AS_JMP_ENUM) };

/* In an ALU or jump code: the operand is src, not imm. In ALU_END: to big-endian. */
enum { SOURCE_REG = 0x08 };

enum mem_size { SIZE_W = 0x00, SIZE_H = 0x08, SIZE_B = 0x10, SIZE_DW = 0x18 };

enum mem_mode {
	MODE_IMM = 0x00,
	MODE_ABS = 0x20,
	MODE_IND = 0x40,
	MODE_MEM = 0x60,
	MODE_MEMSX = 0x80,
	MODE_ATOMIC = 0xc0,
};

/* The imm of an atomic: one of these, or ALU_ADD, OR, AND or XOR with or without ATOMIC_FETCH. */
enum atomic_op { ATOMIC_FETCH = 0x01, ATOMIC_XCHG = 0xe1, ATOMIC_CMPXCHG = 0xf1 };

/* Two more, of any size. The first loads through src into dst, though its class is CLASS_STX. */
enum { ATOMIC_LOAD_ACQUIRE = 0x100, ATOMIC_STORE_RELEASE = 0x110 };

/* The src of a call. With SOURCE_REG it is callx, and dst holds the helper's number. */
enum call_kind { CALL_HELPER, CALL_LOCAL, CALL_EXTERN };

/* The src of a two-slot load. */
enum wide_kind {
	WIDE_NUMBER = 0,
	WIDE_FUNCTION = 4,  /* imm is relative, as in a local call */
	WIDE_MAP = 5,	    /* imm indexes the object's maps */
	WIDE_MAP_VALUE = 6, /* likewise, and the second imm is an offset into value 0 */
};

enum {
	CODE_WIDE = CLASS_LD | SIZE_DW | MODE_IMM,
	CODE_CALLX = CLASS_JMP | SOURCE_REG | JMP_CALL,
	CODE_GOTOX = CLASS_JMP | SOURCE_REG | JMP_JA,
};

static inline enum insn_class insn_class(struct insn insn)
{
	return insn.code & 0x07;
}

/* An enum alu_op or enum jmp_op, by class. */
static inline u8 insn_op(struct insn insn)
{
	return insn.code & 0xf0;
}

static inline enum mem_mode insn_mode(struct insn insn)
{
	return insn.code & 0xe0;
}

static inline bool insn_uses_src(struct insn insn)
{
	return insn.code & SOURCE_REG;
}

/* The bytes that a load or store moves. */
static inline u32 insn_bytes(struct insn insn)
{
	static const u8 bytes[] = { 4, 2, 1, 8 };

	return bytes[(insn.code & 0x18) >> 3];
}

static inline bool insn_is_jump_class(struct insn insn)
{
	return insn_class(insn) == CLASS_JMP || insn_class(insn) == CLASS_JMP32;
}

/* The width of an arithmetic instruction, or of what a jump compares. */
static inline unsigned insn_bits(struct insn insn)
{
	return insn_class(insn) == CLASS_ALU64 || insn_class(insn) == CLASS_JMP ? 64 : 32;
}

static inline u32 insn_slots(struct insn insn)
{
	return insn.code == CODE_WIDE ? 2 : 1;
}

static inline u64 insn_wide_imm(const struct insn *insn)
{
	return (u32)insn[0].imm | (u64)(u32)insn[1].imm << 32;
}

static inline bool insn_calls_function(struct insn insn)
{
	return insn.code == (CLASS_JMP | JMP_CALL) && insn.src == CALL_LOCAL;
}

/* Whether insn_target() of @insn is a function. */
static inline bool insn_names_function(struct insn insn)
{
	return insn_calls_function(insn) || (insn.code == CODE_WIDE && insn.src == WIDE_FUNCTION);
}

static inline bool insn_names_map(struct insn insn)
{
	return insn.code == CODE_WIDE && (insn.src == WIDE_MAP || insn.src == WIDE_MAP_VALUE);
}

static inline bool insn_calls_helper(struct insn insn)
{
	return insn.code == (CLASS_JMP | JMP_CALL) && insn.src == CALL_HELPER;
}

static inline bool insn_calls_extern(struct insn insn)
{
	return insn.code == (CLASS_JMP | JMP_CALL) && insn.src == CALL_EXTERN;
}

/* Whether @insn may jump to insn_target() within its function. */
static inline bool insn_branches(struct insn insn)
{
	return insn_is_jump_class(insn) && insn_op(insn) != JMP_CALL && insn_op(insn) != JMP_EXIT &&
	       insn.code != CODE_GOTOX;
}

static inline bool insn_names_arguments(struct insn insn)
{
	return insn.dst == REG_ARGUMENTS || insn.src == REG_ARGUMENTS;
}

/* Whether it is a load-acquire or a store-release. */
static inline bool insn_is_ordered(struct insn insn)
{
	return insn_class(insn) == CLASS_STX && insn_mode(insn) == MODE_ATOMIC &&
	       (insn.imm == ATOMIC_LOAD_ACQUIRE || insn.imm == ATOMIC_STORE_RELEASE);
}

static inline bool insn_is_load_acquire(struct insn insn)
{
	return insn_is_ordered(insn) && insn.imm == ATOMIC_LOAD_ACQUIRE;
}

/* Where the search that a gotox has become finds no label. The verifier refuses to get here. */
#define MISSED_LABEL ((struct insn){ .code = CLASS_JMP | JMP_CALL, .src = CALL_EXTERN, .imm = -1 })

static inline bool insn_target_is_in_imm(struct insn insn)
{
	return insn.code == (CLASS_JMP32 | JMP_JA) || insn.code == (CLASS_JMP | JMP_CALL) ||
	       insn.code == CODE_WIDE;
}

/* Where a jump, local call or function address at @pc leads. */
static inline s64 insn_target(struct insn insn, u32 pc)
{
	return (s64)pc + 1 + (insn_target_is_in_imm(insn) ? insn.imm : insn.off);
}

/*
 * NULL if the instruction at @insn, with @available slots left in the program,
 * is well formed, unused fields included; otherwise what is wrong with it.
 */
const char *insn_malformed(const struct insn *insn, size_t available);

enum { INSN_TEXT_SIZE = 96 };

/* Writes llvm-objdump's text for the well-formed instruction at @insn, and returns @text. */
const char *insn_print(const struct insn *insn, char text[INSN_TEXT_SIZE]);
