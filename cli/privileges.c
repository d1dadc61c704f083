#include "cli/privileges.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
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

static bool become(const char *name, uid_t uid, gid_t gid)
{
	return !(name ? initgroups(name, gid) : setgroups(0, NULL)) && !setresgid(gid, gid, gid) &&
	       !setresuid(uid, uid, uid);
}

static int become_named(const char *name)
{
	const struct passwd *entry = getpwnam(name);

	if (!entry)
		return report_usage("-Z: there is no user '%s'", name);
	if (geteuid() || !entry->pw_uid)
		return STATUS_DONE;
	if (!become(name, entry->pw_uid, entry->pw_gid))
		return report_usage("cannot become user %s: %s", name, strerror(errno));
	return STATUS_DONE;
}

static int become_caller_of_sudo(void)
{
	const char *name = getenv("SUDO_USER");
	u32 uid, gid;

	if (!read_id("SUDO_UID", &uid) || !read_id("SUDO_GID", &gid))
		return report_usage("SUDO_UID and SUDO_GID must name the user to go on as; "
				    "give -Z root to stay root");
	if (!uid)
		return STATUS_DONE;
	if (!become(name, uid, gid))
		return report_usage("cannot become user %u, who ran sudo: %s; "
				    "give -Z root to stay root",
				    uid, strerror(errno));
	user = name ?: getenv("SUDO_UID");
	return STATUS_DONE;
}

int privileges_give_up(const char *name)
{
	if (name ? become_named(name) : !geteuid() && getenv("SUDO_UID") && become_caller_of_sudo())
		return STATUS_BAD_INPUT;
	if (geteuid() && drop_capabilities())
		return report_errno("cannot give up capabilities");
	return STATUS_DONE;
}

const char *privileges_user(void)
{
	return user;
}
