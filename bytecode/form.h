/*
 * Every well-formed instruction with its text. The validator, the printer and
 * the assembler all work from these forms, so they cannot disagree.
 *
 * In a form's text, '~' is a register's letter where either r or w will do, and
 * these stand for operands, with which no form starts:
 *
 *   $d $s  the number in dst, src	$i $u  imm, signed and unsigned
 *   $o     off, as "+ 4" or "- 4"	$p     imm, likewise
 *   $t $T  a target in off, in imm	$w     both imms of a two-slot load
 *   $k     the form's own src		$n     the second imm
 */
#pragma once

#include "bytecode/insn.h"

enum operand {
	USES_DST = 1 << 0,
	USES_SRC = 1 << 1,
	USES_OFF = 1 << 2,
	USES_IMM = 1 << 3,
	USES_NEXT = 1 << 4, /* the second imm of a two-slot load */
};

struct form {
	const char *text;  /* NULL for a gap in the table */
	u32 operands;	   /* enum operand */
	struct insn fixed; /* the opcode, and the value of each field that is no operand */
};

/* The first form for NULL, else the one after @form; NULL after the last. */
const struct form *form_next(const struct form *form);
