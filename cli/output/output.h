/*
 * The captures that a pass writes. Until outputs_create(), what is written
 * waits in temporary files, and existing files of those names are untouched.
 *
 * Functions return an enum exit_status.
 */
#pragma once

#include <stdio.h>

#include "cli/output/records.h"
#include "cli/output/rules.h"
#include "cli/output/sink.h"

struct output {
	const char *pattern; /* "-" is standard output */
	int route;
	const struct output_rules *rules;
	const struct live *live; /* unless NULL, -G's first period starts now and not at a packet */
	struct sink sink;
	FILE *waiting;
	bool may_create, has_ended;

	/* Only for rules that look at each record. */
	struct records records;
	struct bytes snapped;
	struct bytes preamble; /* what each new file starts with */
	struct rotation rotation;
	u64 size; /* of this file, before any compression */
	bool has_packets;
	char path[PATH_MAX];
};

struct outputs {
	struct output at[CAPTURE_MAX_OUTPUTS];
	int count;
};

void outputs_init(struct outputs *outputs, const struct capture_job *job);

/* Creates the files, if that has not been done yet and their names are known. */
int outputs_create(struct outputs *outputs);

/* Each is given whole records. With none, it is a chance to see that -W's time is up. */
int outputs_write(struct outputs *outputs, const struct bytes bytes[CAPTURE_MAX_OUTPUTS]);

/* Comes before the first pcapng, if they have been given pcap so far. */
int outputs_convert(struct outputs *outputs);
int outputs_close(struct outputs *outputs);

/* There are outputs, and each is a pipe that has closed. */
bool outputs_are_unread(const struct outputs *outputs);

/* There are outputs, and each has had the last file that -W allows. */
bool outputs_have_ended(const struct outputs *outputs);
