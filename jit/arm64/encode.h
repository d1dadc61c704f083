/*
 * ARM64 instructions by name. Each encoder returns one instruction word, and
 * tests decode every row of the tables with Capstone. Only the low five bits of
 * a register's number count.
 */
#pragma once

#include "jit/backend/code.h"

enum a64_register { X16 = 16, X17, X18, X19, X28 = 28, FP, LR, SP, ZR = SP };

/* The processor's own numbering; each stands beside its negation. */
enum a64_condition {
	A64_EQ,
	A64_NE,
	A64_HS,
	A64_LO,
	A64_HI = 8,
	A64_LS,
	A64_GE,
	A64_LT,
	A64_GT,
	A64_LE
};
enum a64_shift { A64_LSL, A64_LSR, A64_ASR, A64_ROR };

/* clang-format off */
/* "op d, n, m", in 32 or 64 bits; those down to ANDS can shift m. */
#define A64_REGISTER_OPS(OP)				\
	OP(ADD,		"add",		0x0b000000)	\
	OP(SUB,		"sub",		0x4b000000)	\
	OP(SUBS,	"subs",		0x6b000000)	\
	OP(AND,		"and",		0x0a000000)	\
	OP(ORR,		"orr",		0x2a000000)	\
	OP(ORN,		"orn",		0x2a200000)	\
	OP(EOR,		"eor",		0x4a000000)	\
	OP(ANDS,	"ands",		0x6a000000)	\
	OP(MUL,		"mul",		0x1b007c00)	\
	OP(UDIV,	"udiv",		0x1ac00800)	\
	OP(SDIV,	"sdiv",		0x1ac00c00)	\
	OP(LSLV,	"lsl",		0x1ac02000)	\
	OP(LSRV,	"lsr",		0x1ac02400)	\
	OP(ASRV,	"asr",		0x1ac02800)	\
	OP(RORV,	"ror",		0x1ac02c00)

/* "op d, n, m", with the operands' sizes fixed as the text shows. */
#define A64_FIXED_OPS(OP)							\
	OP(UMULL,	"umull x1, w2, w3",		0x9ba07c00)		\
	OP(FADD,	"fadd d1, d2, d3",		0x1e602800)		\
	OP(FSUB,	"fsub d1, d2, d3",		0x1e603800)		\
	OP(FMUL,	"fmul d1, d2, d3",		0x1e600800)		\
	OP(FDIV,	"fdiv d1, d2, d3",		0x1e601800)		\
	OP(FCMEQ,	"fcmeq d1, d2, d3",		0x5e60e400)		\
	OP(FCMGT,	"fcmgt d1, d2, d3",		0x7ee0e400)		\
	OP(V_ADD,	"add v1.4s, v2.4s, v3.4s",	0x4ea08400)		\
	OP(V_ADD_BYTES,	"add v1.16b, v2.16b, v3.16b",	0x4e208400)		\
	OP(V_SUB,	"sub v1.4s, v2.4s, v3.4s",	0x6ea08400)		\
	OP(V_MUL,	"mul v1.4s, v2.4s, v3.4s",	0x4ea09c00)		\
	OP(V_UMULL,	"umull v1.2d, v2.2s, v3.2s",	0x2ea0c000)		\
	OP(V_UMULL2,	"umull2 v1.2d, v2.4s, v3.4s",	0x6ea0c000)		\
	OP(V_AND,	"and v1.16b, v2.16b, v3.16b",	0x4e201c00)		\
	OP(V_BIC,	"bic v1.16b, v2.16b, v3.16b",	0x4e601c00)		\
	OP(V_ORR,	"orr v1.16b, v2.16b, v3.16b",	0x4ea01c00)		\
	OP(V_EOR,	"eor v1.16b, v2.16b, v3.16b",	0x6e201c00)		\
	OP(V_BSL,	"bsl v1.16b, v2.16b, v3.16b",	0x6e601c00)		\
	OP(V_BIT,	"bit v1.16b, v2.16b, v3.16b",	0x6ea01c00)		\
	OP(V_BIF,	"bif v1.16b, v2.16b, v3.16b",	0x6ee01c00)		\
	OP(V_USHL,	"ushl v1.4s, v2.4s, v3.4s",	0x6ea04400)		\
	OP(V_SSHL,	"sshl v1.4s, v2.4s, v3.4s",	0x4ea04400)		\
	OP(V_CMEQ,	"cmeq v1.4s, v2.4s, v3.4s",	0x6ea08c00)		\
	OP(V_CMGT,	"cmgt v1.4s, v2.4s, v3.4s",	0x4ea03400)		\
	OP(V_CMHI,	"cmhi v1.4s, v2.4s, v3.4s",	0x6ea03400)		\
	OP(V_SMIN,	"smin v1.4s, v2.4s, v3.4s",	0x4ea06c00)		\
	OP(V_SMAX,	"smax v1.4s, v2.4s, v3.4s",	0x4ea06400)		\
	OP(V_TBL,	"tbl v1.16b, {v2.16b}, v3.16b",	0x4e000000)		\
	OP(V_ZIP1_32,	"zip1 v1.4s, v2.4s, v3.4s",	0x4e803800)		\
	OP(V_ZIP2_32,	"zip2 v1.4s, v2.4s, v3.4s",	0x4e807800)		\
	OP(V_ZIP1_64,	"zip1 v1.2d, v2.2d, v3.2d",	0x4ec03800)		\
	OP(V_ZIP2_64,	"zip2 v1.2d, v2.2d, v3.2d",	0x4ec07800)		\
	OP(V_UZP2_32,	"uzp2 v1.4s, v2.4s, v3.4s",	0x4e805800)

