/* Running packets where they lie in a file. */
#include "engine/skim.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "api/run.h"
#include "api/turn.h"

/* A worker could map a descriptor for writing if that were open for it. */
static bool is_file_to_read(int fd, struct stat *file)
{
	const int flags = fcntl(fd, F_GETFL);

	return flags >= 0 && (flags & O_ACCMODE) == O_RDONLY && !fstat(fd, file) &&
	       S_ISREG(file->st_mode);
}

/* Leaves out of @stretch what lies past the file's end. */
static int check(struct kelp *kelp, struct kelp_stretch *stretch)
{
	struct stat file;

	if (kelp->info.flags & (KELP_INFO_WRITES_PACKETS | KELP_INFO_RESIZES_PACKETS) ||
	    kelp->has_contexts)
		return error_input(&kelp->error,
				   "a program that may write packets or has contexts cannot skim");
	if (!bytes_are_zero(stretch->reserved, sizeof(stretch->reserved)))
		return error_input(&kelp->error, "a reserved member of the stretch is not zero");
	if (stretch->records > KELP_RECORDS_PCAPNG || stretch->size > KELP_MAX_STRETCH ||
	    stretch->quiet >> KELP_SKIM_VERDICTS || stretch->flags >= 2 * KELP_STRETCH_COPY ||
	    (stretch->to_ns && stretch->to_ns < stretch->from_ns))
		return error_input(
			&kelp->error,
			"the stretch's records, size, quiet, flags or to_ns is out of range");
	if (!is_file_to_read(stretch->fd, &file))
		return error_input(&kelp->error,
				   "a stretch needs a regular file that is open for reading only");
	stretch->offset = MIN(stretch->offset, (u64)file.st_size);
	stretch->size = (u32)MIN(stretch->size, (u64)file.st_size - stretch->offset);
	return 0;
}

/* Any skim may end early, so a pause needs no word. Its host drains the events after each. */
static int skim(struct kelp *kelp, const struct kelp_stretch *stretch, struct kelp_skimmed *skimmed)
{
	const int err = kelp->is_sandboxed ?
				sandbox_skim(&kelp->sandbox, stretch, skimmed) :
				engine_skim(&kelp->engine, stretch, skimmed, &kelp->error);

	atomic_store(kelp->pause, 0);
	return err;
}

static int skim_in_turn(struct kelp *kelp, struct kelp_stretch stretch,
			struct kelp_skimmed *skimmed)
{
	TURN(turn, kelp, true);

	if (turn.is_refused)
		return -EBUSY;
	return handle_check(kelp)	     ?:
		       batches_forbid(kelp)  ?:
		       check(kelp, &stretch) ?:
					       skim(kelp, &stretch, skimmed);
}

int kelp_skim(struct kelp *kelp, const struct kelp_stretch *stretch, struct kelp_skimmed *skimmed)
{
	const int err = skim_in_turn(kelp, *stretch, skimmed);

	if (err)
		memset(skimmed, 0, offsetof(struct kelp_skimmed, picks));
	return err;
}
