#include "control/config/suricata/keys.h"

#include <limits.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/syntax.h"
#include "control/config/suricata/interfaces.h"
#include "control/config/suricata/outputs.h"
#include "control/config/suricata/protocols.h"

struct mapping;
typedef bool translate_fn(struct translation *translation, struct key *key, const struct mapping *mapping);

struct mapping {
	const char *key;
	const char *setting;
	translate_fn *translate;
	/* For choose(): Suricata's values, and what they become; NULL leaves the setting alone. */
	const char *values[4][2];
};

static bool copy(struct translation *translation, struct key *key, const struct mapping *mapping)
{
	return translation_copy(translation, key, "", mapping->setting);
}

static bool copy_list(struct translation *translation, struct key *key, const struct mapping *mapping)
{
	char *list = key_take_list(key);
	const bool good = translation_set(translation, key, mapping->setting, list);
	free(list);
	return good;
}

static bool choose(struct translation *translation, struct key *key, const struct mapping *mapping)
{
	for (size_t i = 0; key->value && i < COUNT_OF(mapping->values) && mapping->values[i][0]; i++)
		if (syntax_is(key->value, mapping->values[i][0]))
			return !mapping->values[i][1] ||
			       translation_set(translation, key, mapping->setting, mapping->values[i][1]);
	return !key->value ||
	       translation_refuse(translation, key, "'%s' is not one of its values", key->value);
}

static bool choose_for_capture(struct translation *translation, struct key *key,
			       const struct mapping *mapping)
{
	return !translation->reads_capture || choose(translation, key, mapping);
}

/* weir takes one port for each kind of tunnel. */
static bool tunnel_port(struct translation *translation, struct key *section, const struct mapping *mapping)
{
	if (!key_take_flag(section, "enabled", true))
		return translation_set(translation, key_find(section, "enabled"), mapping->setting, "0");
	struct key *ports = key_find(section, "ports");
	const char *value = ports ? ports->value : NULL;
	if (value && *value == '$')
		value = config_variable(translation->config, value + 1);
	return !value || translation_set(translation, ports, mapping->setting, value);
}

static bool worker_cpus(struct translation *translation, struct key *threading, const struct mapping *mapping)
{
	if (!key_take_flag(threading, "set-cpu-affinity", false))
		return true;
	/* Before Suricata 8 the sets were a list. */
	struct key *sets = key_find(threading, "cpu-affinity"), *set = key_find(sets, "worker-cpu-set");
	for (size_t i = 0; !set && key_child(sets, i); i++)
		set = key_find(key_child(sets, i), "worker-cpu-set");
	struct key *cpus = key_find(set, "cpu");
	char *list = key_take_list(cpus);
	bool good = !*list || syntax_is(list, "all") ||
		    translation_set(translation, cpus, mapping->setting, list);
	free(list);
	return good && translation_copy(translation, set, "threads", "workers.count");
}

static bool control_socket(struct translation *translation, struct key *section,
			   const struct mapping *mapping)
{
	const char *enabled = key_take(section, "enabled"), *name = key_take(section, "filename");
	if (!enabled || !(syntax_is(enabled, "auto") || key_take_flag(section, "enabled", false)))
		return !enabled || translation_set(translation, section, mapping->setting, "");
	char path[PATH_MAX];
	snprintf(path, sizeof path, "%s%s", name && *name == '/' ? "" : "/var/run/suricata/",
		 name ? name : "suricata-command.socket");
	return translation_set(translation, section, mapping->setting, path);
}

static bool message_file(struct translation *translation, struct key *outputs, const struct mapping *mapping)
{
	for (size_t i = 0; i < outputs->child_count; i++) {
		struct key *file = key_find(outputs->children[i], "file");
		if (file && key_take_flag(file, "enabled", true))
			return translation_copy(translation, file, "filename", mapping->setting);
	}
	return true;
}

static bool outputs(struct translation *translation, struct key *key, const struct mapping *mapping)
{
	return outputs_translate(translation, key);
}

static bool app_layer(struct translation *translation, struct key *key, const struct mapping *mapping)
{
	return protocols_translate(translation, key);
}

