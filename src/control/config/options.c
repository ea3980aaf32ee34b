#include "control/config/options.h"

#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>

#include "base/heap.h"
#include "base/syntax.h"
#include "control/config/file.h"
#include "control/config/suricata/answers.h"
#include "control/config/suricata/keys.h"
#include "offload/offload.h"
#include "port/nfqueue/numbers.h"
#include "port/pair.h"

enum { MAX_FILTER_BYTES = 1 * MIB, WORD = 1 /* getopt's code for an argument that is no option */ };

enum {
	OPTION_SET = UCHAR_MAX + 1,
	OPTION_WORKERS,
	OPTION_PIDFILE,
	OPTION_USER,
	OPTION_PREFLIGHT,
	OPTION_DIALECT,
	OPTION_STRICT,
	OPTION_SKIP_UNSUPPORTED,
	OPTION_PROFILE,
	OPTION_EXPLAIN,
	OPTION_FLOW,
	OPTION_TRY,
	OPTION_MAX_NEW_BLOCKS,
	OPTION_WHY,
	OPTION_EVIDENCE,
	OPTION_JSON,
	OPTION_PLAN,
	OPTION_POLICY_GRAPH,
	OPTION_PROBE_OFFLOAD,
	OPTION_LIST_KEYWORDS,
	OPTION_LIST_SETTINGS,
	OPTION_LIST_COUNTERS,
	OPTION_LIST_EVENTS,
	OPTION_INCLUDE,
	OPTION_RUNMODE,
	OPTION_NO_DETECTION,
	OPTION_GROUP,
	OPTION_DATA_FOLDER,
	OPTION_VERSION,
	OPTION_BUILD_INFO,
	OPTION_DUMP_CONFIG,
	OPTION_AF_PACKET,
	OPTION_AF_XDP,
	OPTION_PCAP,
	OPTION_DPDK,
};

static const char short_options[] = "-:r:i:q:S:R:l:c:k:w:F:s:DQTVhv";

static const struct option long_options[] = {
	{ "set", required_argument, NULL, OPTION_SET },
	{ "workers", required_argument, NULL, OPTION_WORKERS },
	{ "pidfile", required_argument, NULL, OPTION_PIDFILE },
	{ "user", required_argument, NULL, OPTION_USER },
	{ "preflight", no_argument, NULL, OPTION_PREFLIGHT },
	{ "dialect", required_argument, NULL, OPTION_DIALECT },
	{ "init-errors-fatal", no_argument, NULL, OPTION_STRICT },
	{ "skip-unsupported", no_argument, NULL, OPTION_SKIP_UNSUPPORTED },
	{ "explain", required_argument, NULL, OPTION_EXPLAIN },
	{ "flow", required_argument, NULL, OPTION_FLOW },
	{ "try", required_argument, NULL, OPTION_TRY },
	{ "max-new-blocks", required_argument, NULL, OPTION_MAX_NEW_BLOCKS },
	{ "why", required_argument, NULL, OPTION_WHY },
	{ "evidence", required_argument, NULL, OPTION_EVIDENCE },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "plan", required_argument, NULL, OPTION_PLAN },
	{ "profile", no_argument, NULL, OPTION_PROFILE },
	{ "simulate-ips", no_argument, NULL, 'Q' },
	{ "policy-graph", no_argument, NULL, OPTION_POLICY_GRAPH },
	{ "probe-offload", no_argument, NULL, OPTION_PROBE_OFFLOAD },
	{ "list-keywords", no_argument, NULL, OPTION_LIST_KEYWORDS },
	{ "list-settings", no_argument, NULL, OPTION_LIST_SETTINGS },
	{ "list-counters", no_argument, NULL, OPTION_LIST_COUNTERS },
	{ "list-events", no_argument, NULL, OPTION_LIST_EVENTS },
	{ "include", required_argument, NULL, OPTION_INCLUDE },
	{ "runmode", required_argument, NULL, OPTION_RUNMODE },
	{ "disable-detection", no_argument, NULL, OPTION_NO_DETECTION },
	{ "group", required_argument, NULL, OPTION_GROUP },
	{ "data-dir", required_argument, NULL, OPTION_DATA_FOLDER },
	{ "af-packet", optional_argument, NULL, OPTION_AF_PACKET },
	{ "af-xdp", optional_argument, NULL, OPTION_AF_XDP },
	{ "pcap", optional_argument, NULL, OPTION_PCAP },
	{ "dpdk", no_argument, NULL, OPTION_DPDK },
	{ "build-info", no_argument, NULL, OPTION_BUILD_INFO },
	{ "dump-config", no_argument, NULL, OPTION_DUMP_CONFIG },
	{ "version", no_argument, NULL, OPTION_VERSION },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

