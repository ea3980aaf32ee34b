#include "control/config/suricata/protocols.h"

#include "base/heap.h"
#include "base/syntax.h"
#include "protocol/choice.h"

struct words {
	FILE *off, *ports;
};

static void translate_ports(struct translation *translation, struct key *key, const char *name, FILE *out)
{
	const char *value = key ? key->value : NULL;
	if (value && *value == '$')
		value = config_variable(translation->config, value + 1);
	/* A list of the ports to leave out cannot be said in weir's terms. */
	if (!key || (key->value && (!value || strpbrk(value, "!$"))))
		return;
	char *list = value ? heap_string(value) : key_take_list(key), *rest = list;
	key->has_effect = true;
	for (const char *port; (port = strsep(&rest, BLANKS ",[]"));)
		if (*port)
			fprintf(out, "%s=%s ", name, syntax_is(port, "any") ? "1-65535" : port);
	free(list);
}

static void translate_section(struct translation *translation, struct key *section, const char *name,
			      const char *transport, const struct words *words)
{
	struct key *enabled = key_find(section, "enabled");
	/* weir has no such half measure, and parses the protocol. */
	if (enabled && enabled->value && !syntax_is(enabled->value, "detection-only") &&
	    !key_take_flag(enabled, "", true)) {
		fprintf(words->off, "%s%s ", name, transport);
		return;
	}
	translate_ports(translation, key_find(section, "detection-ports.dp"), name, words->ports);
	translate_ports(translation, key_find(section, "detection-ports.sp"), name, words->ports);
}

bool protocols_translate(struct translation *translation, struct key *protocols_section)
{
	char *off, *ports;
	size_t off_len, ports_len;
	const struct words words = { heap_stream(&off, &off_len), heap_stream(&ports, &ports_len) };
	for (size_t i = 0; i < protocols_section->child_count; i++) {
		struct key *section = protocols_section->children[i];
		if (!protocol_by_name(span_of(section->name)))
			continue;
		translate_section(translation, section, section->name, "", &words);
		translate_section(translation, key_find(section, "tcp"), section->name, "/tcp", &words);
		translate_section(translation, key_find(section, "udp"), section->name, "/udp", &words);
	}
	fclose(words.off);
	fclose(words.ports);
	bool good = translation_set(translation, protocols_section, "protocols.disable", off) &&
		    translation_set(translation, protocols_section, "protocols.ports", ports);
	free(off);
	free(ports);
	return good;
}
