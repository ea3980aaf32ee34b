#include "views/changes.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/syntax.h"

enum { MAX_LISTED = 20, EVIDENCE_MODE = 0600 };

static void print_rule(const json_t *rule, FILE *out)
{
	fputs("sid ", out);
	if (member_number(rule, "gid") != 1)
		fprintf(out, "%.0f:", member_number(rule, "gid"));
	fprintf(out, "%.0f", member_number(rule, "signature_id"));
	if (*member_text(rule, "action")) {
		const char *before = member_text(rule, "action_before"),
			   *action = member_text(rule, "action");
		const bool has_turned = *before && strcmp(before, action) != 0;
		fprintf(out, " (%s%s%s)", has_turned ? before : "", has_turned ? ", now " : "", action);
	}
	fputs(*member_text(rule, "signature") ? " " : "", out);
	view_bytes(json_object_get(rule, "signature"), out);
	fputc('\n', out);
}

static void print_flow(const json_t *flow, FILE *out)
{
	view_time(member_number(flow, "time_us") / US_PER_S, out);
	fputs("  ", out);
	view_protocol(flow, 0, out);
	fputc(' ', out);
	view_end(flow, "src_ip", "src_port", 0, out);
	fputs(" -> ", out);
	view_end(flow, "dest_ip", "dest_port", 0, out);
	fputs(json_object_get(flow, "name") ? "  " : "", out);
	view_bytes(json_object_get(flow, "name"), out);
	fputc('\n', out);
}

static void print_more(size_t count, FILE *out)
{
	if (count > MAX_LISTED)
		fprintf(out, "  and %zu more\n", count - MAX_LISTED);
}

static void print_differences(const json_t *rules, FILE *out)
{
	static const char *const kinds[] = { "added", "removed", "changed" };
	fprintf(out, "%.0f rules, %.0f refused\n", member_number(rules, "loaded"),
		member_number(rules, "refused"));
	for (size_t i = 0; i < COUNT_OF(kinds); i++) {
		const json_t *kind = json_object_get(rules, kinds[i]), *list = json_object_get(kind, "rules");
		fprintf(out, "%s: %.0f\n", kinds[i], member_number(kind, "count"));
		for (size_t k = 0; k < min_u64(json_array_size(list), MAX_LISTED); k++) {
			fputs("  ", out);
			print_rule(json_array_get(list, k), out);
		}
		print_more((size_t)member_number(kind, "count"), out);
	}
}

static void print_cause(const json_t *cause, FILE *out)
{
	const json_t *hosts = json_object_get(cause, "hosts");
	fprintf(out, "  %.0f by ", member_number(cause, "flows"));
	if (*member_text(cause, "limit"))
		fprintf(out, "the limit %s\n", member_text(cause, "limit"));
	else
		print_rule(cause, out);
	if (!json_array_size(hosts))
		return;
	fputs("    clients:", out);
	for (size_t i = 0; i < json_array_size(hosts); i++)
		fprintf(out, " %s", json_string_value(json_array_get(hosts, i)));
	fputs(member_number(cause, "host_count") > (double)json_array_size(hosts) ? " and more" : "", out);
	fputs("\n    example: ", out);
	print_flow(json_object_get(cause, "example"), out);
}

static void print_flows(const char *heading, const json_t *flows, FILE *out)
{
	const json_t *causes = json_object_get(flows, "causes");
	fprintf(out, "\n%s: %.0f\n", heading, member_number(flows, "flows"));
	for (size_t i = 0; i < min_u64(json_array_size(causes), MAX_LISTED); i++)
		print_cause(json_array_get(causes, i), out);
	print_more(json_array_size(causes), out);
}