/* Each set becomes the words that a rule would have for it. */
static bool datasets(struct translation *translation, struct key *section, const struct mapping *mapping)
{
	char *text;
	size_t len;
	FILE *words = heap_stream(&text, &len);
	for (size_t i = 0; i < section->child_count; i++) {
		struct key *set = section->children[i];
		if (!key_find(set, "type"))
			continue;
		fputs(set->name, words);
		for (size_t j = 0; j < set->child_count; j++)
			if (syntax_is(set->children[j]->name, "type load save state memcap format") &&
			    key_take(set->children[j], ""))
				fprintf(words, ", %s %s", set->children[j]->name, set->children[j]->value);
		fputs("; ", words);
	}
	fclose(words);
	const bool good = translation_set(translation, section, mapping->setting, text);
	free(text);
	return good;
}

/* For a file that Suricata reads without being told to. `usual` is tried if there is none beside its yaml. */
static bool find_file(struct translation *translation, const char *setting, const char *name,
		      const char *usual)
{
	struct config *config = translation->config;
	if (!config->suricata_path || config_is_given(config, setting))
		return true;
	char beside[PATH_MAX];
	snprintf(beside, sizeof beside, "%.*s%s",
		 (int)(basename(config->suricata_path) - config->suricata_path), config->suricata_path, name);
	const char *path = usual && access(beside, F_OK) != 0 ? usual : beside;
	return access(path, F_OK) != 0 || config_imply(config, setting, path, translation->error);
}

static bool find_unnamed_files(struct translation *translation)
{
	return find_file(translation, "threshold-file", "threshold.config", NULL) &&
	       find_file(translation, "classification-file", "classification.config",
			 "/etc/suricata/classification.config");
}

#define YES "yes true on 1"
#define NO "no false off 0"

/* In the order that they are applied. Keys that weir spells the same, such as `rule-files`, need no row. */
static const struct mapping mappings[] = {
	{ "outputs", NULL, outputs },
	{ "logging.outputs", "daemon.log", message_file },
	{ "unix-command", "control.socket", control_socket },
	{ "exception-policy",
	  "uninspected",
	  choose,
	  { { "auto", "auto" },
	    { "ignore bypass pass-flow pass-packet", "pass" },
	    { "drop-flow drop-packet reject reject-both", "drop" } } },
	{ "action-order", "rules.action-order", copy_list },
	{ "stream.checksum-validation", "checksums", choose, { { YES, "all" }, { NO, "none" } } },
	{ "pcap-file.checksum-checks", "checksums", choose_for_capture, { { YES " auto" }, { NO, "none" } } },
	{ "vlan.use-for-tracking", "flow.vlan", copy },
	{ "flow-timeouts.default.new", "flow.timeout.new", copy },
	{ "flow-timeouts.default.established", "flow.timeout.established", copy },
	{ "flow-timeouts.udp.new", "flow.timeout.new", copy },
	{ "flow-timeouts.udp.established", "flow.timeout.established", copy },
	{ "flow-timeouts.tcp.new", "flow.timeout.tcp-new", copy },
	{ "flow-timeouts.tcp.established", "flow.timeout.tcp-established", copy },
	{ "flow-timeouts.tcp.closed", "flow.timeout.tcp-closed", copy },
	{ "stats.decoder-events", "decode.events", copy },
	{ "stats.stream-events", "stream.events", copy },
	{ "decoder.teredo.enabled", "decode.teredo", copy },
	{ "decoder.vxlan", "decode.vxlan-port", tunnel_port },
	{ "decoder.geneve", "decode.geneve-port", tunnel_port },
	{ "app-layer.protocols", NULL, app_layer },
	{ "datasets", "datasets.define", datasets },
	{ "app-layer.protocols.ftp.max-line-length", "ftp.max-line-length", copy },
	{ "app-layer.protocols.smtp.mime.extract-urls-schemes", "smtp.url-schemes", copy_list },
	{ "app-layer.protocols.smtp.mime.log-url-scheme", "smtp.log-url-scheme", copy },
	{ "threading", "workers.cpus", worker_cpus },
	{ "runmode", "workers.count", choose, { { "single", "1" }, { "workers autofp auto" } } },
};

