#include "control/privileges.h"

#include <cap-ng.h>
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <unistd.h>

bool privileges_drop(const char *user, const char *group, bool keeps_raw, struct error *error)
{
	const struct passwd *account = getpwnam(user);
	if (!account)
		return error_set(error, "run-as.user: there is no user '%s'", user);
	const struct group *chosen = *group ? getgrnam(group) : NULL;
	if (*group && !chosen)
		return error_set(error, "run-as.group: there is no group '%s'", group);
	if (account->pw_uid == geteuid())
		return true;
	capng_clear(CAPNG_SELECT_BOTH);
	capng_update(CAPNG_ADD, CAPNG_EFFECTIVE | CAPNG_PERMITTED, CAP_NET_ADMIN);
	if (keeps_raw)
		capng_update(CAPNG_ADD, CAPNG_EFFECTIVE | CAPNG_PERMITTED, CAP_NET_RAW);
	if (capng_change_id((int)account->pw_uid, (int)(chosen ? chosen->gr_gid : account->pw_gid),
			    CAPNG_INIT_SUPP_GRP | CAPNG_CLEAR_BOUNDING) != 0)
		return error_set(error, "cannot become %s: %m", user);
	return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 ||
	       error_set(error, "cannot give up privileges: %m");
}

void privileges_shed(void)
{
	/* Root needs its capabilities to read other users' files. */
	if (geteuid() == 0)
		return;
	capng_clear(CAPNG_SELECT_CAPS);
	capng_apply(CAPNG_SELECT_CAPS);
}
