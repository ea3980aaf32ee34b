#include "control/describe.h"

#include <arpa/inet.h>

#include "base/heap.h"
#include "base/json.h"
#include "output/eve_log.h"

static json_t *take_json(struct text *text)
{
	json_t *value = json_loadb(text->data, text->len, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
	text_fini(text);
	return value;
}

json_t *describe_bytes(struct span bytes)
{
	struct text text = { 0 };
	json_put_bytes(&text, NULL, bytes);
	return take_json(&text);
}

json_t *describe_address(address_t address, unsigned ip_version)
{
	struct text text = { 0 };
	json_put_address(&text, NULL, address, ip_version);
	return take_json(&text);
}

json_t *describe_ends(const address_t address[2], const uint16_t port[2], unsigned ip_version,
		      uint8_t ip_proto)
{
	return json_pack("{so si so si si}", "src_ip", describe_address(address[0], ip_version), "src_port",
			 port[0], "dest_ip", describe_address(address[1], ip_version), "dest_port", port[1],
			 "ip_proto", ip_proto);
}

json_t *describe_rule(const struct rule *rule)
{
	return json_pack("{sI sI sI ss so}", "gid", (json_int_t)rule->gid, "signature_id",
			 (json_int_t)rule->sid, "rev", (json_int_t)rule->rev, "action",
			 action_words[rule->action], "signature",
			 describe_bytes(span_of(rule->message ? rule->message : "")));
}

json_t *describe_record(struct span record, unsigned service)
{
	const struct record_options options = eve_alert_presets(service);
	void *aligned = heap_copy(record.data, record.len);
	struct text text = { 0 };
	json_open(&text, NULL, '{');
	record_write(&text, (struct span){ aligned, record.len }, &options);
	json_close(&text, '}');
	free(aligned);
	json_t *object = take_json(&text);
	return object ? object : json_object();
}

/* Looks in each object, and in the first item of each array. */
static const char *find_text(const json_t *value, const char *key)
{
	const char *found = json_string_value(json_object_get(value, key)), *name;
	json_t *member;
	if (json_is_array(value))
		return find_text(json_array_get(value, 0), key);
	json_object_foreach((json_t *)value, name, member) found = found ? found : find_text(member, key);
	return found;
}

json_t *describe_name(const json_t *record)
{
	static const char *const keys[] = { "sni", "rrname",	"filename", "share",
					    "uri", "mail_from", "command" };
	const char *host = find_text(record, "hostname"), *url = find_text(record, "url");
	if (host || url)
		return json_sprintf("%s%s", host && (!url || *url == '/') ? host : "", url ? url : "");
	for (size_t i = 0; i < COUNT_OF(keys); i++)
		if (find_text(record, keys[i]))
			return json_string(find_text(record, keys[i]));
	return NULL;
}

bool describe_read_address(const char *text, address_t *address, struct error *error)
{
	uint8_t wire[sizeof(struct in6_addr)];
	bool is_v6 = strchr(text, ':');
	if (inet_pton(is_v6 ? AF_INET6 : AF_INET, text, wire) != 1)
		return error_set(error, "'%s' is not an IP address", text);
	*address = address_load(wire, is_v6 ? 6 : 4);
	return true;
}
