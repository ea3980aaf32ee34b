/*
 * Compares the engine, inline and passive, with a naive reference that is written from the docs and shares no
 * code with it. After each packet the reference gives whether the packet is dropped, and a least and a
 * greatest number of alerts for each rule and flow.
 *
 * Where the docs leave a result open, the reference answers MAYBE, and the test fails if that grows common:
 * - How often a raw TCP rule fires: at least once for bytes that no earlier match used, at most once a
 * segment. One with `depth` or `offset` may also fire on a resend, or, in Snort 3, count from its last match.
 * - Contents further apart than the window, and a negation whose content lies outside the window, in an
 * earlier turn, or before an earlier match.
 * - When a rule that only alerts fires on a body, between its first match and the body's end; and when a
 * status line is inspected, between its own end and the head's.
 * - The order, within one packet, of raw matches and those on messages, and of those on two body buffers.
 * - Whether a flowbit that is set later reaches back, except within a turn or a body.
 * - A match across turns, by a raw TCP rule that tests a flowbit, if any flowbit has changed between them.
 * - Whether `isnotset` in a drop or pass rule sees a flowbit that an alert rule sets in the same packet.
 * - Whether `isset` does, in an alert rule with `depth` or `offset`, or once the contents have left the
 * window.
 * - The other alerts of the packet that blocks or passes a flow, and of a passive run until that is
 * acknowledged.
 * - Which alerts are logged, of more than 256 in one packet.
 *
 * The generator keeps out of these: a raw TCP rule with both an anchor and a negation; a rule on both the raw
 * stream and HTTP buffers; the ends of header buffers; UTF-16; a rule with two kinds of filter, or with a
 * filter and a flowbit to set; and a flowbit that raw TCP or body rules use and that is ever unset.
 *
 * WEIR_ROUNDS sets the number of cases, WEIR_FIRST_ROUND the seed of the first, and WEIR_MAX_FAILURES how
 * many mismatches to print.
 */
#include <inttypes.h>

#include "reference/reference.h"
#include "reference/run.h"

enum { ROUNDS = 2000, CASES_PER_RULE_SET = 10, PACKETS_AFTER = 3, MIN_ROUNDS_FOR_SHARES = 1000 };

static struct ref_rules rules;
static struct traffic traffic;
static struct messages messages[MAX_FLOWS][SIDES];
static struct trace trace;
static struct reference reference;

/* Of inline runs. The first three count cases, by what the reference is certain of. */
static struct {
	uint64_t alerting, dropping, passing;
	uint64_t first_drops, open_first_drops;
	uint64_t counts, open_counts;
} counts;

static uint64_t number_from(const char *variable, uint64_t preset)
{
	const char *text = getenv(variable);
	return text ? strtoull(text, NULL, 10) : preset;
}

static void print_case(unsigned last_packet)
{
	const struct seen_alert *alert = trace.alerts;
	fprintf(stderr, "# stream.window %zu, detect.body-window %zu\n", rules.stream_window,
		rules.body_window);
	for (enum ref_dialect dialect = 0; dialect < REF_DIALECTS; dialect++)
		print_rules(stderr, &rules, dialect);
	print_threshold_config(stderr, &rules);
	for (unsigned packet = 0; packet < traffic.packet_count && packet <= last_packet + PACKETS_AFTER;
	     packet++) {
		fprintf(stderr, "%4u ", packet);
		print_packet(stderr, &traffic, &traffic.packets[packet]);
		for (; alert < trace.alerts + trace.alert_count && alert->packet == packet; alert++)
			fprintf(stderr, " [sid %u]", alert->sid);
		fputs(trace.is_forwarded[packet] || !reference.is_inline ? "\n" : " [withheld]\n", stderr);
	}
}

__attribute__((format(printf, 3, 4))) static bool report(uint64_t round, unsigned packet, const char *format,
							 ...)
{
	va_list arguments;
	print_case(packet);
	fprintf(stderr, "case %" PRIu64 ", %s, packet %u: ", round,
		reference.is_inline ? "inline" : "passive", packet);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fprintf(stderr, "\nTo run it alone: WEIR_FIRST_ROUND=%" PRIu64 " WEIR_ROUNDS=1\n", round);
	return false;
}