static const char tunes[] = "they tune Suricata's internals",
		  inspects_less[] = "weir inspects whole streams and bodies, wherever it meets a flow",
		  one_policy[] = "`exception-policy` decides for every limit",
		  not_captured[] = "this run does not capture that way, or weir needs no such tuning",
		  not_logged[] = "weir has no such log or option",
		  no_choice[] = "weir does that in one way, and has no setting for it",
		  left_out[] = "weir has no such feature",
		  overridden[] = "weir does that unasked, or another setting decides";

/* Suricata's other keys, and why they may have no effect. The first pattern that matches counts. */
static const char *const ignored[][2] = {
	{ "stream.midstream|async-oneside|bypass|drop-invalid", inspects_less },
	{ "stream.reassembly.depth", inspects_less },
	{ "app-layer.protocols.*.stream-depth|encryption-handling|encrypt-handling", inspects_less },
	{ "app-layer.protocols.smtp.inspected-tracker.**", inspects_less },
	{ "app-layer.protocols.http.libhtp.*.request-body-limit|response-body-limit", inspects_less },
	{ "stream|flow|defrag.memcap-policy|midstream-policy", one_policy },
	{ "stream.reassembly.memcap-policy", one_policy },
	{ "app-layer.error-policy", one_policy },
	{ "app-layer.protocols.*.error-policy", one_policy },
	{ "af-packet|af-xdp|dpdk|pcap|pcap-file|nfq|nflog|netmap|pfring|ipfw|napatech|capture.**",
	  not_captured },
	{ "outputs|logging|stats|heartbeat|profiling|engine-analysis.**", not_logged },
	{ "plugins|security|firewall|multi-detect|host-os-policy|reference-config-file|coredump.**",
	  left_out },
	{ "app-layer|decoder|vlan|livedev|flow-timeouts|threading|unix-command|datasets.**", no_choice },
	{ "pcre|host|ippair|legacy|luajit|mpm-algo|spm-algo|asn1-max-frames|packet-alert-max.**", tunes },
	{ "max-pending-packets|autofp-scheduler|default-packet-size|host-mode|suricata-version|umask",
	  tunes },
	{ "stream.memcap|inline|prealloc-sessions|max-syn-queued|max-synack-queued|liberal-timestamps",
	  tunes },
	{ "stream.reassembly.**", tunes },
	{ "flow.memcap|hash-size|prealloc|emergency-recovery|managers|recyclers|rate-tracking.**", tunes },
	{ "defrag.memcap|hash-size|trackers|max-frags|prealloc|host-config.**", tunes },
	{ "detect.profile|custom-values|sgh-mpm-context|sgh-mpm-caching|sgh-mpm-caching-path.**", tunes },
	{ "detect.prefilter|grouping|thresholds|profiling|delayed-detect|inspection-recursion-limit.**",
	  tunes },
	{ "detect.guess-applayer-tx|stream-tx-log-limit|sgh-mpm-caching-max-age", tunes },
	{ "runmode|exception-policy|action-order|daemon-directory", overridden },
	{ "stream.checksum-validation", overridden },
};

const char *suricata_why_ignored(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(ignored); i++)
		if (path_matches(path, ignored[i][0]))
			return ignored[i][1];
	return NULL;
}

bool suricata_knows(const char *path)
{
	for (size_t i = 0; i < COUNT_OF(mappings); i++)
		if (path_matches(path, mappings[i].key))
			return true;
	return suricata_why_ignored(path);
}

bool suricata_translate(struct translation *translation)
{
	if (translation->capture_section && !interfaces_translate(translation))
		return false;
	for (const struct mapping *mapping = mappings; mapping < mappings + COUNT_OF(mappings); mapping++) {
		struct key *key = key_find(translation->root, mapping->key);
		if (key && !mapping->translate(translation, key, mapping))
			return false;
	}
	struct config *config = translation->config;
	if (config->suricata_path && !config_is_given(config, "default-data-dir"))
		config_imply(config, "default-data-dir", "/var/lib/suricata/data", translation->error);
	return find_unnamed_files(translation);
}
