#include "api/classic.h"

#include <linux/filter.h>
#include <pcap/pcap.h>
#include <string.h>

#include "base/characters.h"
#include "base/error.h"

#define UTF8_MARK "\xef\xbb\xbf"

struct scanner {
	const char *at, *end;
	u32 line;
};

static struct scanner start_scan(struct span text)
{
	struct scanner scanner = { text.bytes, (const char *)text.bytes + text.size, 1 };

	if (text.size >= strlen(UTF8_MARK) && !memcmp(text.bytes, UTF8_MARK, strlen(UTF8_MARK)))
		scanner.at += strlen(UTF8_MARK);
	return scanner;
}

/* Commas stand for newlines in the form that iptables and tc take. False at the end. */
static bool skip_blanks(struct scanner *scanner)
{
	for (bool in_comment = false; scanner->at < scanner->end; scanner->at++) {
		const char c = *scanner->at;

		in_comment = c == '#' || (in_comment && c != '\n');
		scanner->line += c == '\n';
		if (!in_comment && !(c && strchr(" \t\r\n,", c)))
			return true;
	}
	return false;
}

static bool at_digit(const struct scanner *scanner)
{
	return scanner->at < scanner->end && ascii_is_digit(*scanner->at);
}

static bool scan_number(struct scanner *scanner, u32 most, u32 *number)
{
	u64 value = 0;

	if (!skip_blanks(scanner) || !at_digit(scanner))
		return false;
	while (at_digit(scanner) && value <= most)
		value = value * 10 + (*scanner->at++ - '0');
	*number = value;
	return value <= most;
}

static bool scan_instruction(struct scanner *scanner, struct sock_filter *insn)
{
	u32 code, if_true, if_false, k;

	if (!scan_number(scanner, UINT16_MAX, &code) ||
	    !scan_number(scanner, UINT8_MAX, &if_true) ||
	    !scan_number(scanner, UINT8_MAX, &if_false) || !scan_number(scanner, UINT32_MAX, &k))
		return false;
	*insn = (struct sock_filter){ code, if_true, if_false, k };
	return true;
}

bool classic_is_text(struct span text)
{
	struct scanner scanner = start_scan(text);

	return skip_blanks(&scanner) && at_digit(&scanner);
}

int classic_parse(const char *name, struct span text, struct reply *code, struct kelp_error *error)
{
	struct scanner scanner = start_scan(text);
	struct sock_filter insn;
	u32 count;

	if (!scan_number(&scanner, UINT32_MAX, &count) || !count)
		return error_input(
			error,
			"%s:%u: expected the number of instructions, as tcpdump -ddd gives it",
			name, scanner.line);
	for (u32 i = 0; i < count; i++) {
		if (!skip_blanks(&scanner))
			return error_input(error,
					   "%s: the text ends after %u of its %u instructions",
					   name, i, count);
		if (!scan_instruction(&scanner, &insn))
			return error_input(
				error,
				"%s:%u: expected an opcode, two jumps up to 255 and a 32-bit constant, in decimal",
				name, scanner.line);
		if (reply_add(code, &insn, sizeof(insn), error))
			return -ENOMEM;
	}
	if (skip_blanks(&scanner))
		return error_input(error, "%s:%u: the text goes on after its %u instructions", name,
				   scanner.line, count);
	return 0;
}

int classic_check(const char *name, struct span code, struct kelp_error *error)
{
	struct sock_filter insn;

	for (size_t i = 0; i < code.size / sizeof(insn); i++) {
		memcpy(&insn, (const u8 *)code.bytes + i * sizeof(insn), sizeof(insn));
		if (BPF_CLASS(insn.code) == BPF_LD && BPF_MODE(insn.code) == BPF_ABS &&
		    insn.k >= (u32)SKF_LL_OFF)
			return error_unsupported(
				error,
				"%s: classic instruction %zu reads a Linux socket's metadata; "
				"compile the filter for a file or a link type, not for an interface",
				name, i);
	}
	return 0;
}

struct span classic_code(const struct bpf_program *program)
{
	return (struct span){ program->bf_insns, program->bf_len * sizeof(*program->bf_insns) };
}
