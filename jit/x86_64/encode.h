/* x86-64 instructions by name. Tests decode every row of the table with Capstone. */
#pragma once

#include "jit/backend/code.h"

enum x86_register {
	RAX,
	RCX,
	RDX,
	RBX,
	RSP,
	RBP,
	RSI,
	RDI,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
	X86_NO_INDEX = 0xff,
};

/* The processor's own numbering; each stands beside its negation. */
enum x86_condition {
	CC_B = 2,
	CC_AE,
	CC_E,
	CC_NE,
	CC_BE,
	CC_A,
	CC_S,
	CC_NS,
	CC_L = 12,
	CC_GE,
	CC_LE,
	CC_G,
};

enum x86_traits {
	X86_VEX = 1 << 0,
	X86_YMM = 1 << 1 | X86_VEX, /* 256 bits wide */
	X86_BYTE_REG = 1 << 2,	    /* that operand is a byte register */
	X86_BYTE_RM = 1 << 3,
};

enum x86_map { MAP_PLAIN, MAP_0F, MAP_0F38, MAP_0F3A };
enum { FROM_REG = -1 }; /* the ModRM reg field names an operand, not an opcode extension */

/* clang-format off */
/*	    name	mnemonic	prefix	map	  code	reg field imm	traits */
#define X86_OPS(OP)										\
	OP(ADD,		"add",		0,    MAP_PLAIN, 0x03, FROM_REG, 0, 0)			\
	OP(OR,		"or",		0,    MAP_PLAIN, 0x0b, FROM_REG, 0, 0)			\
	OP(AND,		"and",		0,    MAP_PLAIN, 0x23, FROM_REG, 0, 0)			\
	OP(SUB,		"sub",		0,    MAP_PLAIN, 0x2b, FROM_REG, 0, 0)			\
	OP(XOR,		"xor",		0,    MAP_PLAIN, 0x33, FROM_REG, 0, 0)			\
	OP(CMP,		"cmp",		0,    MAP_PLAIN, 0x3b, FROM_REG, 0, 0)			\
	OP(TEST,	"test",		0,    MAP_PLAIN, 0x85, FROM_REG, 0, 0)			\
	OP(IMUL,	"imul",		0,    MAP_0F,    0xaf, FROM_REG, 0, 0)			\
	OP(ADD_IMM,	"add",		0,    MAP_PLAIN, 0x81, 0,	 4, 0)			\
	OP(OR_IMM,	"or",		0,    MAP_PLAIN, 0x81, 1,	 4, 0)			\
	OP(AND_IMM,	"and",		0,    MAP_PLAIN, 0x81, 4,	 4, 0)			\
	OP(SUB_IMM,	"sub",		0,    MAP_PLAIN, 0x81, 5,	 4, 0)			\
	OP(XOR_IMM,	"xor",		0,    MAP_PLAIN, 0x81, 6,	 4, 0)			\
	OP(CMP_IMM,	"cmp",		0,    MAP_PLAIN, 0x81, 7,	 4, 0)			\
	OP(TEST_IMM,	"test",		0,    MAP_PLAIN, 0xf7, 0,	 4, 0)			\
	OP(IMUL_IMM,	"imul",		0,    MAP_PLAIN, 0x69, FROM_REG, 4, 0)			\
	OP(NEG,		"neg",		0,    MAP_PLAIN, 0xf7, 3,	 0, 0)			\
	OP(DIV,		"div",		0,    MAP_PLAIN, 0xf7, 6,	 0, 0)			\
	OP(IDIV,	"idiv",		0,    MAP_PLAIN, 0xf7, 7,	 0, 0)			\
	OP(ROL16_IMM,	"rol",		0x66, MAP_PLAIN, 0xc1, 0,	 1, 0)			\
	OP(SHL_IMM,	"shl",		0,    MAP_PLAIN, 0xc1, 4,	 1, 0)			\
	OP(SHR_IMM,	"shr",		0,    MAP_PLAIN, 0xc1, 5,	 1, 0)			\
	OP(SAR_IMM,	"sar",		0,    MAP_PLAIN, 0xc1, 7,	 1, 0)			\
	OP(ROR_IMM,	"ror",		0,    MAP_PLAIN, 0xc1, 1,	 1, 0)			\
	OP(SHL_CL,	"shl",		0,    MAP_PLAIN, 0xd3, 4,	 0, 0)			\
	OP(SHR_CL,	"shr",		0,    MAP_PLAIN, 0xd3, 5,	 0, 0)			\
	OP(SAR_CL,	"sar",		0,    MAP_PLAIN, 0xd3, 7,	 0, 0)			\
	OP(SHLX,	"shlx",		0x66, MAP_0F38,  0xf7, FROM_REG, 0, X86_VEX)		\
	OP(SHRX,	"shrx",		0xf2, MAP_0F38,  0xf7, FROM_REG, 0, X86_VEX)		\
	OP(SARX,	"sarx",		0xf3, MAP_0F38,  0xf7, FROM_REG, 0, X86_VEX)		\
	OP(LEA,		"lea",		0,    MAP_PLAIN, 0x8d, FROM_REG, 0, 0)			\
	OP(MOV,		"mov",		0,    MAP_PLAIN, 0x8b, FROM_REG, 0, 0)			\
	OP(MOVZX8,	"movzx",	0,    MAP_0F,    0xb6, FROM_REG, 0, X86_BYTE_RM)	\
	OP(MOVZX16,	"movzx",	0,    MAP_0F,    0xb7, FROM_REG, 0, 0)			\
	OP(MOVSX8,	"movsx",	0,    MAP_0F,    0xbe, FROM_REG, 0, X86_BYTE_RM)	\
	OP(MOVSX16,	"movsx",	0,    MAP_0F,    0xbf, FROM_REG, 0, 0)			\
	OP(MOVSX32,	"movsxd",	0,    MAP_PLAIN, 0x63, FROM_REG, 0, 0)			\
	OP(STORE8,	"mov",		0,    MAP_PLAIN, 0x88, FROM_REG, 0, X86_BYTE_REG)	\
	OP(STORE16,	"mov",		0x66, MAP_PLAIN, 0x89, FROM_REG, 0, 0)			\
	OP(STORE,	"mov",		0,    MAP_PLAIN, 0x89, FROM_REG, 0, 0)			\
	OP(STORE8_IMM,	"mov",		0,    MAP_PLAIN, 0xc6, 0,	 1, X86_BYTE_RM)	\
	OP(STORE16_IMM,	"mov",		0x66, MAP_PLAIN, 0xc7, 0,	 2, 0)			\
	OP(STORE_IMM,	"mov",		0,    MAP_PLAIN, 0xc7, 0,	 4, 0)			\
	OP(PREFETCH,	"prefetcht0",	0,    MAP_0F,    0x18, 1,	 0, 0)			\
	OP(CALL,	"call",		0,    MAP_PLAIN, 0xff, 2,	 0, 0)			\
	OP(MOVQ_IN,	"movd",		0x66, MAP_0F,    0x6e, FROM_REG, 0, 0)			\
	OP(MOVQ_OUT,	"movd",		0x66, MAP_0F,    0x7e, FROM_REG, 0, 0)			\
	OP(ADDSD,	"addsd",	0xf2, MAP_0F,    0x58, FROM_REG, 0, 0)			\
	OP(SUBSD,	"subsd",	0xf2, MAP_0F,    0x5c, FROM_REG, 0, 0)			\
	OP(MULSD,	"mulsd",	0xf2, MAP_0F,    0x59, FROM_REG, 0, 0)			\
	OP(DIVSD,	"divsd",	0xf2, MAP_0F,    0x5e, FROM_REG, 0, 0)			\
	OP(SQRTSD,	"sqrtsd",	0xf2, MAP_0F,    0x51, FROM_REG, 0, 0)			\
	OP(CMPSD,	"cmpltsd",	0xf2, MAP_0F,    0xc2, FROM_REG, 1, 0)			\
	OP(CVTSI2SD,	"cvtsi2sd",	0xf2, MAP_0F,    0x2a, FROM_REG, 0, 0)			\
	OP(CVTTSD2SI,	"cvttsd2si",	0xf2, MAP_0F,    0x2c, FROM_REG, 0, 0)			\
	OP(VLOAD_HALF,	"vmovdqu",	0xf3, MAP_0F,    0x6f, FROM_REG, 0, X86_VEX)		\
	OP(VLOAD,	"vmovdqu",	0xf3, MAP_0F,    0x6f, FROM_REG, 0, X86_YMM)		\
	OP(VSTORE,	"vmovdqu",	0xf3, MAP_0F,    0x7f, FROM_REG, 0, X86_YMM)		\
	OP(VMOVD,	"vmovd",	0x66, MAP_0F,    0x6e, FROM_REG, 0, X86_VEX)		\
	OP(VMOVMSKPS,	"vmovmskps",	0,    MAP_0F,    0x50, FROM_REG, 0, X86_YMM)		\
	OP(VPBROADCASTD, "vpbroadcastd", 0x66, MAP_0F38, 0x58, FROM_REG, 0, X86_YMM)		\
	OP(VINSERTI128,	"vinserti128",	0x66, MAP_0F3A,  0x38, FROM_REG, 1, X86_YMM)		\
	OP(VPADDB,	"vpaddb",	0x66, MAP_0F,    0xfc, FROM_REG, 0, X86_YMM)		\
	OP(VPADDD,	"vpaddd",	0x66, MAP_0F,    0xfe, FROM_REG, 0, X86_YMM)		\
	OP(VPSUBD,	"vpsubd",	0x66, MAP_0F,    0xfa, FROM_REG, 0, X86_YMM)		\
	OP(VPMULLD,	"vpmulld",	0x66, MAP_0F38,  0x40, FROM_REG, 0, X86_YMM)		\
	OP(VPMULUDQ,	"vpmuludq",	0x66, MAP_0F,    0xf4, FROM_REG, 0, X86_YMM)		\
	OP(VPAND,	"vpand",	0x66, MAP_0F,    0xdb, FROM_REG, 0, X86_YMM)		\
	OP(VPANDN,	"vpandn",	0x66, MAP_0F,    0xdf, FROM_REG, 0, X86_YMM)		\
	OP(VPOR,	"vpor",		0x66, MAP_0F,    0xeb, FROM_REG, 0, X86_YMM)		\
	OP(VPXOR,	"vpxor",	0x66, MAP_0F,    0xef, FROM_REG, 0, X86_YMM)		\
	OP(VPSLLVD,	"vpsllvd",	0x66, MAP_0F38,  0x47, FROM_REG, 0, X86_YMM)		\
	OP(VPSRLVD,	"vpsrlvd",	0x66, MAP_0F38,  0x45, FROM_REG, 0, X86_YMM)		\
	OP(VPSRAVD,	"vpsravd",	0x66, MAP_0F38,  0x46, FROM_REG, 0, X86_YMM)		\
	OP(VPSLLD_IMM,	"vpslld",	0x66, MAP_0F,    0x72, 6,	 1, X86_YMM)		\
	OP(VPSRLD_IMM,	"vpsrld",	0x66, MAP_0F,    0x72, 2,	 1, X86_YMM)		\
	OP(VPSRAD_IMM,	"vpsrad",	0x66, MAP_0F,    0x72, 4,	 1, X86_YMM)		\
	OP(VPSRLQ_IMM,	"vpsrlq",	0x66, MAP_0F,    0x73, 2,	 1, X86_YMM)		\
	OP(VPCMPEQD,	"vpcmpeqd",	0x66, MAP_0F,    0x76, FROM_REG, 0, X86_YMM)		\
	OP(VPCMPGTD,	"vpcmpgtd",	0x66, MAP_0F,    0x66, FROM_REG, 0, X86_YMM)		\
	OP(VPMINSD,	"vpminsd",	0x66, MAP_0F38,  0x39, FROM_REG, 0, X86_YMM)		\
	OP(VPMAXSD,	"vpmaxsd",	0x66, MAP_0F38,  0x3d, FROM_REG, 0, X86_YMM)		\
	OP(VPBLENDD,	"vpblendd",	0x66, MAP_0F3A,  0x02, FROM_REG, 1, X86_YMM)		\
	OP(VPBLENDVB,	"vpblendvb",	0x66, MAP_0F3A,  0x4c, FROM_REG, 1, X86_YMM)		\
	OP(VPSHUFB,	"vpshufb",	0x66, MAP_0F38,  0x00, FROM_REG, 0, X86_YMM)		\
	OP(VPUNPCKLDQ,	"vpunpckldq",	0x66, MAP_0F,    0x62, FROM_REG, 0, X86_YMM)		\
	OP(VPUNPCKHDQ,	"vpunpckhdq",	0x66, MAP_0F,    0x6a, FROM_REG, 0, X86_YMM)		\
	OP(VPUNPCKLQDQ,	"vpunpcklqdq",	0x66, MAP_0F,    0x6c, FROM_REG, 0, X86_YMM)		\
	OP(VPUNPCKHQDQ,	"vpunpckhqdq",	0x66, MAP_0F,    0x6d, FROM_REG, 0, X86_YMM)

