#include "control/findings.h"

#include "control/trial_report.h"
#include "control/why.h"
#include "views/changes.h"

bool findings_check(const struct options *options, struct error *error)
{
	uint64_t most;
	if (!options->capture && (options->candidate_path_count || options->why))
		return error_set(error, "--try and --why are for a capture; on live traffic, use weirctl");
	if ((options->max_new_blocks && !options->candidate_path_count) ||
	    (options->evidence && !options->why))
		return error_set(error, "--max-new-blocks goes with --try, and --evidence with --why");
	return (!options->max_new_blocks || trial_read_limit(options->max_new_blocks, &most, error)) &&
	       (!options->why || why_read_address(options->why, &(struct why_query){ 0 }, error));
}

void findings_gather(struct run *run)
{
	struct why_query query = { .count = SIZE_MAX, .wants_evidence = run->options->evidence };
	if (run->candidate && run->options->capture)
		run->trial_report = trial_report(run);
	if (run->options->why && why_read_address(run->options->why, &query, &(struct error){ 0 }))
		run->why_answer = why_answer(run, &query);
}

bool findings_print(struct run *run, FILE *out, struct error *error)
{
	const struct options *options = run->options;
	bool good = !options->evidence || why_save_evidence(run->why_answer, options->evidence, error);
	if (run->why_answer)
		(options->wants_json ? view_json : view_why)(run->why_answer, out);
	if (run->trial_report)
		(options->wants_json ? view_json : view_trial)(run->trial_report, out);
	return good && (!options->max_new_blocks ||
			trial_is_within(run->trial_report, options->max_new_blocks, error));
}
