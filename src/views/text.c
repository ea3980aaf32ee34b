#include "views/text.h"

#include <ctype.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

/* In UTF-8, the control characters from U+0080 are these two bytes and the 31 after the second. */
enum { C1_LEAD = 0xc2, C1_FIRST = 0x80, C1_LAST = 0x9f };
enum { LAST_LATIN1_LEAD = 0xc3, TRAIL_BITS = 6, TRAIL_MASK = 0x3f };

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

void view_json(json_t *message, FILE *out)
{
	char *text = json_dumps(message, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
	for (const char *at = text; at && *at; at++)
		if (iscntrl((unsigned char)*at)) /* JSON lets DEL stand as it is */
			fprintf(out, "\\u%04x", *at);
		else
			fputc(*at, out);
	fputc('\n', out);
	free(text);
}

void view_bytes(const json_t *string, FILE *out)
{
	const unsigned char *bytes = (const unsigned char *)json_string_value(string);
	bool is_in_hex = false;
	for (size_t i = 0; i < json_string_length(string); i++) {
		unsigned byte = bytes[i];
		if (byte == C1_LEAD || byte == LAST_LATIN1_LEAD)
			byte = (unsigned char)(byte << TRAIL_BITS | (bytes[++i] & TRAIL_MASK));
		const bool is_plain = byte >= ' ' && byte <= '~' && byte != '|';
		if (is_plain)
			fprintf(out, "%s%c", is_in_hex ? "|" : "", byte);
		else
			fprintf(out, "%c%02x", is_in_hex ? ' ' : '|', byte);
		is_in_hex = !is_plain;
	}
	fputs(is_in_hex ? "|" : "", out);
}

void view_end(const json_t *flow, const char *address_key, const char *port_key, int width, FILE *out)
{
	const char *address = member_text(flow, address_key);
	char end[sizeof "[]:65535" + INET6_ADDRSTRLEN];
	snprintf(end, sizeof end, strchr(address, ':') ? "[%s]:%.0f" : "%s:%.0f", address,
		 member_number(flow, port_key));
	fprintf(out, "%-*s", width, end);
}

void view_protocol(const json_t *flow, int width, FILE *out)
{
	const int number = (int)member_number(flow, "ip_proto");
	if (number == IPPROTO_TCP || number == IPPROTO_UDP)
		fprintf(out, "%-*s", width, number == IPPROTO_TCP ? "tcp" : "udp");
	else if (number == IPPROTO_ICMP || number == IPPROTO_ICMPV6)
		fprintf(out, "%-*s", width, "icmp");
	else
		fprintf(out, "%-*d", width, number);
}

void view_time(double seconds, FILE *out)
{
	char date[sizeof "2000-01-01 00:00:00 +0000"] = "";
	struct tm local;
	if (localtime_r(&(time_t){ (time_t)seconds }, &local))
		strftime(date, sizeof date, "%F %T %z", &local);
	fputs(date, out);
}