/* Instructions without operands. */
#define X86_FIXED(OP)						\
	OP(RET,		"ret",		"\xc3")			\
	OP(UD2,		"ud2",		"\x0f\x0b")		\
	OP(CDQ,		"cdq",		"\x99")			\
	OP(CQO,		"cqo",		"\x48\x99")		\
	OP(VZEROUPPER,	"vzeroupper",	"\xc5\xf8\x77")		\
	OP(ENDBR64,	"endbr64",	"\xf3\x0f\x1e\xfa")
/* clang-format on */

#define AS_X86_ENUM(name, ...) X86_##name,
enum x86_op { X86_OPS(AS_X86_ENUM) X86_OP_COUNT };
enum x86_fixed { X86_FIXED(AS_X86_ENUM) };

/* The operand that may be memory. Only the low four bits of a register's number count. */
struct rm {
	enum { RM_REGISTER, RM_MEMORY, RM_POOL } kind;
	u8 base, index, scale;
	s32 offset; /* or the label in the pool */
};

static inline struct rm rm_register(u8 reg)
{
	return (struct rm){ RM_REGISTER, reg, X86_NO_INDEX, 0, 0 };
}

static inline struct rm rm_memory(u8 base, s32 offset)
{
	return (struct rm){ RM_MEMORY, base, X86_NO_INDEX, 0, offset };
}

