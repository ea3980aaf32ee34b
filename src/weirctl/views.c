#include "weirctl/views.h"

#include <ctype.h>
#include <netinet/in.h>
#include <string.h>
#include <time.h>

enum { MAX_NAME_BYTES = 256, MB = 1000000, MINUTE_S = 60, HOUR_S = 60 * MINUTE_S, DAY_S = 24 * HOUR_S };
/* In UTF-8, the control characters from U+0080 are these two bytes and the 31 after the second. */
enum { C1_LEAD = 0xc2, C1_FIRST = 0x80, C1_LAST = 0x9f };

double member_number(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

const char *member_text(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));
	return text ? text : "";
}

void view_line(const char *text, FILE *out)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		bool is_c1 = *at == C1_LEAD && at[1] >= C1_FIRST && at[1] <= C1_LAST;
		fputc(is_c1 || (iscntrl(*at) && *at != '\n' && *at != '\t') ? '?' : *at, out);
		at += is_c1;
	}
	if (!*text || text[strlen(text) - 1] != '\n')
		fputc('\n', out);
}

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
	char date[sizeof "2000-01-01 00:00:00 +0000"];
	strftime(date, sizeof date, "%F %T %z", localtime_r(&since, &(struct tm){ 0 }));
	fprintf(out, "rules    %.0f in force since %s; %.0f refused, %.0f disabled\n",
		member_number(rules, "loaded"), date, member_number(rules, "refused"),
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

static void print_end(const json_t *flow, const char *address_key, const char *port_key, FILE *out)
{
	const char *address = member_text(flow, address_key);
	char end[MAX_NAME_BYTES];
	snprintf(end, sizeof end, strchr(address, ':') ? "[%s]:%.0f" : "%s:%.0f", address,
		 member_number(flow, port_key));
	fprintf(out, "%-22s ", end);
}

static void print_protocol(int number, FILE *out)
{
	if (number == IPPROTO_TCP || number == IPPROTO_UDP)
		fprintf(out, "%-5s ", number == IPPROTO_TCP ? "tcp" : "udp");
	else if (number == IPPROTO_ICMP || number == IPPROTO_ICMPV6)
		fputs("icmp  ", out);
	else
		fprintf(out, "%-5d ", number);
}

void view_flows(json_t *message, FILE *out)
{
	json_t *flows = json_object_get(message, "flows"), *flow;
	fprintf(out, "%-22s %-22s %-5s %-8s %10s %14s %8s  %s\n", "client", "server", "proto", "service",
		"packets", "bytes", "seconds", "state");
	size_t i;
	json_array_foreach(flows, i, flow)
	{
		print_end(flow, "src_ip", "src_port", out);
		print_end(flow, "dest_ip", "dest_port", out);
		print_protocol((int)member_number(flow, "ip_proto"), out);
		fprintf(out, "%-8s %10.0f %14.0f %8.1f  %s%s\n",
			*member_text(flow, "app_proto") ? member_text(flow, "app_proto") : "-",
			member_number(flow, "pkts"), member_number(flow, "bytes"), member_number(flow, "age"),
			member_text(flow, "state"),
			json_is_true(json_object_get(flow, "alerted")) ? ", alerted" : "");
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
