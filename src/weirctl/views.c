#include "weirctl/views.h"

#include <string.h>
#include <time.h>

enum { END_WIDTH = 22, PROTOCOL_WIDTH = 5 };
enum { MAX_NAME_BYTES = 256, MB = 1000000, MINUTE_S = 60, HOUR_S = 60 * MINUTE_S, DAY_S = 24 * HOUR_S };

void view_plain(json_t *message, FILE *out)
{
	if (json_is_string(message)) {
		view_line(json_string_value(message), out);
		return;
	}
	json_dumpf(message, out, JSON_INDENT(2) | JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
	fputc('\n', out);
}

static void print_rule_state(const json_t *rules, FILE *out)
{
	time_t since = (time_t)member_number(rules, "since");
	if (!since) {
		fputs("rules    none yet; traffic passes uninspected\n", out);
		return;
	}
	fprintf(out, "rules    %.0f in force since ", member_number(rules, "loaded"));
	view_time((double)since, out);
	fprintf(out, "; %.0f refused, %.0f disabled\n", member_number(rules, "refused"),
		member_number(rules, "disabled"));
	fprintf(out, "sha256   %s\n", member_text(rules, "sha256"));
	if (json_is_true(json_object_get(rules, "reloading")))
		fputs("reload   under way\n", out);
	if (*member_text(rules, "failure")) {
		fputs("reload   failed: ", out);
		view_line(member_text(rules, "failure"), out);
	}
}

static void print_dataset(const json_t *set, FILE *out)
{
	const long age = (long)member_number(set, "age");
	char line[2 * MAX_NAME_BYTES], since[MAX_NAME_BYTES] = "";
	if (json_object_get(set, "age"))
		snprintf(since, sizeof since, ", file written %ldh %02ldm ago", age / HOUR_S,
			 age % HOUR_S / MINUTE_S);
	snprintf(line, sizeof line, "dataset  %.64s (%.8s): %.0f entries, %.1f MB, %.0f hits%s",
		 member_text(set, "name"), member_text(set, "type"), member_number(set, "entries"),
		 member_number(set, "bytes") / MB, member_number(set, "hits"), since);
	view_line(line, out);
}

static void print_exemption(const json_t *exemption, FILE *out)
{
	fprintf(out, "allowed  %s", member_text(exemption, "address"));
	if (member_number(exemption, "signature_id"))
		fprintf(out, " past sid %.0f", member_number(exemption, "signature_id"));
	fprintf(out, ", for %.0f s more\n", member_number(exemption, "seconds_left"));
}

void view_status(json_t *message, FILE *out)
{
	long up = (long)member_number(message, "uptime");
	fprintf(out, "weir     %s, %s, pid %.0f, up %ldd %02ld:%02ld:%02ld\n",
		member_text(message, "version"), member_text(message, "mode"), member_number(message, "pid"),
		up / DAY_S, up % DAY_S / HOUR_S, up % HOUR_S / MINUTE_S, up % MINUTE_S);
	print_rule_state(json_object_get(message, "rules"), out);
	size_t i;
	json_t *port;
	json_array_foreach(json_object_get(message, "ports"), i, port) fprintf(
		out, "port     %s (%s): link %s, %.0f packets, %.0f missed, %.0f dropped, %.0f sent\n",
		member_text(port, "name"), member_text(port, "driver"), member_text(port, "link"),
		member_number(port, "pkts"), member_number(port, "drop"), member_number(port, "blocked"),
		member_number(port, "sent"));
	fprintf(out, "workers  %.0f\n", member_number(message, "workers"));
	json_t *set;
	json_array_foreach(json_object_get(message, "datasets"), i, set) print_dataset(set, out);
	json_t *each;
	json_array_foreach(json_object_get(message, "allowed"), i, each) print_exemption(each, out);
	if ((each = json_object_get(message, "trying"))) {
		fputs("trying   since ", out);
		view_time(member_number(each, "since"), out);
		fputs(": ", out);
		view_line(member_text(each, "candidate"), out);
	}
}

void view_allow(json_t *message, FILE *out)
{
	if (member_number(message, "seconds"))
		fprintf(out, "exempt for %.0f s; %.0f flows unblocked\n", member_number(message, "seconds"),
			member_number(message, "unblocked"));
	else
		fputs("no longer exempt\n", out);
}

static void flatten_into(json_t *flat, json_t *nested, const char *path, const char *prefix)
{
	const char *key;
	json_t *value;
	json_object_foreach(nested, key, value)
	{
		char name[MAX_NAME_BYTES];
		snprintf(name, sizeof name, "%s%s%s", path, *path ? "." : "", key);
		if (json_is_object(value) && strcmp(name, "threads") != 0)
			flatten_into(flat, value, name, prefix);
		else if (json_is_integer(value) && strncmp(name, prefix, strlen(prefix)) == 0)
			json_object_set(flat, name, value);
	}
}

json_t *counters_flatten(json_t *nested, const char *prefix)
{
	json_t *flat = json_object();
	flatten_into(flat, nested, "", prefix);
	return flat;
}

void view_counters(json_t *message, FILE *out)
{
	const char *name;
	json_t *value;
	json_object_foreach(message, name, value)
		fprintf(out, "%-40s %16" JSON_INTEGER_FORMAT "\n", name, json_integer_value(value));
}

void view_flows(json_t *message, FILE *out)
{
	json_t *flows = json_object_get(message, "flows"), *flow;
	fprintf(out, "%-22s %-22s %-5s %-8s %10s %14s %8s  %s\n", "client", "server", "proto", "service",
		"packets", "bytes", "seconds", "state");
	size_t i;
	json_array_foreach(flows, i, flow)
	{
		view_end(flow, "src_ip", "src_port", END_WIDTH, out);
		fputc(' ', out);
		view_end(flow, "dest_ip", "dest_port", END_WIDTH, out);
		fputc(' ', out);
		view_protocol(flow, PROTOCOL_WIDTH, out);
		fprintf(out, " %-8s %10.0f %14.0f %8.1f  %s",
			*member_text(flow, "app_proto") ? member_text(flow, "app_proto") : "-",
			member_number(flow, "pkts"), member_number(flow, "bytes"), member_number(flow, "age"),
			member_text(flow, "state"));
		if (member_number(flow, "signature_id"))
			fprintf(out, " by sid %.0f", member_number(flow, "signature_id"));
		fputs(json_is_true(json_object_get(flow, "alerted")) ? ", alerted\n" : "\n", out);
	}
	fprintf(out, "%zu of %.0f flows\n", json_array_size(flows), member_number(message, "count"));
}

void view_rules(json_t *message, FILE *out)
{
	fprintf(out, "%10s %12s %10s  %-6s  %s\n", "sid", "evaluated", "matched", "action", "message");
	size_t i;
	json_t *rule;
	json_array_foreach(message, i, rule)
	{
		fprintf(out, "%10.0f %12.0f %10.0f  %-6s  ", member_number(rule, "signature_id"),
			member_number(rule, "evaluated"), member_number(rule, "matched"),
			member_text(rule, "action"));
		view_line(member_text(rule, "signature"), out);
	}
}

void view_failed_rules(json_t *message, FILE *out)
{
	size_t i;
	json_t *refusal;
	json_array_foreach(message, i, refusal)
	{
		json_t *line =
			json_sprintf("%s:%.0f: sid %.0f: %s", member_text(refusal, "filename"),
				     member_number(refusal, "line"), member_number(refusal, "signature_id"),
				     member_text(refusal, "error"));
		view_plain(line, out);
		json_decref(line);
	}
}