void view_trial(json_t *message, FILE *out)
{
	const json_t *seen = json_object_get(message, "seen"), *cost = json_object_get(message, "cost");
	const double packets = member_number(seen, "packets");
	fputs("candidate: ", out);
	view_bytes(json_object_get(message, "candidate"), out);
	fprintf(out, "\ntried for %.0f s, on %.1f%% of the %.0f packets that rules had to see\n",
		member_number(message, "seconds"),
		packets ? PERCENT * member_number(seen, "packets_tried") / packets : 0, packets);
	if (member_number(seen, "flows_lost"))
		fprintf(out, "%.0f flows could not be followed, for want of room\n",
			member_number(seen, "flows_lost"));
	print_differences(json_object_get(message, "rules"), out);
	print_flows("flows that would newly be blocked", json_object_get(message, "newly_blocked"), out);
	print_flows("flows that would newly pass, and are now blocked",
		    json_object_get(message, "newly_passed"), out);
	fprintf(out, "\nchange in the cost of inspection: %+.1f%%\n",
		PERCENT * member_number(cost, "change"));
	size_t i;
	json_t *rule;
	json_array_foreach(json_object_get(cost, "costliest"), i, rule)
	{
		fprintf(out, "  %5.2f%%, %.0f matches: ", PERCENT * member_number(rule, "share"),
			member_number(rule, "matched"));
		print_rule(rule, out);
	}
}

static void print_blocker(const json_t *rule, FILE *out)
{
	size_t i;
	json_t *matched;
	fputs("  blocked by ", out);
	print_rule(rule, out);
	fputs("    ", out);
	view_line(member_text(rule, "text"), out);
	json_array_foreach(json_object_get(rule, "matched"), i, matched)
	{
		fprintf(out, "  in %s: ", member_text(matched, "buffer"));
		view_bytes(json_object_get(matched, "bytes"), out);
		fputc('\n', out);
	}
}

static void print_block(const json_t *block, FILE *out)
{
	const json_t *limit = json_object_get(block, "limit"), *evidence = json_object_get(block, "evidence");
	print_flow(block, out);
	if (json_object_get(block, "rule"))
		print_blocker(json_object_get(block, "rule"), out);
	if (limit)
		fprintf(out, "  %s for the limit %s: %s\n",
			strcmp(member_text(block, "reason"), "paced") ? "blocked" : "paced",
			member_text(limit, "name"), member_text(limit, "explanation"));
	if (json_object_get(block, "feeds")) {
		fputs("  listed in ", out);
		view_json(json_object_get(block, "feeds"), out);
	}
	if (member_number(block, "policy_node"))
		fprintf(out, "  dropped at policy node %.0f\n", member_number(block, "policy_node"));
	else if (strcmp(member_text(block, "reason"), "policy") == 0)
		fputs("  dropped by the policy's initial table\n", out);
	if (evidence)
		fprintf(out, "  evidence: %s\n",
			*member_text(evidence, "missing") ? member_text(evidence, "missing")
							  : "it fires the same rule");
}

void view_why(json_t *message, FILE *out)
{
	json_t *blocks = json_object_get(message, "blocks"), *block;
	size_t i;
	json_array_foreach(blocks, i, block)
	{
		print_block(block, out);
		fputc('\n', out);
	}
	fprintf(out, "%zu of %.0f blocked or paced flows that are remembered\n", json_array_size(blocks),
		member_number(message, "count"));
}

bool trial_read_limit(const char *limit, uint64_t *most, struct error *error)
{
	int64_t number = 0;
	const bool good = syntax_number(limit, 0, UINT32_MAX, &number, error);
	*most = (uint64_t)number;
	return good || error_prefix(error, "--max-new-blocks: ");
}

bool trial_is_within(const json_t *report, const char *limit, struct error *error)
{
	const double flows = member_number(json_object_get(report, "newly_blocked"), "flows");
	uint64_t most;
	return trial_read_limit(limit, &most, error) &&
	       (flows <= (double)most ||
		error_set(error, "%.0f flows would newly be blocked, which is more than %s", flows, limit));
}

bool why_save_evidence(json_t *answer, const char *path, struct error *error)
{
	const char *encoded = member_text(answer, "pcap");
	const size_t encoded_len = strlen(encoded);
	uint8_t *bytes = heap_zalloc(encoded_len + 1, 1);
	const int padded_len = EVP_DecodeBlock(bytes, (const uint8_t *)encoded, (int)encoded_len);
	const size_t len = padded_len > 0 ? (size_t)padded_len - (encoded_len - strcspn(encoded, "=")) : 0;
	const int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, EVIDENCE_MODE);
	FILE *file = descriptor >= 0 ? fdopen(descriptor, "wb") : NULL;
	const bool is_written = file && fwrite(bytes, 1, len, file) == len;
	const bool good =
		(file && fclose(file) == 0 && is_written) || error_set(error, "cannot write %s: %m", path);
	free(bytes);
	json_object_del(answer, "pcap");
	return good;
}
