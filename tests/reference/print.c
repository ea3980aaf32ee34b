/* A case as text: rules in their dialects, for the engine and for people, and packets for people. */
#include <ctype.h>

#include "reference/case.h"

static const char *const actions[] = { [ALERT] = "alert", [DROP] = "drop", [PASS] = "pass" };
static const char *const types[] = { [LIMIT] = "limit", [EVERY] = "threshold", [BOTH] = "both" };
static const char *const tracks[] = { "by_src", "by_dst", "by_both", "by_rule", "by_flow", "by_either" };

static const struct {
	const char *keyword[REF_DIALECTS];
	const char *snort2_flag; /* of pcre, where the keyword follows each content */
} buffers[REF_BUFFERS] = {
	[METHOD] = { { "http.method", "http_method", "http_method" }, "M" },
	[URI] = { { "http.uri" } },
	[SNORT_URI] = { { NULL, "http_uri", "http_uri" }, "U" },
	[RAW_URI] = { { "http.uri.raw", "http_raw_uri", "http_raw_uri" }, "I" },
	[HOST] = { { "http.host" } },
	[USER_AGENT] = { { "http.user_agent", NULL, "http_header:field user-agent" } },
	[COOKIE] = { { "http.cookie", "http_cookie", "http_cookie" }, "C" },
	[HEADERS] = { { "http.header", "http_header", "http_header" }, "H" },
	[RAW_HEADERS] = { { "http.header.raw", "http_raw_header", "http_raw_header" }, "D" },
	[STATUS] = { { "http.stat_code", "http_stat_code", "http_stat_code" }, "S" },
	[FILE_DATA] = { { "file.data" } },
	[SNORT_FILE_DATA] = { { NULL, "file_data", "file_data" } },
	[REQUEST_BODY] = { { "http.request_body" } },
	[RESPONSE_BODY] = { { "http.response_body" } },
	[CLIENT_BODY] = { { NULL, "http_client_body", "http_client_body" }, "P" },
	[RAW_BODY] = { { NULL, NULL, "http_raw_body" } },
};

static void print_content(FILE *out, const struct ref_option *option, enum ref_dialect dialect)
{
	const char *then = dialect == SNORT3 ? "," : "; ";
	char is = dialect == SNORT3 ? ' ' : ':';
	fprintf(out, "content:%s\"%s\"", option->is_negated ? "!" : "", option->text);
	if (option->nocase)
		fprintf(out, "%snocase", then);
	if (option->skip || (option->is_relative && !option->room))
		fprintf(out, "%s%s%c%d", then, option->is_relative ? "distance" : "offset", is, option->skip);
	if (option->room)
		fprintf(out, "%s%s%c%u", then, option->is_relative ? "within" : "depth", is, option->room);
	fputs(option->endswith ? "; endswith; " : "; ", out);
}

static void print_chain(FILE *out, const struct chain *chain, enum ref_dialect dialect)
{
	const char *keyword = buffers[chain->buffer].keyword[dialect];
	const char *flag = dialect == SNORT2 ? buffers[chain->buffer].snort2_flag : NULL;
	if (keyword && !flag)
		fprintf(out, "%s; ", keyword);
	for (const struct ref_option *option = chain->options; option < chain->options + chain->count;
	     option++) {
		const char *not = option->is_negated ? "!" : "";
		if (option->kind == CONTENT)
			print_content(out, option, dialect);
		if (option->kind == CONTENT && flag)
			fprintf(out, "%s; ", keyword);
		if (option->kind == PCRE)
			fprintf(out, "pcre:%s\"/%s/s%s%s%s%s\"; ", not, option->text,
				option->endswith ? "E" : "", option->nocase ? "i" : "",
				option->is_relative ? "R" : "", flag ? flag : "");
		if (option->kind == ISDATAAT)
			fprintf(out, "isdataat:%s%d%s; ", not, option->skip,
				option->is_relative ? ",relative" : "");
	}
}

static void print_header(FILE *out, const struct ref_rule *rule)
{
	bool is_http = rule->dialect == SURICATA && last_buffer(rule) != PAYLOAD;
	char ends[SIDES][32] = { "any any", "any any" };
	if (rule->client)
		sprintf(ends[CLIENT], "10.0.0.%u any", rule->client);
	if (rule->port)
		sprintf(ends[SERVER], "any %u", rule->port);
	fprintf(out, "%s %s %s -> %s (", actions[rule->action],
		rule->is_udp ? "udp"
		: is_http    ? "http"
			     : "tcp",
		ends[!rule->from[CLIENT]], ends[rule->from[CLIENT]]);
	if (rule->from[CLIENT] != rule->from[SERVER])
		fprintf(out, "flow:%s%s; ", rule->is_established ? "established," : "",
			rule->from[CLIENT] ? "to_server" : "to_client");
	else if (rule->is_established)
		fputs("flow:established; ", out);
}

