#include "control/reload.h"

#include <malloc.h>
#include <pthread.h>

#include "base/heap.h"
#include "base/log.h"
#include "control/candidate.h"
#include "control/feeds.h"
#include "control/load.h"
#include "control/log_options.h"
#include "control/privileges.h"
#include "control/promotion.h"
#include "control/reload_report.h"
#include "control/run_state.h"
#include "rules/load.h"

/* One load. Its thread owns it until `is_done`. */
struct job {
	enum reload_kind kind;
	struct rule_change change;
	struct candidate *candidate; /* what came of CHANGE_TRY */
	bool is_of_configured_files;
	const struct run *run;
	const struct ruleset *old;
	struct policy *edited; /* the graph that the rules are for, or NULL for the one in force */
	bool is_edit;	       /* that graph is the operator's, and not only the same with fresh lists */
	bool is_first;
	FILE *report; /* until the load ends */
	char *report_text;
	size_t report_len;
	struct options options;
	struct ruleset *ruleset; /* NULL on failure */
	struct error error;
	pthread_t thread;
	atomic_bool is_done;
};

struct reload {
	struct run *run;
	struct reload_state state;
	enum reload_kind wanted;
	struct rule_change change; /* for the next load */
	enum reload_kind after_change;
	struct policy *edited; /* for the next load */
	bool wants_lists;      /* false if only an edit asked for it */
	struct job *running;
	struct job *latest;	 /* whose options the rules in force came from; NULL for the run's own */
	struct ruleset *retired; /* until no queued event refers to it */
	struct candidate *retired_candidate;
};

