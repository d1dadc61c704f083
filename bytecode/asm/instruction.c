/* One instruction's text to its encoding, by trying each form in turn. */
#include "bytecode/asm/assembler.h"

#include <string.h>

#include "bytecode/form.h"

struct attempt {
	const char *at;
	const char *problem; /* set where the text has the form's shape but a bad value */
	struct parsed_insn parsed;
	u32 seen; /* enum operand */
};

static bool reject(struct attempt *attempt, const char *problem)
{
	attempt->problem = problem;
	return false;
}

static bool match_register(struct attempt *attempt, enum operand field)
{
	struct insn *insn = &attempt->parsed.slots[0];
	u64 number;

	if (!ascii_is_digit(*attempt->at) || !scan_digits(&attempt->at, &number))
		return false;
	if (number >= REG_COUNT)
		return reject(attempt, "there is no register above r10");
	if (attempt->seen & field && number != (field == USES_DST ? insn->dst : insn->src))
		return reject(attempt, "it must name the same register twice");
	attempt->seen |= field;
	if (field == USES_DST)
		insn->dst = number;
	else
		insn->src = number;
	return true;
}

static bool store_off(struct attempt *attempt, u64 number)
{
	attempt->parsed.slots[0].off = (s16)number;
	return sign_extend(number, 16) == (s64)number ||
	       reject(attempt, "an offset must be from -32768 to 32767");
}

static bool store_imm(struct attempt *attempt, u32 slot, u64 number)
{
	attempt->parsed.slots[slot].imm = (s32)number;
	return fits_bits(number, 32) ||
	       reject(attempt,
		      "the number does not fit in 32 bits; only \"rN = NUMBER ll\" takes 64");
}

/* llvm-objdump follows a jump's distance with the place that it leads to. */
static void skip_annotation(struct attempt *attempt)
{
	const char *end = strrchr(attempt->at, '>');

	if (end && *skip_space(attempt->at) == '<')
		attempt->at = end + 1;
}

static bool match_operand(struct attempt *attempt, const struct form *form, char operand)
{
	struct operand_value *target = &attempt->parsed.target;
	const bool has_sign = *skip_space(attempt->at) == '+' || *skip_space(attempt->at) == '-';
	u64 number;

	switch (operand) {
	case 'd':
	case 's':
		return match_register(attempt, operand == 'd' ? USES_DST : USES_SRC);
	case 'o':
		return !has_sign ||
		       (scan_number(&attempt->at, &number) && store_off(attempt, number));
	case 'p':
	case 'i':
		return (has_sign || operand == 'i') && scan_number(&attempt->at, &number) &&
		       store_imm(attempt, 0, number);
	case 'u':
	case 'n':
		return scan_digits(&attempt->at, &number) &&
		       store_imm(attempt, operand == 'n', number);
	case 'k':
		return scan_digits(&attempt->at, &number) && number == form->fixed.src;
	case 'w':
		if (!scan_value(&attempt->at, target))
			return false;
		if (target->name)
			return store_imm(attempt, 0, target->number);
		return store_imm(attempt, 0, (u32)target->number) &&
		       store_imm(attempt, 1, target->number >> 32);
	default:
		if (scan_name(&attempt->at, target))
			return true;
		if (!scan_number(&attempt->at, &number))
			return false;
		skip_annotation(attempt);
		return operand == 't' ? store_off(attempt, number) : store_imm(attempt, 0, number);
	}
}

static bool is_word_char(char c)
{
	return c == '~' || (c != '$' && is_name_char(c));
}

static bool fits_char(char in_form, char c)
{
	c = ascii_lower(c);
	return in_form == '~' ? c == 'r' || c == 'w' : c == in_form;
}

/* Space may stand anywhere but inside a word. */
static bool match_form(struct attempt *attempt, const struct form *form)
{
	bool in_word = false;

	for (const char *text = form->text; *text; text++) {
		if (*text == '$') {
			if (!match_operand(attempt, form, *++text))
				return false;
			in_word = false;
			continue;
		}
		if (in_word && !is_word_char(*text) && is_name_char(*attempt->at))
			return false;
		if (!in_word || !is_word_char(*text))
			attempt->at = skip_space(attempt->at);
		in_word = is_word_char(*text);
		if (*text == ' ')
			continue;
		if (!fits_char(*text, *attempt->at))
			return false;
		attempt->at++;
	}
	attempt->at = skip_space(attempt->at);
	return !*attempt->at;
}

const char *parse_insn(const char **text, struct parsed_insn *parsed)
{
	const char *const start = skip_space(*text);
	struct attempt best = { .at = start };

	for (const struct form *form = form_next(NULL); form; form = form_next(form)) {
		struct attempt attempt;

		if (!fits_char(*form->text, *start))
			continue;
		attempt = (struct attempt){ .at = start, .parsed.slots[0] = form->fixed };
		if (match_form(&attempt, form)) {
			*parsed = attempt.parsed;
			return NULL;
		}
		if (attempt.at > best.at || (attempt.at == best.at && attempt.problem))
			best = attempt;
	}
	if (best.problem) {
		*text = "";
		return best.problem;
	}
	while (best.at > start && is_name_char(best.at[0]) && is_name_char(best.at[-1]))
		best.at--;
	*text = best.at == start ? "" : skip_space(best.at);
	if (best.at == start)
		return "there is no such instruction";
	return **text ? "no instruction goes on with" : "the instruction is incomplete";
}