/* "op d, n", likewise. */
#define A64_UNARY_OPS(OP)							\
	OP(REV16,	"rev16 w1, w2",			0x5ac00400)		\
	OP(REV32,	"rev w1, w2",			0x5ac00800)		\
	OP(REV64,	"rev x1, x2",			0xdac00c00)		\
	OP(FMOV_IN,	"fmov d1, x2",			0x9e670000)		\
	OP(FMOV_OUT,	"fmov x1, d2",			0x9e660000)		\
	OP(FSQRT,	"fsqrt d1, d2",			0x1e61c000)		\
	OP(SCVTF,	"scvtf d1, x2",			0x9e620000)		\
	OP(FCVTZS,	"fcvtzs x1, d2",		0x9e780000)		\
	OP(V_REV32,	"rev32 v1.16b, v2.16b",		0x6e200800)		\
	OP(V_UADDLP,	"uaddlp v1.4s, v2.8h",		0x6e602800)		\
	OP(V_NEG,	"neg v1.4s, v2.4s",		0x6ea0b800)		\
	OP(V_DUP,	"dup v1.4s, w2",		0x4e040c00)		\
	OP(V_UMAXV,	"umaxv s1, v2.4s",		0x6eb0a800)		\
	OP(V_TO_GENERAL, "fmov w1, s2",			0x1e260000)
/* clang-format on */

#define AS_A64_ENUM(name, text, bits) A64_##name = (bits),
enum a64_register_op { A64_REGISTER_OPS(AS_A64_ENUM) };
enum a64_fixed_op { A64_FIXED_OPS(AS_A64_ENUM) };
enum a64_unary_op { A64_UNARY_OPS(AS_A64_ENUM) };

enum a64_add_op { A64_ADD_IMM = 0x11000000, A64_ADDS_IMM = 0x31000000 };
enum a64_move_op { A64_MOVN = 0x12800000, A64_MOVZ = 0x52800000, A64_MOVK = 0x72800000 };
enum a64_access { A64_STORE, A64_LOAD, A64_PREFETCH };

#define A64_RET 0xd65f03c0U
#define A64_NOP 0xd503201fU
#define A64_BTI_C 0xd503245fU
#define A64_BRK 0xd4200000U

u32 a64_shifted(enum a64_register_op op, bool wide, u8 d, u8 n, u8 m, enum a64_shift shift,
		u32 count);