static bool shapes_rules(const char *key)
{
	static const char *const prefixes[] = { "default-rule-path",	   "classification-file",
						"threshold-file",	   "rules.",
						"detect.matcher",	   "datasets.",
						"default-data-dir",	   "reputation-",
						"default-reputation-path", "geoip-database" };
	for (size_t i = 0; i < COUNT_OF(prefixes); i++)
		if (strncmp(key, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	return false;
}

static bool needs_restart(const char *key)
{
	return !shapes_rules(key) && !shapes_logs(key);
}

static void setting_report(void *out, const char *key, const char *first, const char *second)
{
	fprintf(out, "needs a restart: %s takes effect at the next start, when '%s' becomes '%s'\n", key,
		first, second);
}

static bool texts_differ(const char *a, const char *b)
{
	return strcmp(a ? a : "", b ? b : "") != 0;
}

static void restart_report(const struct options *started, const struct options *now, FILE *out)
{
	config_differences(&started->config, &now->config, needs_restart, setting_report, out);
	if (texts_differ(started->config.policy_tables, now->config.policy_tables))
		fputs("needs a restart: the policy graph in the file, unless `weirctl policy` has set it\n",
		      out);
	if (texts_differ(started->filter, now->filter))
		fputs("needs a restart: the BPF filter\n", out);
}

/* A typo, or a download that went wrong, must not turn the protection off. */
static bool may_replace(struct job *job, const struct rule_list *list)
{
	const struct rule_list *old = ruleset_rules(job->old);
	if (!job->is_first)
		reload_report(old, list, job->report);
	if (!load_check(&job->options, list, &job->error))
		return false;
	struct error doubt;
	if (job->kind == RELOAD_FORCED || (reload_loses_no_rule(old, list, &doubt) &&
					   (job->is_edit || reload_keeps_half(old, list, &doubt))))
		return true;
	return error_set(&job->error, "%.400s; if that is meant, use `weirctl %s --force`", doubt.text,
			 job->change.kind ? "promote" : "reload");
}

static bool choose_source(struct job *job, struct promotion *promotion, struct rule_source *source)
{
	if (job->change.kind == CHANGE_PROMOTE) {
		source->copy = ruleset_rules(job->run->candidate->rules)->copy;
	} else if (job->change.kind == CHANGE_ROLLBACK) {
		if (!promotion_read(&job->options, promotion) || !promotion->previous.len)
			return error_set(&job->error, "there is no promote to roll back");
		source->copy = promotion->previous;
	} else {
		job->is_of_configured_files = !promotion_choose(&job->options, promotion, source);
	}
	return true;
}

/* The file is written last, since nothing can fail after that. */
static struct ruleset *compile_from(struct job *job, const struct rule_source *source)
{
	struct rule_list *list = load_rule_list(&job->options, source, &job->error);
	if (!list || !may_replace(job, list)) {
		rule_list_destroy(list);
		return NULL;
	}
	struct ruleset *ruleset =
		ruleset_compile_after(list, job->old, false, &job->options.config.settings, &job->error);
	const struct span previous =
		job->change.kind == CHANGE_PROMOTE ? source->in_force->copy : (struct span){ 0 };
	if (ruleset && job->change.kind &&
	    !promotion_write(&job->options, list->copy, previous, list, &job->error)) {
		ruleset_destroy(ruleset);
		return NULL;
	}
	return ruleset;
}

static void compile(struct job *job)
{
	const struct options *given = job->run->options;
	if (!options_parse(&job->options, given->argc, given->argv, &job->error))
		return;
	if (job->change.kind == CHANGE_TRY) {
		job->candidate = candidate_load(&job->options, job->change.paths, job->change.path_count,
						job->old, &job->error);
		if (job->candidate)
			reload_report(ruleset_rules(job->old), ruleset_rules(job->candidate->rules),
				      job->report);
		return;
	}
	restart_report(given, &job->options, job->report);
	struct rule_source source = { job->edited ? job->edited : job->run->policy,
				      .in_force = ruleset_rules(job->old) };
	struct promotion promotion = { 0 };
	if (choose_source(job, &promotion, &source))
		job->ruleset = compile_from(job, &source);
	promotion_fini(&promotion);
}

static void *work(void *argument)
{
	struct job *job = argument;
	privileges_shed();
	compile(job);
	atomic_store(&job->is_done, true);
	return NULL;
}

static void change_fini(struct rule_change *change)
{
	for (size_t i = 0; i < change->path_count; i++)
		free(change->paths[i]);
	free(change->paths);
}

static void job_destroy(struct job *job)
{
	if (!job)
		return;
	change_fini(&job->change);
	candidate_destroy(job->candidate);
	if (job->report)
		fclose(job->report);
	free(job->report_text);
	ruleset_destroy(job->ruleset);
	policy_destroy(job->edited);
	options_fini(&job->options);
	free(job);
}

static void note_failure(struct reload *reload, const struct error *error)
{
	reload->state.has_failed = true;
	reload->state.failure = *error;
	if (!reload->state.in_force_since)
		return;
	COUNT(&reload->run->counters, reloads_failed);
	log_line("reload failed, and the old rules stay in force: %s", error->text);
}

/* Logs the job's report, and keeps it for whoever waits. */
static void note_end(struct reload *reload, struct job *job)
{
	fclose(job->report);
	job->report = NULL;
	for (const char *line = job->report_text, *end; (end = strchr(line, '\n')); line = end + 1)
		log_line("%.*s", (int)(end - line), line);
	free(reload->state.report);
	reload->state.report = job->report_text;
	job->report_text = NULL;
	reload->state.finished++;
	reload->state.was_try = false;
}

/* Lists are read here, since graphs are the main thread's to make. */
static bool reread_lists(struct job *job)
{
	struct policy *reread;
	if (!policy_reread_lists(job->edited ? job->edited : job->run->policy, &reread, job->report,
				 &job->error))
		return false;
	if (reread) {
		policy_destroy(job->edited);
		job->edited = reread;
	}
	return true;
}

static bool start(struct job *job, bool wants_lists)
{
	if (job->run->team.profile)
		return error_set(&job->error, "--profile measures one rule set only");
	if (wants_lists && job->run->policy && !reread_lists(job))
		return false;
	int failure = pthread_create(&job->thread, NULL, work, job);
	return !failure || error_set(&job->error, "cannot start a thread: %s", strerror(failure));
}

static void begin(struct reload *reload)
{
	struct job *job = heap_zalloc(1, sizeof *job);
	*job = (struct job){ .kind = reload->wanted,
			     .change = reload->change,
			     .run = reload->run,
			     .old = reload->run->ruleset,
			     .edited = reload->edited,
			     .is_edit = reload->edited,
			     .is_first = !reload->state.in_force_since };
	job->report = heap_stream(&job->report_text, &job->report_len);
	reload->edited = NULL;
	reload->change = (struct rule_change){ 0 };
	reload->wanted = reload->after_change;
	reload->after_change = RELOAD_NONE;
	bool has_started = start(job, reload->wants_lists);
	reload->wants_lists = reload->wanted;
	if (has_started) {
		reload->running = job;
		return;
	}
	note_end(reload, job);
	note_failure(reload, &job->error);
	job_destroy(job);
}

static bool is_news(const struct reload *reload, const struct job *job)
{
	const struct options *before = reload->latest ? &reload->latest->options : reload->run->options;
	return job->edited || !feeds_are_same(ruleset_rules(job->ruleset), ruleset_rules(job->old)) ||
	       strcmp(ruleset_rules(job->ruleset)->digest, ruleset_rules(job->old)->digest) != 0 ||
	       !config_has_same_variables(&before->config, &job->options.config) ||
	       config_differences(&before->config, &job->options.config, shapes_rules, NULL, NULL);
}

/* Either may be NULL, for no change. */
static void switch_workers(struct run *run, const struct ruleset *ruleset, struct policy *policy)
{
	team_switch(run->workers, ruleset, policy);
	team_reset_offload(run->team.offload, policy ? policy : run->policy);
	if (!policy)
		return;
	policy_destroy(run->policy);
	run->team.policy = run->policy = policy;
}

static void put_in_force(struct reload *reload, struct job *job)
{
	struct run *run = reload->run;
	if (run->candidate) {
		reload->retired_candidate = candidate_stop(run, job->ruleset);
		switch_workers(run, NULL, NULL);
	} else {
		switch_workers(run, job->ruleset, job->edited);
	}
	if (job->is_of_configured_files)
		promotion_end(&job->options);
	job->edited = NULL;
	feeds_retire(ruleset_rules(run->ruleset), ruleset_rules(job->ruleset));
	output_mark(run->team.output);
	reload->retired = run->ruleset;
	run->ruleset = job->ruleset;
	job->ruleset = NULL;
	job_destroy(reload->latest);
	reload->latest = job;
	if (reload->state.in_force_since) {
		COUNT(&run->counters, reloads);
		const struct rule_list *list = ruleset_rules(run->ruleset);
		log_line("reloaded: %zu rules are in force, sha256 %s", list->loaded, list->digest);
	}
	reload->state.in_force_since = time(NULL);
}

static void conclude_try(struct reload *reload, struct job *job)
{
	const bool has_started = job->candidate && candidate_start(reload->run, job->candidate, &job->error);
	if (has_started)
		job->candidate = NULL;
	note_end(reload, job);
	reload->state.has_failed = !has_started;
	reload->state.failure = job->error;
	reload->state.was_try = true;
	if (has_started)
		log_line("trying %s", reload->run->candidate->name);
	else
		log_line("cannot try the rules: %s", job->error.text);
	job_destroy(job);
}

static void conclude(struct reload *reload)
{
	struct job *job = reload->running;
	pthread_join(job->thread, NULL);
	reload->running = NULL;
	if (job->change.kind == CHANGE_TRY) {
		conclude_try(reload, job);
		return;
	}
	/* Feeds and logs do not wait for the rules to be mended. */
	if (!job->change.kind) {
		feeds_refresh(reload->run, job->kind == RELOAD_FORCED, job->report);
		log_options_refresh(reload->run, job->report);
	}
	const bool is_due = job->ruleset && (job->kind != RELOAD_IF_CHANGED || is_news(reload, job));
	if (is_due && reload->run->candidate && job->change.kind != CHANGE_PROMOTE)
		fputs("the trial has ended, since it was against the old rules\n", job->report);
	note_end(reload, job);
	if (!job->ruleset) {
		note_failure(reload, &job->error);
		job_destroy(job);
		return;
	}
	reload->state.has_failed = false;
	if (is_due) {
		put_in_force(reload, job);
		return;
	}
	log_line("the rules have not changed");
	reload->retired = job->ruleset;
	job->ruleset = NULL;
	job_destroy(job);
}

static bool has_retired(const struct reload *reload)
{
	return reload->retired || reload->retired_candidate;
}

void reload_step(struct reload *reload)
{
	if (has_retired(reload) && output_is_past_mark(reload->run->team.output)) {
		candidate_destroy(reload->retired_candidate);
		reload->retired_candidate = NULL;
		ruleset_destroy(reload->retired);
		reload->retired = NULL;
		malloc_trim(0);
	}
	if (reload->running && atomic_load(&reload->running->is_done))
		conclude(reload);
	else if (reload->wanted && !reload->running && !has_retired(reload))
		begin(reload);
}

static unsigned long want(struct reload *reload, enum reload_kind kind)
{
	if (kind > reload->wanted)
		reload->wanted = kind;
	return reload->state.finished + (reload->running ? 2 : 1);
}

unsigned long reload_request(struct reload *reload, enum reload_kind kind)
{
	/* A promote or the like that has not begun is a load of its own. */
	if (reload->change.kind) {
		reload->after_change = max_u64(reload->after_change, kind);
		return reload->state.finished + 2;
	}
	reload->wants_lists = true;
	return want(reload, kind);
}

bool reload_stop_trying(struct reload *reload, struct error *error)
{
	struct run *run = reload->run;
	if (reload->wanted || reload->running)
		return error_set(error, "rules are being loaded; try again when they are in force");
	if (run->candidate) {
		reload->retired_candidate = candidate_stop(run, run->ruleset);
		output_mark(run->team.output);
	}
	return true;
}

bool reload_change(struct reload *reload, const struct rule_change *change, bool is_forced,
		   unsigned long *load, struct error *error)
{
	if (reload->wanted || reload->running)
		return error_set(error, "rules are being loaded; try again when they are in force");
	if (change->kind == CHANGE_PROMOTE && !reload->run->candidate)
		return error_set(error, "no rules are being tried; begin with `weirctl try PATH`");
	if (change->kind == CHANGE_TRY)
		reload_stop_trying(reload, error);
	reload->change = (struct rule_change){ change->kind };
	for (size_t i = 0; i < change->path_count; i++)
		*APPEND(reload->change.paths, reload->change.path_count) = heap_string(change->paths[i]);
	*load = want(reload, is_forced ? RELOAD_FORCED : RELOAD_ALWAYS);
	return true;
}

bool reload_policy(struct reload *reload, struct policy *edited, unsigned long *load, struct error *error)
{
	/* The loading thread reads the graph in force. */
	if (reload->running || reload->edited) {
		policy_destroy(edited);
		return error_set(error, "rules are being loaded; try again when they are in force");
	}
	if (policy_same_rules(reload->run->policy, edited)) {
		switch_workers(reload->run, NULL, edited);
	} else {
		reload->edited = edited;
		*load = want(reload, RELOAD_ALWAYS);
	}
	return true;
}

bool reload_is_busy(const struct reload *reload)
{
	return reload->wanted || reload->running || has_retired(reload);
}

const struct reload_state *reload_state(const struct reload *reload)
{
	return &reload->state;
}

struct reload *reload_create(struct run *run)
{
	struct reload *reload = heap_zalloc(1, sizeof *reload);
	reload->run = run;
	if (run->starts_open)
		reload->wanted = RELOAD_ALWAYS;
	else
		reload->state.in_force_since = time(NULL);
	return reload;
}

void reload_destroy(struct reload *reload)
{
	if (!reload)
		return;
	if (reload->running)
		pthread_join(reload->running->thread, NULL);
	policy_destroy(reload->edited);
	job_destroy(reload->running);
	job_destroy(reload->latest);
	change_fini(&reload->change);
	candidate_destroy(reload->retired_candidate);
	ruleset_destroy(reload->retired);
	free(reload->state.report);
	free(reload);
}
