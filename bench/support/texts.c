#include "bench/support/texts.h"

#include <ctype.h>
#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/support/random.h"

enum { VOCABULARY = 50000, LEAST_WORD = 4, MOST_WORD = 20 };

const char *const string_kind_names[STRING_KINDS] = { "tokens",	 "hosts", "phrases",
						      "letters", "bytes", "short" };

static const char *const domains[] = { ".com", ".com", ".com",	 ".net", ".org",
				       ".io",  ".de",  ".co.uk", ".ru",	 ".info" };

/* The commonest words are English, and the others are put together from its syllables. */
static void write_word(FILE *out, struct random *random)
{
	/* clang-format off */
	static const char *const common[] = {
		"the", "of", "and", "to", "a", "in", "is", "that", "for", "it", "with", "as", "was",
		"on", "be", "by", "this", "are", "or", "from", "not", "have", "which", "you", "will",
		"can", "more", "their", "about", "other", "when", "there", "time", "only", "would",
	};
	static const char *const onsets[] = {
		"", "", "b", "c", "d", "f", "g", "h", "l", "m", "n", "p", "r", "s", "t", "t", "v", "w",
		"st", "th", "pr", "ch", "tr", "con", "re", "de", "ex", "k", "sp", "gr",
	};
	static const char *const rhymes[] = {
		"a", "e", "i", "o", "er", "in", "an", "en", "or", "at", "es", "al", "it", "ar", "ou",
		"ect", "ent", "ion", "ur", "ic", "ess", "ain", "ol", "um", "ack", "el", "ive", "y",
	};
	static const char *const endings[] = { "", "", "", "", "s", "ed", "ing", "ly", "tion" };
	/* clang-format on */
	const u64 rank = (u64)pow(VOCABULARY, (double)random_below(random, 1 << 20) / (1 << 20));
	struct random spelling = { rank };

	if (rank <= ARRAY_SIZE(common)) {
		fputs(common[rank - 1], out);
		return;
	}
	for (u64 left = 1 + random_below(&spelling, rank < 1000 ? 2 : 3); left; left--) {
		fputs(random_pick(&spelling, onsets), out);
		fputs(random_pick(&spelling, rhymes), out);
	}
	fputs(random_pick(&spelling, endings), out);
}

/* In a @form, W is a word, S a sentence, H a host, N a number and X a hash, each after a $. */
static void write_form(FILE *out, const char *form, struct random *random)
{
	for (; *form; form++) {
		if (*form != '$') {
			putc_unlocked(*form, out);
		} else if (*++form == 'W') {
			write_word(out, random);
		} else if (*form == 'S') {
			for (u64 left = 4 + random_below(random, 20); left; left--)
				write_form(out, random_percent(random, 8) ? "$W, " : "$W ", random);
			write_form(out, "$W.", random);
		} else if (*form == 'H') {
			write_form(out, random_percent(random, 50) ? "www.$W" : "$W.$W", random);
			fputs(random_pick(random, domains), out);
		} else {
			const u64 number = random_u64(random);

			fprintf(out, *form == 'X' ? "%016llx" : "%llu",
				(unsigned long long)(*form == 'X' ? number :
								    number >> (44 + number % 16)));
		}
	}
}

static void write_exchange(FILE *out, struct random *random)
{
	static const char *const lines[] = {
		"<p>The $S It $S <a href=\"https://$H/$W/$W.html\">$W $W</a> $S</p>\n",
		"    <div class=\"$W-$W\"><img src=\"/$W/$X.jpg\" width=\"$N\" alt=\"$W\"></div>\n",
		"{\"id\":$N,\"$W\":\"$W\",\"url\":\"https://$H/$W\",\"etag\":\"$X\",\"text\":\"$S\"},\n",
		"2024-05-17T09:14:$NZ INFO [$W] request=$X $S\n",
		"A $S This $S In $S\r\n\r\n",
	};
	const char *line = random_pick(random, lines);

	write_form(out,
		   "GET /$W/$W?$W=$N HTTP/1.1\r\nHost: $H\r\nUser-Agent: Mozilla/5.0 (X11; Linux "
		   "x86_64)\r\nAccept: */*\r\nCookie: session=$X$X\r\n\r\nHTTP/1.1 200 OK\r\n"
		   "Content-Type: text/html; charset=utf-8\r\nContent-Length: $N\r\n\r\n",
		   random);
	for (u64 left = random_below(random, 60); left; left--)
		write_form(out, line, random);
}