static void print_rate(FILE *out, const struct ref_filter *filter)
{
	if (filter->kind <= BOTH)
		fprintf(out, "type %s, ", types[filter->kind]);
	fprintf(out, "track %s, count %u, seconds %u", tracks[filter->track], filter->count, filter->seconds);
}

static void print_rule(FILE *out, const struct ref_rule *rule, unsigned sid)
{
	print_header(out, rule);
	if (has_service(rule) && rule->port)
		fputs(rule->dialect == SNORT3 ? "service:http; " : "metadata:service http; ", out);
	if (rule->test)
		fprintf(out, "flowbits:%s,bit%u; ", rule->test == ISSET ? "isset" : "isnotset",
			rule->tested_bit);
	for (unsigned i = 0; i < rule->chain_count; i++)
		print_chain(out, &rule->chains[i], rule->dialect);
	if (rule->write)
		fprintf(out, "flowbits:%s,bit%u; ", rule->write == SET ? "set" : "unset", rule->written_bit);
	if (rule->noalert)
		fputs("flowbits:noalert; ", out);
	if (rule->filter.replaces_own)
		fputs("threshold:type both, track by_dst, count 4, seconds 5; ", out);
	if (rule->filter.kind && !rule->filter.is_line) {
		fputs(rule->filter.kind == DETECTION_FILTER ? "detection_filter:" : "threshold:", out);
		print_rate(out, &rule->filter);
		fputs("; ", out);
	}
	fprintf(out, "sid:%u;)\n", sid);
}

void print_rules(FILE *out, const struct ref_rules *rules, enum ref_dialect dialect)
{
	fprintf(out, "# %s\n", (const char *[]){ "Suricata", "Snort 2", "Snort 3" }[dialect]);
	for (unsigned i = 0; i < rules->count; i++)
		if (rules->rules[i].dialect == dialect)
			print_rule(out, &rules->rules[i], i + 1);
}

void print_threshold_config(FILE *out, const struct ref_rules *rules)
{
	fputs("# threshold.config\n", out);
	for (unsigned i = 0; i < rules->count; i++) {
		const struct ref_filter *filter = &rules->rules[i].filter;
		if (!filter->is_line)
			continue;
		if (filter->kind == SUPPRESS) {
			fprintf(out, "suppress gen_id 1, sig_id %u", i + 1);
			if (filter->client)
				fprintf(out, ", track %s, ip 10.0.0.%u", tracks[filter->track],
					filter->client);
		} else {
			fprintf(out, "%s gen_id 1, sig_id %u, ",
				filter->kind == RATE_FILTER ? "rate_filter" : "threshold", i + 1);
			print_rate(out, filter);
		}
		if (filter->kind == RATE_FILTER)
			fprintf(out, ", new_action %s, timeout %u", actions[filter->new_action],
				filter->timeout);
		fputc('\n', out);
	}
}

void print_packet(FILE *out, const struct traffic *traffic, const struct ref_packet *packet)
{
	const struct ref_flow *flow = &traffic->flows[packet->flow];
	if (packet->kind == PAUSE) {
		fprintf(out, "all flows end, and %u s pass", PAUSE_SECONDS);
		return;
	}
	fprintf(out, "flow %u 10.0.0.%u %s %s/%u ", packet->flow, flow->client,
		packet->side == CLIENT ? "->" : "<-", flow->kind == UDP ? "udp" : "tcp", flow->port);
	if (packet->kind != DATA) {
		fputs((const char *[]){ "SYN", "SYN-ACK", "ACK", [FIN] = "FIN" }[packet->kind], out);
		return;
	}
	fprintf(out, "%zu+%zu \"", packet->offset, packet->len);
	for (size_t i = 0; i < packet->len; i++) {
		uint8_t byte = flow->sent[packet->side].data[packet->offset + i];
		if (byte == '\r' || byte == '\n')
			fputs(byte == '\r' ? "\\r" : "\\n", out);
		else
			fprintf(out, isprint(byte) && byte != '"' && byte != '\\' ? "%c" : "\\x%02x", byte);
	}
	fputc('"', out);
}