u32 a64_register(enum a64_register_op op, bool wide, u8 d, u8 n, u8 m);
u32 a64_fixed(enum a64_fixed_op op, u8 d, u8 n, u8 m);
u32 a64_unary(enum a64_unary_op op, u8 d, u8 n);
u32 a64_mov(bool wide, u8 d, u8 m);
u32 a64_madd(bool wide, u8 d, u8 n, u8 m, u8 addend);
u32 a64_msub(bool wide, u8 d, u8 n, u8 m, u8 minuend);
u32 a64_csel(u8 d, u8 yes, u8 no, enum a64_condition condition);
u32 a64_csinc(u8 d, u8 yes, u8 no_less_one, enum a64_condition condition);
u32 a64_blr(u8 n);

/* ADD or SUB of the low @bytes of m, extended. */
u32 a64_extended(enum a64_register_op op, bool wide, u8 d, u8 n, u8 m, u32 bytes, bool is_signed);

/* If @condition holds compares n with m, or with the number m; if not, sets the flags @nzcv. */
u32 a64_ccmp(bool wide, u8 n, u8 m, bool m_is_number, u8 nzcv, enum a64_condition condition);

/* An addition takes 12 bits, perhaps shifted by 12; a negative one becomes a subtraction. */
bool a64_fits_add(s64 value);
u32 a64_add_imm(enum a64_add_op op, bool wide, u8 d, u8 n, s64 value);

/* Whether AND, ORR, EOR and ANDS can take @value, and its N:immr:imms field. */
bool a64_logical_field(u64 value, bool wide, u32 *field);
u32 a64_logical_imm(enum a64_register_op op, bool wide, u8 d, u8 n, u32 field);

u32 a64_move_wide(enum a64_move_op op, bool wide, u8 d, u16 value, u32 shift);
u32 a64_shift_imm(enum a64_shift shift, bool wide, u8 d, u8 n, u32 count);
u32 a64_ubfx(bool wide, u8 d, u8 n, u32 first, u32 width);
u32 a64_extend_sign(bool wide, u8 d, u8 n, u32 bits);

/* An access of 16 bytes moves a vector register. */
bool a64_fits_offset(s64 offset, u32 bytes);
u32 a64_access(enum a64_access access, u32 bytes, u8 t, u8 base, s64 offset);
u32 a64_access_indexed(enum a64_access access, u32 bytes, u8 t, u8 base, u8 index, bool scaled);
u32 a64_access_then_add(enum a64_access access, u32 bytes, u8 t, u8 base, s64 step);
bool a64_fits_pair(s64 offset, u32 bytes);
u32 a64_store_pair(u32 bytes, u8 first, u8 second, u8 base, s64 offset);
u32 a64_push_pair(u8 first, u8 second);
u32 a64_pop_pair(u8 first, u8 second);

u32 a64_vector_shift_imm(enum a64_shift shift, u8 d, u8 n, u32 count);
u32 a64_vector_take_lane(u8 d, u8 n, u32 lane);

/* Whether one instruction can put @lane in each 32 bits of d, and which. */
bool a64_vector_splat(u8 d, u32 lane, u32 *instruction);

/* sequence.c: what may take more than one instruction. Those that need a register use x16. */

void a64(struct code *code, u32 instruction);
void a64_constant(struct code *code, u8 d, u64 value);
void a64_load_pooled(struct code *code, u8 t, const void *bytes, u32 size);

/* d = n + @value, where @value is within 24 bits either way. */
void a64_add_split(struct code *code, bool wide, u8 d, u8 n, s64 value);
bool a64_fits_split(s64 value);
void a64_access_at(struct code *code, enum a64_access access, u32 bytes, u8 t, u8 base, s64 offset);

void a64_b(struct code *code, u32 label);
void a64_bl(struct code *code, u32 label);
void a64_b_cond(struct code *code, enum a64_condition condition, u32 label);
void a64_cbz(struct code *code, bool nonzero, bool wide, u8 t, u32 label);
void a64_tbz(struct code *code, bool nonzero, u8 t, u32 bit, u32 label);

padding_fn a64_nops, a64_traps;
