/* The `dns` object of an EVE event. A worker only copies the message; the C library's resolver reads it here.
 */
#include <arpa/nameser.h>
#include <stdio.h>

#include "base/json.h"
#include "protocol/dns/dns.h"

/* Which bounds a line, however many records a message has. */
enum { MAX_ANSWERS = 32, MX_PREFERENCE_BYTES = 2, SRV_NUMBERS_BYTES = 6, TYPE_HTTPS = 65 };

static void put_named(struct text *text, const char *key, const char *name, unsigned number)
{
	char digits[sizeof "65535"];
	snprintf(digits, sizeof digits, "%hu", (unsigned short)number);
	json_put_string(text, key, name ? name : digits);
}

static void put_name_and_type(struct text *text, const ns_rr *record)
{
	static const char *const names[] = {
		[ns_t_a] = "A",	      [ns_t_ns] = "NS",	  [ns_t_cname] = "CNAME", [ns_t_soa] = "SOA",
		[ns_t_null] = "NULL", [ns_t_ptr] = "PTR", [ns_t_mx] = "MX",	  [ns_t_txt] = "TXT",
		[ns_t_aaaa] = "AAAA", [ns_t_srv] = "SRV", [TYPE_HTTPS] = "HTTPS", [ns_t_axfr] = "AXFR",
		[ns_t_any] = "ANY",
	};
	json_put_string(text, "rrname", record->name);
	put_named(text, "rrtype", record->type < COUNT_OF(names) ? names[record->type] : NULL, record->type);
}

static void put_target(struct text *text, const ns_msg *message, const ns_rr *record, size_t offset)
{
	char name[NS_MAXDNAME];
	if (offset < record->rdlength && ns_name_uncompress(ns_msg_base(*message), ns_msg_end(*message),
							    record->rdata + offset, name, sizeof name) > 0)
		json_put_string(text, "rdata", name);
}

static void put_data(struct text *text, const ns_msg *message, const ns_rr *record)
{
	unsigned ip_version = record->type == ns_t_a ? 4 : 6;
	switch (record->type) {
	case ns_t_a:
	case ns_t_aaaa:
		if (record->rdlength == (ip_version == 4 ? NS_INADDRSZ : NS_IN6ADDRSZ))
			json_put_address(text, "rdata", address_load(record->rdata, ip_version), ip_version);
		break;
	case ns_t_ns:
	case ns_t_cname:
	case ns_t_ptr:
		put_target(text, message, record, 0);
		break;
	case ns_t_mx:
	case ns_t_srv:
		put_target(text, message, record,
			   record->type == ns_t_mx ? MX_PREFERENCE_BYTES : SRV_NUMBERS_BYTES);
		break;
	case ns_t_txt:
		if (record->rdlength && record->rdata[0] < record->rdlength)
			json_put_bytes(text, "rdata", (struct span){ record->rdata + 1, record->rdata[0] });
		break;
	default:
		break;
	}
}

static void put_answers(struct text *text, ns_msg *message)
{
	static const char *const codes[] = { "NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN",
					     "NOTIMP",	"REFUSED", "YXDOMAIN", "YXRRSET",
					     "NXRRSET", "NOTAUTH", "NOTZONE" };
	unsigned code = (unsigned)ns_msg_getflag(*message, ns_f_rcode);
	put_named(text, "rcode", code < COUNT_OF(codes) ? codes[code] : NULL, code);
	json_open(text, "answers", '[');
	ns_rr record;
	for (int i = 0; i < MAX_ANSWERS && ns_parserr(message, ns_s_an, i, &record) == 0; i++) {
		json_open(text, NULL, '{');
		put_name_and_type(text, &record);
		json_put_number(text, "ttl", record.ttl);
		put_data(text, message, &record);
		json_close(text, '}');
	}
	json_close(text, ']');
}

bool dns_write(struct text *text, const struct span *parts, const struct record_options *options)
{
	json_open(text, "dns", '{');
	json_put_number(text, "version", 2);
	ns_msg message;
	if (ns_initparse(parts[0].data, (int)parts[0].len, &message) == 0) {
		bool is_answer = ns_msg_getflag(message, ns_f_qr);
		ns_rr question;
		json_put_string(text, "type", is_answer ? "answer" : "query");
		json_put_number(text, "id", ns_msg_id(message));
		json_put_number(text, "opcode", (unsigned)ns_msg_getflag(message, ns_f_opcode));
		if (ns_parserr(&message, ns_s_qd, 0, &question) == 0)
			put_name_and_type(text, &question);
		if (is_answer)
			put_answers(text, &message);
	} else {
		/* Trailing junk must not hide a name from the log, so the engine's own reading stands in. */
		json_put_bool(text, "malformed", true);
		if (parts[1].len)
			json_put_bytes(text, "rrname", parts[1]);
	}
	json_close(text, '}');
	return true;
}
