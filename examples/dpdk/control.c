/*
 * The control thread, which changes the program's maps through a handle of its own.
 *
 *   block ADDRESS, unblock ADDRESS   drop an IPv4 source, or no longer
 *   limit N                          pass N more packets on all cores together; 0 is no limit
 *   start                            begin to forward
 *   await N                          wait until N packets have been received in all
 *   count                            print how many have been received and sent
 */
#include <arpa/inet.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "forward.h"

static bool parse_number(const char *text, uint64_t *number)
{
	char *end;

	*number = strtoull(text, &end, 10);
	return end != text && !*end;
}

static int set_limit(struct kelp *kelp, uint64_t limit)
{
	const uint64_t none = 0;

	return kelp_global_set(kelp, "admitted", &none, sizeof(none)) ?:
		       kelp_global_set(kelp, "limit", &limit, sizeof(limit));
}

static void obey(struct forwarder *forwarder, struct kelp *kelp, const char *command,
		 const char *argument)
{
	const uint8_t yes = 1;
	struct in_addr source;
	uint64_t number;
	int result = 0;

	if (!strcmp(command, "block") && inet_pton(AF_INET, argument, &source))
		result = kelp_map_update(kelp, "blocked", &source, sizeof(source), &yes, 1);
	else if (!strcmp(command, "unblock") && inet_pton(AF_INET, argument, &source))
		result = kelp_map_delete(kelp, "blocked", &source, sizeof(source));
	else if (!strcmp(command, "limit") && parse_number(argument, &number))
		result = set_limit(kelp, number);
	else if (!strcmp(command, "start"))
		forwarder->phase = FORWARDING;
	else if (!strcmp(command, "await") && parse_number(argument, &number))
		while (forwarder->received < number)
			usleep(1000);
	else if (!strcmp(command, "count"))
		printf("%" PRIu64 " received, %" PRIu64 " sent\n", forwarder->received,
		       forwarder->sent);
	else
		warnx("say block ADDRESS, unblock ADDRESS, limit N, start, await N or count");
	if (result)
		warnx("%s", kelp_last_error(kelp)->message);
}

void control(struct forwarder *forwarder, struct kelp *kelp)
{
	char line[128];

	while (fgets(line, sizeof(line), stdin)) {
		char command[sizeof(line)], argument[sizeof(line)] = "";

		if (sscanf(line, "%s %s", command, argument) > 0)
			obey(forwarder, kelp, command, argument);
		fflush(stdout);
	}
	forwarder->phase = STOPPED;
}