/* Flags that are short for a setting. */
static const struct {
	int option;
	const char *spelling, *key;
} shorthands[] = {
	{ 'l', "-l", "default-log-dir" },
	{ 'k', "-k", "checksums" },
	{ OPTION_WORKERS, "--workers", "workers.count" },
	{ OPTION_PIDFILE, "--pidfile", "pid-file" },
	{ OPTION_USER, "--user", "run-as.user" },
	{ OPTION_GROUP, "--group", "run-as.group" },
	{ OPTION_DATA_FOLDER, "--data-dir", "default-data-dir" },
};

/* Takes the pair if its key is of the kind asked for. */
static bool set_pair(struct options *options, const char *pair, bool wants_suricata, struct error *error)
{
	const char *equals = strchr(pair, '=');
	if (!equals)
		return error_set(error, "--set %s: expected KEY=VALUE", pair);
	char *text = heap_string(pair);
	text[equals - pair] = '\0';
	const char *key = syntax_trim(text), *value = equals + 1 + strspn(equals + 1, " ");
	bool is_suricata = !config_knows(key) && suricata_knows(key), good = true;
	if (is_suricata == wants_suricata)
		good = is_suricata ? tree_set(options->config.suricata, key, value, error)
				   : config_set(&options->config, key, value, "--set", error);
	free(text);
	return good;
}

static bool set_dialect(struct options *options, const char *name, struct error *error)
{
	static const char *const names[DIALECTS] = {
		[DIALECT_SURICATA] = "suricata", [DIALECT_SNORT2] = "snort2", [DIALECT_SNORT3] = "snort3"
	};
	for (options->dialect = 0; options->dialect < DIALECTS; options->dialect++)
		if (strcasecmp(name, names[options->dialect]) == 0)
			return true;
	return error_set(error, "--dialect %s: expected suricata, snort2 or snort3", name);
}

static void extend_words(char **text, const char *words)
{
	char *longer;
	if (asprintf(&longer, "%s%s%s", *text ? *text : "", *text ? " " : "", words) < 0)
		heap_exhausted();
	free(*text);
	*text = longer;
}

/* As in tcpdump's filter files, # starts a comment. */
static bool read_filter(struct options *options, const char *path, struct error *error)
{
	FILE *file = fopen(path, "rbe");
	if (!file)
		return error_set(error, "cannot read %s: %m", path);
	char *text = heap_zalloc(1, MAX_FILTER_BYTES + 1);
	size_t len = fread(text, 1, MAX_FILTER_BYTES, file);
	bool whole = feof(file) && !ferror(file);
	fclose(file);
	if (span_starts((struct span){ (const uint8_t *)text, len }, SPAN("\xef\xbb\xbf")))
		memset(text, ' ', SPAN("\xef\xbb\xbf").len);
	for (char *comment = text; (comment = strchr(comment, '#'));)
		memset(comment, ' ', strcspn(comment, "\n"));
	extend_words(&options->filter, text);
	free(text);
	return whole || error_set(error, "%s is not a BPF filter of at most 1 MiB", path);
}

static bool take_setting(struct options *options, int option, const char *argument, struct error *error)
{
	if (option == OPTION_SET)
		return set_pair(options, argument, false, error);
	for (size_t i = 0; i < COUNT_OF(shorthands); i++)
		if (shorthands[i].option == option)
			return config_set(&options->config, shorthands[i].key, argument,
					  shorthands[i].spelling, error);
	return true;
}

static enum task task_of(int option, enum task otherwise)
{
	static const int flags[] = {
		[TASK_CHECK] = 'T',
		[TASK_PREFLIGHT] = OPTION_PREFLIGHT,
		[TASK_PLAN] = OPTION_PLAN,
		[TASK_POLICY_GRAPH] = OPTION_POLICY_GRAPH,
		[TASK_PROBE_OFFLOAD] = OPTION_PROBE_OFFLOAD,
		[TASK_HELP] = 'h',
		[TASK_VERSION] = OPTION_VERSION,
		[TASK_SURICATA_VERSION] = 'V',
		[TASK_BUILD_INFO] = OPTION_BUILD_INFO,
		[TASK_DUMP_CONFIG] = OPTION_DUMP_CONFIG,
		[TASK_LIST_KEYWORDS] = OPTION_LIST_KEYWORDS,
		[TASK_LIST_SETTINGS] = OPTION_LIST_SETTINGS,
		[TASK_LIST_COUNTERS] = OPTION_LIST_COUNTERS,
		[TASK_LIST_EVENTS] = OPTION_LIST_EVENTS,
	};
	for (enum task task = TASK_CHECK; task < COUNT_OF(flags); task++)
		if (flags[task] == option)
			return task;
	return otherwise;
}

