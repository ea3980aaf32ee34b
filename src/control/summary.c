#include "control/summary.h"

#include <inttypes.h>
#include <jansson.h>

#include "base/bytes.h"

enum { MAX_BAD_CHECKSUM_PERCENT = 5, PCAP_RECORD_BYTES = 16 };

static const double percent = 100, gigabits_a_byte = 8e-9;

/* The rest of the counter's name, or NULL if it starts otherwise. */
static const char *name_after(enum counter id, const char *prefix)
{
	const char *name = counter_table[id].name;
	return strncmp(name, prefix, strlen(prefix)) == 0 ? name + strlen(prefix) : NULL;
}

/* By convention, a counter of a limit that was met has one of these in its name. */
static bool tells_of_limit(enum counter id)
{
	static const char *const marks[] = { "limit",		"no_room",	"full",	  "lost",
					     "evicted",		"shrunk",	".shed",  "too_",
					     "worker.oversize", "kernel_drops", "leaked", "no_memory",
					     "_overflow",	"uninspected." };
	for (size_t i = 0; i < COUNT_OF(marks); i++)
		if (strstr(counter_table[id].name, marks[i]))
			return !name_after(id, "drop.");
	return false;
}

static void print_row(const struct counters *total, enum counter id, const char *name, FILE *out)
{
	fprintf(out, "  %-28s %12" PRIu64 "  %s\n", name, total->value[id], counter_table[id].help);
}

static uint64_t count_drops(const struct counters *total)
{
	uint64_t dropped = 0;
	for (enum counter id = 0; id < COUNTERS; id++)
		if (name_after(id, "drop."))
			dropped += total->value[id];
	return dropped;
}

bool summary_balances(const struct counters *total)
{
	return total->value[COUNTER_received] == total->value[COUNTER_forwarded] + count_drops(total) &&
	       !total->value[COUNTER_held] && !total->value[COUNTER_port_leaked];
}

static void print_drops(const struct summary *summary, FILE *out)
{
	uint64_t dropped = count_drops(&summary->total);
	if (summary->is_inline)
		fprintf(out, "forwarded: %" PRIu64 "\n", summary->total.value[COUNTER_forwarded]);
	fprintf(out, "%s: %" PRIu64 "\n", summary->is_inline ? "dropped" : "would drop", dropped);
	for (enum counter id = 0; id < COUNTERS; id++)
		if (name_after(id, "drop.") && summary->total.value[id])
			print_row(&summary->total, id, name_after(id, "drop."), out);
}

static void print_funnel(const struct counters *total, FILE *out)
{
	fputs("share of packets at each stage:\n", out);
	for (enum counter id = 0; id < COUNTERS; id++)
		if (name_after(id, "funnel."))
			fprintf(out, "  %-28s %11.2f%%  %s\n", name_after(id, "funnel."),
				percent * (double)total->value[id] / (double)total->value[COUNTER_received],
				counter_table[id].help);
	if (total->value[COUNTER_funnel_options])
		fprintf(out, "rules evaluated for each of the last: %.2f\n",
			(double)total->value[COUNTER_detect_evaluated] /
				(double)total->value[COUNTER_funnel_options]);
}

static void print_limits(const struct counters *total, FILE *out)
{
	const char *heading = "limits met:\n";
	for (enum counter id = 0; id < COUNTERS; id++) {
		if (total->value[id] && tells_of_limit(id)) {
			fputs(heading, out);
			heading = "";
			print_row(total, id, counter_table[id].name, out);
		}
	}
}

void summary_print(const struct summary *summary, FILE *out)
{
	const uint64_t *value = summary->total.value;
	fprintf(out, "packets: %" PRIu64 " (%" PRIu64 " bytes in %.2f s, %.2f Gbit/s)\n",
		value[COUNTER_received], value[COUNTER_received_bytes], summary->seconds,
		(double)value[COUNTER_received_bytes] * gigabits_a_byte / summary->seconds);
	/* A diverted flow has an entry at home and one at its overflow worker. */
	fprintf(out, "flows: %" PRIu64 "\n", value[COUNTER_flow_opened] - value[COUNTER_diverted_flows]);
	fprintf(out, "alerts: %" PRIu64 "\n", value[COUNTER_detect_alert]);
	print_drops(summary, out);
	if (value[COUNTER_received])
		print_funnel(&summary->total, out);
	print_limits(&summary->total, out);
	if ((double)value[COUNTER_checksum_bad] * percent >
	    (double)value[COUNTER_received] * MAX_BAD_CHECKSUM_PERCENT)
		fprintf(out,
			"%" PRIu64 " packets had bad checksums, and were kept out of their streams. "
			"If a host's checksum offload is the cause, run with `-k none`.\n",
			value[COUNTER_checksum_bad]);
}

static json_t *counters_to_json(const struct counters *counters)
{
	json_t *object = json_object();
	for (enum counter id = 0; id < COUNTERS; id++)
		json_object_set_new(object, counter_table[id].name,
				    json_integer((json_int_t)counters->value[id]));
	return object;
}

static json_t *node_counts_to_json(const struct node_counts *node_counts)
{
	json_t *array = json_array();
	for (unsigned id = 1; id <= MAX_POLICY_NODES; id++)
		if (node_counts[id].passes)
			json_array_append_new(array, json_pack("{si sI sI sI}", "id", (int)id, "passes",
							       (json_int_t)node_counts[id].passes, "matches",
							       (json_int_t)node_counts[id].matches, "drops",
							       (json_int_t)node_counts[id].drops));
	return array;
}

bool summary_save(const struct summary *summary, const char *path, struct error *error)
{
	json_t *root = counters_to_json(&summary->total), *workers = json_array();
	for (unsigned i = 0; i < summary->worker_count; i++)
		json_array_append_new(workers, counters_to_json(&summary->workers[i]));
	json_object_set_new(root, "seconds", json_real(summary->seconds));
	json_object_set_new(root, "workers", workers);
	if (summary->nodes)
		json_object_set_new(root, "nodes", node_counts_to_json(summary->nodes));
	bool saved = json_dump_file(root, path, JSON_INDENT(1)) == 0 ||
		     error_set(error, "cannot write %s: %m", path);
	json_decref(root);
	return saved;
}

void summary_print_progress(const struct counters *total, uint64_t size, FILE *out)
{
	uint64_t packets = total->value[COUNTER_received];
	uint64_t done = min_u64(total->value[COUNTER_received_bytes] + packets * PCAP_RECORD_BYTES, size);
	fputs("\r\033[K", out);
	if (size)
		fprintf(out, "%3.0f%%  ", percent * (double)done / (double)size);
	fprintf(out, "%" PRIu64 " packets, %" PRIu64 " alerts", packets, total->value[COUNTER_detect_alert]);
}

void summary_list_counters(FILE *out)
{
	for (enum counter id = 0; id < COUNTERS; id++)
		fprintf(out, "%s (%s)\n    %s\n", counter_table[id].name, counter_table[id].unit,
			counter_table[id].help);
}
