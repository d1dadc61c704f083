#include "tests/support/handles.h"

#include <dirent.h>
#include <pcap/dlt.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/handle.h"
#include "tests/support/test.h"

struct kelp_source assembly_source(const char *text)
{
	return (struct kelp_source){ .name = "test.s", .bytes = text, .size = strlen(text) };
}

struct kelp_source expression_source(const char *text)
{
	return (struct kelp_source){ .bytes = text,
				     .size = strlen(text),
				     .format = KELP_FORMAT_EXPRESSION,
				     .dlt = DLT_EN10MB };
}

struct kelp *must_open(struct kelp_source source, const struct kelp_options *options)
{
	struct kelp_error error;
	struct kelp *kelp = kelp_open(&source, options, &error);

	if (!kelp)
		fail_msg("%s", error.message);
	return kelp;
}

struct kelp *open_rogue(struct kelp_source source, const char *deed, u32 post, u32 seed,
			u32 timeout_ms, struct kelp_error *error)
{
	const struct kelp_options options = { .timeout_ms = timeout_ms };
	static struct span image;
	char orders[128];

	if (!image.bytes)
		image.bytes = read_whole_file(BUILD_DIR "/tests/sandbox/rogue", &image.size);
	snprintf(orders, sizeof(orders), "%s %u %u", deed, post, seed ?: (u32)getpid());
	source.name = orders;
	source.format = source.format ?: KELP_FORMAT_ASSEMBLY;
	return handle_open(&source, &options, image, error);
}

/* The last line of a file in /proc that holds @part goes to @line. Returns how many do. */
static size_t find_lines(const char *path, const char *part, char line[256])
{
	FILE *file = fopen(path, "r");
	size_t count = 0;
	char next[256];

	assert_non_null(file);
	while (fgets(next, sizeof(next), file)) {
		if (strstr(next, part)) {
			memcpy(line, next, sizeof(next));
			count++;
		}
	}
	fclose(file);
	return count;
}

pid_t worker_pid(const struct kelp *kelp)
{
	char path[64], line[256] = "";

	snprintf(path, sizeof(path), "/proc/self/fdinfo/%d", kelp->sandbox.process.pidfd);
	assert_int_equal(find_lines(path, "Pid:", line), 1);
	return (pid_t)strtol(line + strlen("Pid:"), NULL, 10);
}

u32 must_run(struct kelp *kelp)
{
	u8 bytes[64] = { 0 };
	struct kelp_packet packet = { .data = bytes, .len = sizeof(bytes) };
	u32 verdict;

	if (kelp_run(kelp, &packet, 1, &verdict))
		fail_msg("%s", kelp_last_error(kelp)->message);
	return verdict;
}

struct kelp_tier must_tune(struct kelp *kelp, u32 steps)
{
	struct kelp_tier tier;

	if (kelp_tune(kelp, steps, &tier))
		fail_msg("%s", kelp_last_error(kelp)->message);
	return tier;
}

void require_second_tier(struct kelp *kelp)
{
	const struct kelp_tier tier = must_tune(kelp, 0);

	if (tier.flags & KELP_TIER_FOLLOWS)
		return;
	assert_true(!tier.tier || (kelp->is_sandboxed && prctl(PR_GET_SECCOMP)));
	kelp_close(kelp);
	skip_because("there is no compiler, or the system's own filter has the only listener");
}

struct holdings holdings_now(void)
{
	DIR *descriptors = opendir("/proc/self/fd");
	struct holdings holdings = { 0 };
	siginfo_t child;
	char line[256];

	assert_non_null(descriptors);
	while (readdir(descriptors))
		holdings.descriptors++;
	closedir(descriptors);
	holdings.shared_mappings = find_lines("/proc/self/maps", "memfd:", line);
	holdings.children = !waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT);
	return holdings;
}

void assert_holdings(struct holdings expected)
{
	const struct holdings now = holdings_now();

	assert_int_equal(now.descriptors, expected.descriptors);
	assert_int_equal(now.shared_mappings, expected.shared_mappings);
	assert_int_equal(now.children, expected.children);
}
