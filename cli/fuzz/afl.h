/*
 * Driving afl-fuzz. It chooses the inputs and keeps their queue, and has our plugin change them.
 *
 * The target that it starts is this command again, which only hands its pipes and shared memory
 * back, and ends. So the command itself is the "fork server": it keeps its handles, and sees each
 * finding as it happens.
 *
 * Functions that return an int report their errors and give an enum exit_status.
 */
#pragma once

#include <sys/types.h>

#include "cli/fuzz/folder.h"
#include "cli/mutator/dictionary.h"

/* Zeroed, it has not started. */
struct afl {
	pid_t pid, target_pid;
	struct path log;
	int socket, control, status;
	struct dictionary *dictionary; /* the plugin's, which may be changed before an answer */
	u8 *map;		       /* of features, which is zeroed for each input */
	const u8 *input;	       /* its size in 32 bits, and its bytes */
};

int afl_find(struct path *path);

int afl_start(struct afl *afl, const char *path, const struct folder *folder,
	      const struct dictionary *dictionary, u32 map_size);
void afl_stop(struct afl *afl);

/* Waits for an input, whose bytes last until the answer. One that is unfit stays out of the queue.
 */
int afl_receive(struct afl *afl, const u8 **bytes, size_t *size);
int afl_answer(struct afl *afl, bool is_unfit);

/* Keeps the log of a long run small. */
void afl_trim_log(const struct afl *afl);

/* Whether afl-fuzz has started this process, which then does only this. */
bool afl_is_parent(void);
int afl_hand_back(void);
