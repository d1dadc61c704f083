#include "expr/size.h"

#include <string.h>

#include "base/error.h"

enum { MAX_WEIGHT = 1000, MAX_OPERATORS = 2048 };

/* libpcap starts a new word in the middle of "::aor", so only the end counts. */
static bool ends_with(const char *at, size_t length, const char *word)
{
	return length >= strlen(word) && !strncmp(at + length - strlen(word), word, strlen(word));
}

/* A bare value repeats the keyword before it. */
struct expr_size expr_measure(const char *expr)
{
	struct expr_size size = { 0 };
	u32 term = 1;

	for (const char *at = expr; *at;) {
		const bool is_logical = (*at == '&' || *at == '|') && at[1] == *at;
		size_t length = 0;

		while (at[length] >= 'a' && at[length] <= 'z')
			length++;
		if (is_logical || ends_with(at, length, "and") || ends_with(at, length, "or"))
			size.weight += term;
		else if (ends_with(at, length, "port") || ends_with(at, length, "portrange"))
			term = ends_with(at, length, "port") ? 2 : 3;
		else if (ends_with(at, length, "host") || ends_with(at, length, "net"))
			term = 1;
		else if (strchr("+-*/%&|^<>[", *at))
			size.operators++;
		at += is_logical ? 2 : MAX(length, 1);
	}
	size.weight += term;
	return size;
}

/* Where libpcap never optimises, headers vary in length and each term takes much more code. */
int expr_check_size(struct expr_size size, bool as_optimised, struct kelp_error *error)
{
	const u32 most = as_optimised ? MAX_WEIGHT : MAX_WEIGHT / 2;

	if (size.weight > most)
		return error_limit(
			error,
			"the expression has more than %u terms (a port counts as 2, a range as 3) "
			"outside lists of numeric hosts, nets or ports joined by \"or\" or \"and not\"",
			most);
	if (size.operators > MAX_OPERATORS)
		return error_limit(error, "the expression has more than %d operators",
				   MAX_OPERATORS);
	return 0;
}
