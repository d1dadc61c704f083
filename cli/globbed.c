#include "cli/globbed.h"

#include <ctype.h>
#include <elf.h>
#include <stdio.h>
#include <sys/stat.h>

/* As an expression begins: tcp, ip6, icmp6. */
static bool is_like_keyword(const char *word)
{
	const char *rest = word + strspn(word, "abcdefghijklmnopqrstuvwxyz");

	return !*rest || (rest > word && rest[-1] == 'p' && !strcmp(rest, "6")) ||
	       !strcmp(word, "l1") || !strcmp(word, "l2");
}

/* By the marks that the library goes by. Only a listing of classic BPF begins with a digit. */
static bool is_like_program(const char *path)
{
	const char *suffix = strrchr(path, '.') ?: "";
	char start[SELFMAG] = { 0 };
	FILE *file;

	if (!strcasecmp(suffix, ".s") || !strcasecmp(suffix, ".bin") || !strcmp(suffix, ".o"))
		return true;
	file = fopen(path, "re");
	if (!file)
		return false;
	if (!fread(start, 1, sizeof(start), file))
		start[0] = '\0';
	fclose(file);
	return !memcmp(start, ELFMAG, SELFMAG) || isdigit((unsigned char)start[0]);
}

bool is_further_capture(const char *word, bool may_be_program)
{
	struct stat file;

	if (word[0] == '-' || stat(word, &file))
		return false;
	if (may_be_program && !S_ISDIR(file.st_mode) &&
	    (!S_ISREG(file.st_mode) || is_like_program(word)))
		return false;
	return !is_like_keyword(word);
}