static bool take_suricata_option(struct options *options, int option, const char *argument,
				 struct error *error)
{
	static const char *const sections[] = { "af-packet", "af-xdp", "pcap", "dpdk" };
	switch (option) {
	case OPTION_AF_PACKET ... OPTION_DPDK:
		options->capture_section = sections[option - OPTION_AF_PACKET];
		if (argument)
			*APPEND(options->ports, options->port_count) = argument;
		return true;
	case 'D':
		options->is_daemon = true;
		return true;
	case OPTION_RUNMODE:
		return tree_set(options->config.suricata, "runmode", argument, error);
	case OPTION_NO_DETECTION:
		options->has_no_detection = true;
		return true;
	case 's':
		*APPEND(options->extra_rule_paths, options->extra_rule_path_count) = argument;
		return true;
	case 'v':
		options->is_verbose = true;
		return true;
	case OPTION_INCLUDE:
		return config_include(&options->config, argument, error);
	default:
		return true;
	}
}

static void take_report_option(struct options *options, int option, const char *argument)
{
	const char **const values[] = {
		&options->explain, &options->explained_flows, NULL, &options->max_new_blocks,
		&options->why,	   &options->evidence
	};
	if (option == OPTION_PLAN)
		options->planned_rate = argument;
	options->profile |= option == OPTION_PROFILE;
	options->wants_json |= option == OPTION_JSON;
	if (option == OPTION_TRY)
		*APPEND(options->candidate_paths, options->candidate_path_count) = (char *)argument;
	else if (option >= OPTION_EXPLAIN && option <= OPTION_EVIDENCE)
		*values[option - OPTION_EXPLAIN] = argument;
}

static bool take_option(struct options *options, int option, const char *argument, struct error *error)
{
	switch (option) {
	case 'r':
		if (options->capture)
			return error_set(error,
					 "-r is given twice; put the captures in a folder, and name that");
		options->capture = argument;
		return true;
	case 'q':
		extend_words(&options->queues, argument);
		return true;
	case 'i':
		*APPEND(options->ports, options->port_count) = argument;
		return true;
	case 'S':
	case 'R':
		*APPEND(options->rule_paths, options->rule_path_count) = argument;
		return true;
	case 'w':
		options->out_capture = argument;
		return true;
	case 'Q':
		options->is_inline = true;
		return true;
	case OPTION_STRICT:
		options->strict = true;
		return true;
	case OPTION_SKIP_UNSUPPORTED:
		options->skips_unsupported = true;
		return true;
	case WORD:
		extend_words(&options->filter, argument);
		return true;
	case 'F':
		return read_filter(options, argument, error);
	case OPTION_DIALECT:
		return set_dialect(options, argument, error);
	case OPTION_SET:
		return set_pair(options, argument, true, error);
	default:
		options->task = task_of(option, options->task);
		take_report_option(options, option, argument);
		return take_suricata_option(options, option, argument, error);
	}
}

static bool take_file(struct options *options, int option, const char *argument, struct error *error)
{
	if (option == 'c')
		*APPEND(options->config_paths, options->config_path_count) = argument;
	options->needs_config_file |=
		option == 's' || (option >= OPTION_AF_PACKET && option <= OPTION_DPDK && !argument);
	return option != 'c' || config_load(&options->config, argument, error);
}

typedef bool take_fn(struct options *options, int option, const char *argument, struct error *error);

static bool scan(struct options *options, int argc, char **argv, take_fn *take, struct error *error)
{
	optind = 0;
	for (int at = 1, option; (option = getopt_long(argc, argv, short_options, long_options, NULL)) != -1;
	     at = optind) {
		if (option == ':')
			return error_set(error, "%s needs a value", argv[at]);
		if (option == '?')
			return error_set(error, "unknown option %s; see --help", argv[at]);
		if (!take(options, option, optarg, error))
			return false;
	}
	return true;
}