static inline struct rm rm_indexed(u8 base, u8 index, u8 scale, s32 offset)
{
	return (struct rm){ RM_MEMORY, base, index, scale, offset };
}

static inline struct rm rm_pool(struct code *code, const void *bytes, u32 size)
{
	return (struct rm){ RM_POOL, 0, X86_NO_INDEX, 0, (s32)code_constant(code, bytes, size) };
}

/* "op reg, rm, imm", without the operands that @op lacks; 64 bits if @wide. */
void x86(struct code *code, enum x86_op op, bool wide, u8 reg, struct rm rm, s32 imm);

/* "op reg, other, rm, imm". Where the reg field is part of the opcode, @other is the result. */
void x86_vex(struct code *code, enum x86_op op, bool wide, u8 reg, u8 other, struct rm rm, s32 imm);

void x86_fixed(struct code *code, enum x86_fixed op);
void x86_cmov(struct code *code, enum x86_condition condition, u8 reg, struct rm rm);
void x86_bswap(struct code *code, bool wide, u8 reg);
void x86_push(struct code *code, u8 reg);
void x86_pop(struct code *code, u8 reg);

/* The shortest move of @value that leaves the flags alone. */
void x86_mov_imm(struct code *code, u8 reg, s32 value);

void x86_jmp(struct code *code, u32 label);
void x86_jcc(struct code *code, enum x86_condition condition, u32 label);
void x86_call_label(struct code *code, u32 label);

padding_fn x86_nops, x86_traps;
