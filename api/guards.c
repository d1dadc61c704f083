/* What a host may learn of guards. */
#include "api/turn.h"

#include "bytecode/text.h"

static void clean(char *text, size_t size)
{
	text[size - 1] = '\0';
	text_clean(text, strlen(text));
}

int kelp_get_guard(struct kelp *kelp, uint32_t number, struct kelp_guard *guard)
{
	TAKE_TURN(kelp);
	struct request request = { .args = { .op = REQUEST_GUARD, .count = number } };
	const int err = handle_fetch(kelp, &request, guard, sizeof(*guard));

	if (err)
		return err;
	/* A host that reads until it fails must come to an end. */
	if (number >= MAX_GUARDS)
		return handle_distrust(kelp);
	memset(guard->reserved, 0, sizeof(guard->reserved));
	clean(guard->program, sizeof(guard->program));
	clean(guard->file, sizeof(guard->file));
	clean(guard->test, sizeof(guard->test));
	return 0;
}
