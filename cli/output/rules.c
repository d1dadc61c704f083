#include "cli/output/rules.h"

#include <sys/stat.h>

#include "cli/capture/link.h"
#include "cli/files.h"
#include "cli/report.h"

static int check_rotation(const char *written, const char *dropped)
{
	const char *const patterns[] = { written, dropped };
	struct stat file;

	if (!written && !dropped)
		return report_usage("-C and -G need -w FILE");
	if (written && dropped && !strcmp(written, dropped))
		return report_usage("-w and --dropped need different names");
	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (patterns[i] && (is_standard(patterns[i]) ||
				    (!stat(patterns[i], &file) && !S_ISREG(file.st_mode))))
			return report_usage("-C and -G need plain files to write, and %s is none",
					    patterns[i]);
	return STATUS_DONE;
}

int output_rules_parse(const struct args *args, struct output_rules *rules)
{
	const char *const *option = args->option;
	u64 snap_length = 0;

	if (args_number(args, OPT_SNAP_LENGTH, 0, DEFAULT_SNAP_LENGTH, &snap_length) ||
	    rotation_parse(args, &rules->rotation))
		return STATUS_BAD_INPUT;
	rules->snap_length = (u32)snap_length;
	rules->is_urgent = option[OPT_PACKET_BUFFERED];
	if (!rotation_is_wanted(&rules->rotation))
		return STATUS_DONE;
	return check_rotation(option[OPT_WRITE], option[OPT_DROPPED]);
}

const char *output_rules_checkable(const struct output_rules *rules, const char *pattern)
{
	if (pattern && rules->rotation.seconds && memchr(pattern, '%', folder_length(pattern)))
		return NULL;
	return pattern;
}