static void tally_case(bool has_dropped)
{
	bool has_alerted = false, has_passed = false;
	for (const struct flow_state *flow = reference.flows; flow < reference.flows + traffic.flow_count;
	     flow++) {
		has_passed |= flow->has_passed;
		for (const struct range *range = flow->alerts; range < flow->alerts + rules.count; range++) {
			has_alerted |= range->min > 0;
			counts.counts += range->max > 0;
			counts.open_counts += range->max > range->min;
		}
	}
	counts.alerting += has_alerted;
	counts.dropping += has_dropped;
	counts.passing += has_passed;
}

static bool agrees(uint64_t round, bool is_inline)
{
	unsigned alerts[MAX_FLOWS][MAX_RULES] = { 0 };
	const struct seen_alert *alert = trace.alerts;
	bool has_dropped = false;
	reference_start(&reference, &rules, &traffic, messages, is_inline);
	for (unsigned i = 0; i < traffic.packet_count; i++) {
		const struct ref_packet *packet = &traffic.packets[i];
		bool is_withheld = is_inline && !trace.is_forwarded[i], says_blocked = false;
		bool is_first = is_withheld && !reference.flows[packet->flow].is_blocked;
		for (; alert < trace.alerts + trace.alert_count && alert->packet == i; alert++) {
			assert_in_range(alert->flow, 0, traffic.flow_count - 1);
			alerts[alert->flow][alert->sid - 1]++;
			says_blocked |= alert->blocks && packet->kind != PAUSE;
		}
		enum truth drops = reference_step(&reference, packet, is_withheld);
		if (drops == NO && (is_withheld || says_blocked))
			return report(round, i, "nothing should drop or change it");
		if ((drops == YES || says_blocked) && is_inline && !is_withheld)
			return report(round, i, "it should be withheld");
		has_dropped |= is_first && drops == YES;
		counts.first_drops += is_first;
		counts.open_first_drops += is_first && drops == MAYBE;
		for (unsigned flow = 0; flow < traffic.flow_count; flow++) {
			for (unsigned rule = 0; rule < rules.count; rule++) {
				struct range range = reference.flows[flow].alerts[rule];
				if (alerts[flow][rule] < range.min || alerts[flow][rule] > range.max)
					return report(
						round, i, "sid %u has %u alerts on flow %u, not %u to %u",
						rule + 1, alerts[flow][rule], flow, range.min, range.max);
			}
		}
	}
	if (is_inline)
		tally_case(has_dropped);
	return true;
}

static bool case_agrees(struct engines *engines, uint64_t round)
{
	traffic_make(&traffic, &rules, ~round);
	http_parse(&traffic, messages);
	engines_run(engines, &traffic, true, &trace);
	if (!agrees(round, true))
		return false;
	engines_run(engines, &traffic, false, &trace);
	return agrees(round, false);
}

static void the_engine_agrees_with_the_reference(void **state)
{
	uint64_t first = number_from("WEIR_FIRST_ROUND", 0), rounds = number_from("WEIR_ROUNDS", ROUNDS);
	uint64_t failures = 0, max_failures = number_from("WEIR_MAX_FAILURES", 1);
	for (uint64_t round = first; round < first + rounds && failures < max_failures;) {
		uint64_t set = round / CASES_PER_RULE_SET;
		rules_make(&rules, set);
		struct engines *engines = engines_create(&rules, set + 1);
		for (; round < first + rounds && round / CASES_PER_RULE_SET == set && failures < max_failures;
		     round++)
			failures += !case_agrees(engines, round);
		engines_destroy(engines);
		rules_free(&rules);
	}
	assert_int_equal(failures, 0);
	print_message("%" PRIu64 " cases: %" PRIu64 " must alert, %" PRIu64 " drop and %" PRIu64 " pass\n",
		      rounds, counts.alerting, counts.dropping, counts.passing);
	print_message("compared by bounds: %" PRIu64 " of %" PRIu64 " alert counts, %" PRIu64 " of %" PRIu64
		      " first drops\n",
		      counts.open_counts, counts.counts, counts.open_first_drops, counts.first_drops);
	if (rounds < MIN_ROUNDS_FOR_SHARES)
		return;
	assert_in_range(counts.alerting, rounds / 2, rounds);
	assert_in_range(counts.dropping, rounds / 6, rounds / 2);
	assert_in_range(counts.passing, rounds / 20, rounds / 2);
	assert_in_range(counts.open_counts, 0, counts.counts / 4);
	assert_in_range(counts.open_first_drops, 0, counts.first_drops / 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(the_engine_agrees_with_the_reference) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