static void write_file(FILE *out, const char *path)
{
	FILE *in = fopen(path, "re");
	int byte = in ? getc(in) : EOF;

	if (byte == EOF)
		errx(1, "cannot read %s", path);
	for (; byte != EOF; byte = getc_unlocked(in))
		putc_unlocked(byte, out);
	fclose(in);
}

struct text make_text(size_t size)
{
	const char *path = getenv("BENCH_TEXT");
	struct random random = { 1 };
	struct text text;
	FILE *out = open_memstream(&text.bytes, &text.size);

	while (out && !ferror(out) && (size_t)ftell(out) < size) {
		if (path)
			write_file(out, path);
		else
			write_exchange(out, &random);
	}
	if (!out || ferror(out) || fclose(out))
		err(1, "text");
	text.size = size;
	return text;
}

static void append(struct kelp_string *string, const char *text, size_t size)
{
	memcpy(string->text + string->length, text, size);
	string->length += size;
}

static void append_random(struct kelp_string *string, const char *alphabet, u32 least, u32 most,
			  struct random *random)
{
	for (u64 left = least + random_below(random, most - least + 1); left; left--)
		string->text[string->length++] =
			(char)(alphabet ? (u64)alphabet[random_below(random, strlen(alphabet))] :
					  random_u64(random));
}

/* Words that the text has often are taken as often. */
static void append_word(struct kelp_string *string, struct text text, struct random *random)
{
	for (size_t tries = 0; tries < text.size; tries++) {
		const char *word = text.bytes + 1 + random_below(random, text.size - MOST_WORD - 1);
		size_t length = 0;

		while (length < MOST_WORD && islower((u8)word[length]))
			length++;
		if (!isalpha((u8)word[-1]) && length >= LEAST_WORD) {
			append(string, word, length);
			return;
		}
	}
	errx(1, "the text has no words");
}

static void append_words(struct kelp_string *string, const char *separator, struct text text,
			 struct random *random)
{
	append_word(string, text, random);
	for (u64 left = 1 + random_below(random, 2); left; left--) {
		append(string, separator, strlen(separator));
		append_word(string, text, random);
	}
}

#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"

static void make_string(struct kelp_string *string, enum string_kind kind, struct text text,
			struct random *random)
{
	const char *domain = random_pick(random, domains);

	switch (kind) {
	case STRINGS_HOSTS:
		append_words(string, random_percent(random, 50) ? "." : "", text, random);
		append(string, domain, strlen(domain));
		break;
	case STRINGS_PHRASES:
		append_words(string, " ", text, random);
		break;
	case STRINGS_LETTERS:
		append_random(string, SMALL_LETTERS, 4, 16, random);
		break;
	case STRINGS_BYTES:
		append_random(string, NULL, 4, 32, random);
		break;
	default:
		append_random(string, SMALL_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", 8, 32,
			      random);
	}
}

struct string_list make_strings(enum string_kind kind, u32 count, struct text text)
{
	static const char *const short_ones[] = { "\a", "%n", "../", "eval" };
	struct kelp_string *strings = calloc(count, sizeof(*strings));
	struct random random = { count };

	if (!strings)
		err(1, "strings");
	for (u32 i = 0; i < count; i++) {
		if (kind == STRINGS_SHORT && i < ARRAY_SIZE(short_ones))
			append(&strings[i], short_ones[i], strlen(short_ones[i]));
		else
			make_string(&strings[i], kind, text, &random);
	}
	return (struct string_list){ strings, count, false };
}
