#include "control/privileges.h"

#include <cap-ng.h>
#include <grp.h>
#include <pwd.h>
#include <rte_launch.h>
#include <rte_lcore.h>
#include <sys/prctl.h>
#include <unistd.h>

static int keep_across_change(void *unused)
{
	return prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0);
}

static int keep_only_admin(void *unused)
{
	capng_clear(CAPNG_SELECT_CAPS);
	capng_update(CAPNG_ADD, CAPNG_EFFECTIVE | CAPNG_PERMITTED, CAP_NET_ADMIN);
	return capng_apply(CAPNG_SELECT_CAPS);
}

/* Capabilities are each thread's own. The lcores must be idle. */
static bool in_each_worker(lcore_function_t *function)
{
	bool good = rte_eal_mp_remote_launch(function, NULL, SKIP_MAIN) == 0;
	unsigned lcore;
	RTE_LCORE_FOREACH_WORKER(lcore)
	{
		good &= rte_eal_wait_lcore(lcore) == 0;
	}
	return good;
}

bool privileges_drop(const char *user, const char *group, struct privileges_kept kept, struct error *error)
{
	const struct passwd *account = getpwnam(user);
	if (!account)
		return error_set(error, "run-as.user: there is no user '%s'", user);
	const struct group *chosen = *group ? getgrnam(group) : NULL;
	if (*group && !chosen)
		return error_set(error, "run-as.group: there is no group '%s'", group);
	if (account->pw_uid == geteuid())
		return true;
	if (kept.workers_admin && !in_each_worker(keep_across_change))
		return error_set(error, "the workers cannot keep CAP_NET_ADMIN");
	capng_clear(CAPNG_SELECT_BOTH);
	capng_update(CAPNG_ADD, CAPNG_EFFECTIVE | CAPNG_PERMITTED, CAP_NET_ADMIN);
	if (kept.raw)
		capng_update(CAPNG_ADD, CAPNG_EFFECTIVE | CAPNG_PERMITTED, CAP_NET_RAW);
	if (capng_change_id((int)account->pw_uid, (int)(chosen ? chosen->gr_gid : account->pw_gid),
			    CAPNG_INIT_SUPP_GRP | CAPNG_CLEAR_BOUNDING) != 0)
		return error_set(error, "cannot become %s: %m", user);
	if (kept.workers_admin && !in_each_worker(keep_only_admin))
		return error_set(error, "the workers cannot give up their capabilities");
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