static bool check_offload(const struct options *options, struct error *error)
{
	unsigned backend = options->config.settings.offload_backend;
	bool names_pigasus = false;
	for (size_t i = 0; i < options->port_count; i++)
		names_pigasus |= strcmp(options->ports[i], PIGASUS_PORT_NAME) == 0;
	if (options->capture && (backend > OFFLOAD_NONE || options->task == TASK_PROBE_OFFLOAD))
		return error_set(error, "a capture has no card to offload to; give ports with -i");
	if ((names_pigasus || backend == OFFLOAD_PIGASUS) && options->is_inline)
		return error_set(
			error, "the Pigasus card cannot run inline: its released bitstream takes no verdict, "
			       "and never sends on a frame that it hands to the host");
	if (backend != OFFLOAD_AUTO && names_pigasus != (backend == OFFLOAD_PIGASUS))
		return error_set(error, "offload.backend pigasus and -i " PIGASUS_PORT_NAME " go together");
	return true;
}

static bool check_pairs(const struct options *options, struct error *error)
{
	if (options->port_count > 1 && options->port_count % PAIR_PORTS)
		return error_set(error, "give one -i for a passive sensor, or two for each inline pair");
	if (options->port_count > MAX_PORTS)
		return error_set(error, "at most %d pairs of ports fit in one weir", MAX_PORTS / PAIR_PORTS);
	for (size_t i = 0; i < options->port_count && !options->reads_queues; i++)
		if (strcmp(options->ports[i], NFQUEUE_PORT_NAME) == 0)
			return error_set(error, "name the firewall's queues with -q");
	for (size_t i = 0; i < options->port_count; i++)
		for (size_t j = 0; j < i; j++)
			if (strcmp(options->ports[i], options->ports[j]) == 0)
				return error_set(error,
						 "port %s is given twice; inline needs two different ports",
						 options->ports[i]);
	return true;
}

static bool check_traffic(const struct options *options, struct error *error)
{
	if (!check_offload(options, error))
		return false;
	if (!options->capture == !options->port_count)
		return error_set(error, "give either a capture with -r or ports with -i or -q; see --help");
	if (!check_pairs(options, error))
		return false;
	if (options->port_count == 1 && options->is_inline && !options->reads_queues)
		return error_set(error, "-Q cannot block anything on one port; give a second -i");
	const struct settings *settings = &options->config.settings;
	if (options->explain &&
	    (!options->capture || settings->worker_count + settings->overflow_workers > 1))
		return error_set(error, "--explain needs a capture, with -r, and one worker");
	if (options->explained_flows && !options->explain)
		return error_set(error, "--flow goes with --explain");
	if (options->is_daemon && options->capture)
		return error_set(error, "-D is for live traffic, and not for -r");
	if (options->out_capture && !(options->capture && options->is_inline))
		return error_set(error,
				 "-w writes what a capture would have forwarded, so it needs -r and -Q");
	return true;
}

bool options_name_rules(const struct options *options)
{
	return options->rule_path_count || options->extra_rule_path_count || options->config.rule_file_count;
}

static bool check(const struct options *options, struct error *error)
{
	const struct config *config = &options->config;
	if (options->task == TASK_PROBE_OFFLOAD)
		return check_traffic(options, error);
	if (options->task == TASK_PREFLIGHT)
		return options->port_count ? check_traffic(options, error)
					   : error_set(error, "--preflight checks ports; name them with -i");
	if (options->task == TASK_PLAN && (!options->capture || strcmp(options->capture, "-") == 0))
		return error_set(error, "--plan needs a sample of the traffic; name its file with -r");
	if (options->task == TASK_PLAN && !check_pairs(options, error))
		return false;
	if (options->task != TASK_RUN && options->task != TASK_CHECK && options->task != TASK_PLAN)
		return true;
	if (options->task == TASK_RUN && !check_traffic(options, error))
		return false;
	if (config->settings.overflow_first > config->settings.overflow_second)
		return error_set(error, "overflow.first must not be above overflow.second");
	if (options->has_no_detection && (options->rule_path_count || options->extra_rule_path_count))
		return error_set(error,
				 "--disable-detection loads no rules, so it does not go with -S or -s");
	return options_name_rules(options) || config->policy_path || options->has_no_detection ||
	       error_set(error, "no rules: name them with -S, or as `rule-files` in the configuration");
}

static bool take_configured_ports(struct options *options, struct error *error)
{
	const struct settings *settings = &options->config.settings;
	char *rest[PAIR_PORTS] = { options->sides[0] = heap_string(settings->port_first),
				   options->sides[1] = heap_string(settings->port_second) };
	size_t counts[PAIR_PORTS] = { 0 };
	for (bool more = true; more;) {
		more = false;
		for (size_t side = 0; side < PAIR_PORTS; side++) {
			/* A YAML list comes as [a,b]. Elsewhere a comma starts a device's arguments. */
			const char *separators = *options->sides[side] == '[' ? "[], " : " \t\n";
			const char *name = strtok_r(rest[side], separators, &rest[side]);
			if (name)
				*APPEND(options->ports, options->port_count) = name;
			counts[side] += name != NULL;
			more |= name != NULL;
		}
	}
	return options->port_count <= 1 || counts[0] == counts[1] ||
	       error_set(error, "port.first names %zu ports and port.second %zu; each pair needs one of each",
			 counts[0], counts[1]);
}

