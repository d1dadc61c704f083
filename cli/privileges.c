#include "cli/privileges.h"

#include <errno.h>
#include <grp.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "cli/report.h"

static const char *user;

/* The highest id would leave the present one as it is. */
static bool read_id(const char *variable, u32 *id)
{
	const char *text = getenv(variable) ?: "";
	char *end;
	const u64 number = strtoull(text, &end, 10);

	*id = (u32)number;
	return end != text && !*end && number < UINT32_MAX;
}

static int become_caller_of_sudo(void)
{
	const char *name = getenv("SUDO_USER");
	u32 uid, gid;

	if (!read_id("SUDO_UID", &uid) || !read_id("SUDO_GID", &gid))
		return report_usage("SUDO_UID and SUDO_GID must name the user to go on as; "
				    "unset SUDO_UID to stay root");
	if (!uid)
		return STATUS_DONE;
	if ((name ? initgroups(name, gid) : setgroups(0, NULL)) || setresgid(gid, gid, gid) ||
	    setresuid(uid, uid, uid))
		return report_usage("cannot become user %u, who ran sudo: %s; "
				    "unset SUDO_UID to stay root",
				    uid, strerror(errno));
	user = name ?: getenv("SUDO_UID");
	return STATUS_DONE;
}

int privileges_give_up(void)
{
	if (!geteuid() && getenv("SUDO_UID") && become_caller_of_sudo())
		return STATUS_BAD_INPUT;
	if (geteuid() && drop_capabilities())
		return report_errno("cannot give up capabilities");
	return STATUS_DONE;
}

const char *privileges_user(void)
{
	return user;
}
