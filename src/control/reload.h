/*
 * New rules for a running weir. A thread reads the configuration and compiles; the main thread, which makes
 * every call here, then has the workers switch. One load runs at a time, and the old set is freed before the
 * next begins, so there are never more than two. Requests that come meanwhile share one further load.
 */
#pragma once

#include <time.h>

#include "base/error.h"

struct policy;
struct run;
struct reload;

/* Only a forced load may lose rules to what looks like a mistake. */
enum reload_kind { RELOAD_NONE, RELOAD_IF_CHANGED, RELOAD_ALWAYS, RELOAD_FORCED };

/* A load of other rules than the configured files hold. */
struct rule_change {
	enum { CHANGE_NONE, CHANGE_TRY, CHANGE_PROMOTE, CHANGE_ROLLBACK } kind;
	char **paths; /* of CHANGE_TRY */
	size_t path_count;
};

struct reload_state {
	unsigned long finished; /* loads, whatever came of them */
	bool has_failed;	/* the last of them */
	bool was_try;		/* and so says nothing of the rules in force */
	struct error failure;
	char *report;	       /* lines on what the last one changed, or would have; may be NULL */
	time_t in_force_since; /* 0 until there are rules */
};

struct reload *reload_create(struct run *run);
/* Waits for a load that is under way. Call it once the output thread has finished. */
void reload_destroy(struct reload *reload);

/* Returns what `finished` will be once the files, as they are now, have been loaded. */
unsigned long reload_request(struct reload *reload, enum reload_kind kind);
/*
 * Takes an edit of the run's policy graph. It is in force at once, unless it needs other rules: then `load`
 * is set as by reload_request(), and graph and rules come into force together or not at all.
 */
bool reload_policy(struct reload *reload, struct policy *edited, unsigned long *load, struct error *error);
/* Sets `load` likewise. It fails while another load is wanted or under way. */
bool reload_change(struct reload *reload, const struct rule_change *change, bool is_forced,
		   unsigned long *load, struct error *error);
bool reload_stop_trying(struct reload *reload, struct error *error);
/* Does whatever is due, without waiting. */
void reload_step(struct reload *reload);
/* While so, call reload_step() often. */
bool reload_is_busy(const struct reload *reload);
const struct reload_state *reload_state(const struct reload *reload);
