#include "control/commands/changes.h"

#include "base/syntax.h"
#include "control/allowed.h"
#include "control/describe.h"
#include "control/reload.h"
#include "control/trial_report.h"
#include "control/why.h"

enum { MAX_ALLOWED_S = 7 * 24 * 3600 };

static bool is_word(const struct call *call, size_t index, const char *word)
{
	return index < call->argc && strcmp(call->argv[index], word) == 0;
}

static bool change(struct call *call, const struct rule_change *change, bool is_forced)
{
	return reload_change(call->run->reload, change, is_forced, &call->awaited_load, call->error);
}

bool command_try(struct call *call)
{
	const bool wants_report = is_word(call, 0, "--report"), stops = is_word(call, 0, "--stop");
	for (size_t i = wants_report || stops; i < call->argc; i++)
		if (wants_report || stops || call->argv[i][0] == '-')
			return error_set(call->error,
					 "usage: try PATH... | --report [--max-new-blocks N] | --stop");
	if (stops) {
		fputs("done", call->out);
		return reload_stop_trying(call->run->reload, call->error);
	}
	if (!wants_report)
		return change(call, &(struct rule_change){ CHANGE_TRY, (char **)call->argv, call->argc },
			      false);
	if (!call->run->candidate)
		return error_set(call->error, "no rules are being tried; begin with `weirctl try PATH`");
	call->result = trial_report(call->run);
	return true;
}

bool command_promote(struct call *call)
{
	if (call->argc && !is_word(call, 0, "--force"))
		return error_set(call->error, "usage: promote [--force]");
	return change(call, &(struct rule_change){ CHANGE_PROMOTE }, call->argc);
}

bool command_rollback(struct call *call)
{
	return change(call, &(struct rule_change){ CHANGE_ROLLBACK }, true);
}

bool command_why(struct call *call)
{
	struct why_query query = { 0 };
	if (!command_take_count(call, &query.count))
		return false;
	query.wants_evidence = is_word(call, 1, "--evidence");
	if (call->argc != 1U + query.wants_evidence)
		return error_set(call->error, "usage: why [COUNT] ADDRESS [--pcap FILE]");
	if (!why_read_address(call->argv[0], &query, call->error))
		return false;
	call->result = why_answer(call->run, &query);
	return true;
}

static bool read_duration(const char *text, uint64_t *seconds, struct error *error)
{
	static const char units[] = "smhd";
	static const uint64_t unit_seconds[] = { 1, 60, 3600, 86400 };
	char *end;
	const uint64_t count = strtoul(text, &end, 10);
	const char *unit = *end && !end[1] ? strchr(units, ascii_lower((uint8_t)*end)) : NULL;
	*seconds = unit ? min_u64(count, MAX_ALLOWED_S + 1) * unit_seconds[unit - units] : 0;
	return (end != text && *text != '-' && (unit || (!count && !*end)) && *seconds <= MAX_ALLOWED_S) ||
	       error_set(error,
			 "--for takes a time such as 30s, 10m, 2h or 1d, of at most 7d; or 0 to end it");
}

bool command_allow(struct call *call)
{
	struct exemption exemption = { .ip_version = strchr(call->argv[0], ':') ? 6 : 4 };
	const char *duration = NULL;
	int64_t sid = 0;
	size_t at = 1, unblocked;
	for (; at + 1 < call->argc && (is_word(call, at, "--for") || is_word(call, at, "--sid")); at += 2)
		if (is_word(call, at, "--for"))
			duration = call->argv[at + 1];
		else if (!syntax_number(call->argv[at + 1], 1, UINT32_MAX, &sid, call->error))
			return error_prefix(call->error, "--sid: ");
	if (at != call->argc || !duration)
		return error_set(call->error, "usage: allow ADDRESS [--sid N] --for TIME");
	uint64_t seconds;
	if (!describe_read_address(call->argv[0], &exemption.address, call->error) ||
	    !read_duration(duration, &seconds, call->error))
		return false;
	exemption.sid = (uint32_t)sid;
	exemption.until_us = port_clock_us() + seconds * US_PER_S;
	if (!allowed_add(call->run, &exemption, &unblocked, call->error))
		return false;
	call->result =
		json_pack("{sI sI}", "seconds", (json_int_t)seconds, "unblocked", (json_int_t)unblocked);
	return true;
}