/* The firewall's queues are one port, and each queue has a worker. */
static bool take_queues(struct options *options, struct error *error)
{
	struct settings *settings = &options->config.settings;
	struct queue_numbers numbers;
	if (options->capture || options->port_count)
		return error_set(error, "-q reads from the firewall, so it does not go with -r or -i");
	if (!options->queues && (*settings->port_first || *settings->port_second))
		return error_set(error, "set either nfq.queues or port.first and port.second");
	if (options->queues && !config_set(&options->config, "nfq.queues", options->queues, "-q", error))
		return false;
	if (!queue_numbers_parse(settings->nfq_queues, &numbers, error))
		return error_prefix(error, "%s: ", options->queues ? "-q" : "nfq.queues");
	for (unsigned i = 0; settings->nfq_mode == NFQ_ROUTE && i < numbers.count; i++)
		if (numbers.all[i] == settings->nfq_route_queue)
			return error_set(error, "nfq.route-queue is %u, which weir reads itself",
					 numbers.all[i]);
	if (settings->nfq_mode == NFQ_REPEAT && !(settings->nfq_repeat_mark & settings->nfq_repeat_mask))
		return error_set(error, "nfq.repeat-mark has no bit of nfq.repeat-mask, so every packet "
					"would count as inspected");
	settings->worker_count = max_u64(settings->worker_count, numbers.count);
	*APPEND(options->ports, options->port_count) = NFQUEUE_PORT_NAME;
	options->is_inline = options->reads_queues = true;
	return true;
}

static bool choose_ports(struct options *options, struct error *error)
{
	bool is_unset = !options->capture && !options->port_count;
	if (options->queues || (is_unset && *options->config.settings.nfq_queues))
		return take_queues(options, error);
	if ((is_unset || (options->task == TASK_PLAN && !options->port_count)) &&
	    !take_configured_ports(options, error))
		return false;
	options->is_inline |= options->port_count >= PAIR_PORTS;
	return true;
}

static bool translate(struct options *options, struct error *error)
{
	struct translation translation = { .config = &options->config,
					   .root = options->config.suricata,
					   .capture_section = options->capture_section,
					   .interfaces = options->ports,
					   .interface_count = options->port_count,
					   .reads_capture = options->capture,
					   .error = error };
	bool good = suricata_translate(&translation);
	options->eal = translation.eal;
	options->eal_count = translation.eal_count;
	if (!options->capture_section)
		return good;
	free(options->ports);
	options->ports = translation.ports;
	options->port_count = translation.port_count;
	if (translation.filter && !options->filter)
		extend_words(&options->filter, translation.filter);
	return good && (translation.port_count == 1 || *translation.copy_mode ||
			error_set(error, "weir watches one interface; name it with --%s=NAME",
				  options->capture_section));
}

/* Flags that mean nothing without a suricata.yaml find it where Suricata would. */
static bool take_usual_file(struct options *options, struct error *error)
{
	return options->config_path_count || !options->needs_config_file ||
	       config_load(&options->config, SURICATA_YAML, error);
}

bool options_parse(struct options *options, int argc, char **argv, struct error *error)
{
	*options = (struct options){ .dialect = DIALECTS, .argc = argc, .argv = argv };
	config_init(&options->config);
	/* Each step overrides those before it. */
	if (!scan(options, argc, argv, take_file, error) || !take_usual_file(options, error) ||
	    !scan(options, argc, argv, take_option, error) || !translate(options, error) ||
	    !scan(options, argc, argv, take_setting, error))
		return false;
	for (int i = optind; i < argc; i++)
		*APPEND(options->eal, options->eal_count) = argv[i];
	if (!choose_ports(options, error))
		return false;
	return check(options, error);
}

void options_fini(struct options *options)
{
	config_fini(&options->config);
	free(options->ports);
	free(options->queues);
	free(options->sides[0]);
	free(options->sides[1]);
	free(options->rule_paths);
	free(options->config_paths);
	free(options->candidate_paths);
	free(options->extra_rule_paths);
	free(options->filter);
	free(options->eal);
}
