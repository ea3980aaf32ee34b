#include "output/eve_log.h"

#include <stdlib.h>
#include <strings.h>

#include "base/heap.h"
#include "base/json.h"
#include "protocol/file_record.h"
#include "protocol/text.h"

/* With the rest of an alert, this stays within half of the smallest queue. */
enum { MAX_STREAM_BYTES = 16 * 1024 };

#define YES_WORDS "yes,true,on,1"
#define NO_WORDS "no,false,off,0"

static void set_option(struct record_options *options, unsigned option, const char *text)
{
	const bool is_on = *text && !record_list_has(NO_WORDS ",none", span_of(text));
	options->text[option] = text;
	options->on = (options->on & ~BIT(option)) | (is_on ? BIT(option) : 0);
}

static const char *preset_of(const struct record_option *option, bool is_main)
{
	return is_main && option->main_preset ? option->main_preset : option->preset;
}

static struct record_options alert_presets(const struct record_type *type, bool is_main)
{
	struct record_options options = { 0 };
	for (unsigned i = 0; type && i < type->option_count; i++)
		set_option(&options, i,
			   type->options[i].is_on_in_alerts ? "yes" : preset_of(&type->options[i], is_main));
	return options;
}

struct record_options eve_alert_presets(unsigned service)
{
	return alert_presets(service ? protocols[service]->record : NULL, true);
}

static struct eve_log *add_log(struct eve_logs *logs, const char *place, bool is_main)
{
	struct eve_log *log = APPEND(logs->items, logs->count);
	log->place = place;
	log->is_main = is_main;
	log->writes[EVE_LOG] = true;
	for (enum eve_type id = 0; id < EVE_TYPES; id++) {
		const struct record_type *type = eve_type_of(id);
		for (unsigned i = 0; type && i < type->option_count; i++) {
			set_option(&log->options[id], i, preset_of(&type->options[i], is_main));
		}
		if (id >= EVE_RECORDS)
			log->in_alerts[id - EVE_RECORDS] = alert_presets(type, is_main);
	}
	return log;
}

/* Letter case does not count, and `_` is `-`. */
static bool is_same_name(const char *name, struct span typed)
{
	if (strlen(name) != typed.len)
		return false;
	for (size_t i = 0; i < typed.len; i++)
		if (ascii_lower(typed.data[i]) != (uint8_t)name[i] &&
		    !(strchr("-_", name[i]) && strchr("-_", typed.data[i])))
			return false;
	return true;
}

enum { NAMES_NOTHING = -2, NAMES_TYPE = -1 };

/* Which of the type's options the key names. */
static int option_named(const struct record_type *type, const char *key)
{
	struct span rest = span_of(key);
	if (!type)
		return NAMES_NOTHING;
	const struct span name = *type->name ? span_take_until(&rest, '.') : SPAN("");
	if (!is_same_name(type->name, name) && !(type->event_type && is_same_name(type->event_type, name)))
		return NAMES_NOTHING;
	if (*type->name && (!rest.len || is_same_name("enabled", rest)))
		return NAMES_TYPE;
	for (unsigned i = 0; i < type->option_count; i++)
		if (is_same_name(type->options[i].name, rest))
			return (int)i;
	return NAMES_NOTHING;
}

bool eve_log_knows(const char *key)
{
	for (enum eve_type id = 0; id < EVE_TYPES; id++)
		if (option_named(eve_type_of(id), key) != NAMES_NOTHING)
			return true;
	return false;
}

/* Bytes, or with a unit as in `4 KiB`. */
static bool read_size(const char *text, uint64_t *size)
{
	struct span rest = span_of(text);
	if (!text_take_number(&rest, size) || *size > UINT32_MAX)
		return false;
	rest = text_trim(rest);
	*size *= span_is_among(rest, "k kb kib") ? KIB : span_is_among(rest, "m mb mib") ? MIB : 1;
	return !rest.len || span_is_among(rest, "b k kb kib m mb mib");
}

static bool check_value(const struct record_option *option, const char *key, const char *value,
			struct error *error)
{
	struct span rest = span_of(value);
	uint64_t number;
	if (!option || record_list_has("yes,no", span_of(option->preset)))
		return record_list_has(YES_WORDS "," NO_WORDS, rest) ||
		       error_set(error, "`%s` takes yes or no, not \"%s\"", key, value);
	if (text_is_digit(*option->preset) && text_ends_with(span_of(option->preset), 'b'))
		return read_size(value, &number) ||
		       error_set(error, "`%s` takes a size such as 4kb, not \"%s\"", key, value);
	if (text_is_digit(*option->preset) && !option->choices)
		return (text_take_number(&rest, &number) && !rest.len && number <= UINT16_MAX) ||
		       error_set(error, "`%s` takes a number up to 65535, not \"%s\"", key, value);
	while (option->choices && rest.len)
		if (!record_list_has(option->choices, text_trim(span_take_until(&rest, ','))))
			return error_set(error, "`%s` takes %s, not \"%s\"", key, option->choices, value);
	return true;
}

/* `refused` are the types that the log has turned off, which a later option does not turn on again. */
static bool set_word(struct eve_log *log, bool refused[EVE_TYPES], const char *key, const char *value,
		     struct error *error)
{
	if (!eve_log_knows(key))
		return error_set(error, "no event type or option is called `%s`", key);
	for (enum eve_type id = 0; id < EVE_TYPES; id++) {
		const struct record_type *type = eve_type_of(id);
		const int option = option_named(type, key);
		if (option == NAMES_NOTHING)
			continue;
		if (!check_value(option == NAMES_TYPE ? NULL : &type->options[option], key, value, error))
			return false;
		if (option == NAMES_TYPE)
			refused[id] = record_list_has(NO_WORDS, span_of(value));
		else
			set_option(&log->options[id], (unsigned)option, value);
		log->writes[id] = !refused[id];
	}
	return true;
}

/* Cuts the next word out of the text, and takes its quotes off. NULL at the end. */
static char *take_word(char **text)
{
	char *word = *text + strspn(*text, " ,\t\r\n"), *in = word, *out = word;
	for (bool is_quoted = false; *in && (is_quoted || !text_is_space(*in)); in++) {
		if (*in == '"') {
			is_quoted = !is_quoted;
			continue;
		}
		in += is_quoted && *in == '\\' && in[1];
		*out++ = *in;
		if (*in == ',' && !memchr(word, '=', (size_t)(out - word))) {
			out--; /* a comma may separate types */
			break;
		}
	}
	*text = in + !!*in;
	*out = '\0';
	return in == word ? NULL : word;
}

/* `log` is the main one, or NULL for text that begins its own. */
static bool read_words(struct eve_logs *logs, struct eve_log *log, char *text, struct error *error)
{
	bool refused[EVE_TYPES] = { 0 };
	for (char *key; (key = take_word(&text));) {
		char *equals = strchr(key, '=');
		if (equals)
			*equals = '\0';
		if (equals && equals[1] && !strcasecmp(key, "to") && !(log && log->is_main)) {
			log = add_log(logs, equals + 1, false);
			memset(refused, 0, sizeof refused);
		} else if (!log) {
			return error_set(error, "a log begins with to=PLACE, not `%s`", key);
		} else if (!set_word(log, refused, key, equals ? equals + 1 : "yes", error)) {
			return false;
		}
	}
	return true;
}

/* The main log's words. A flag `output.TYPE` turns that type on. */
static char *main_words(const struct settings *settings)
{
	char *text;
	size_t len;
	FILE *out = heap_stream(&text, &len);
#define NUMBER(...)
#define SIZE(...)
#define CHOICE(...)
#define TEXT(...)
#define FLAG(member, key, preset, help) { (key), settings->member },
	const struct {
		const char *key;
		bool is_on;
	} flags[] = {
#include "base/all_settings.def"
	};
	for (size_t i = 0; i < COUNT_OF(flags); i++) {
		struct span key = span_of(flags[i].key);
		if (flags[i].is_on && span_equal(span_take_until(&key, '.'), SPAN("output")) &&
		    eve_log_knows((const char *)key.data))
			fprintf(out, "%s ", (const char *)key.data);
	}
	fprintf(out, "alert drop limit stats.enabled=%d community-id-seed=%u ", !*settings->output_stats_to,
		(unsigned)settings->output_community_seed);
	fprintf(out, "alert.payload=%d alert.packet=%d alert.metadata.rule.raw=%d %s",
		settings->output_payload, settings->output_packet, settings->output_rule,
		settings->output_eve_types);
	fclose(out);
	return text;
}

bool eve_logs_read(struct eve_logs *logs, const struct settings *settings, struct error *error)
{
	*logs = (struct eve_logs){ .words = { main_words(settings),
					      heap_string(settings->output_eve_logs) } };
	if (settings->output_eve && *settings->output_eve_to &&
	    !read_words(logs, add_log(logs, settings->output_eve_to, true), logs->words[0], error))
		return error_prefix(error, "output.eve-types: ");
	if (settings->output_stats_interval && *settings->output_stats_to)
		add_log(logs, settings->output_stats_to, true)->writes[EVE_STATS] = true;
	return read_words(logs, NULL, logs->words[1], error) || error_prefix(error, "output.eve-logs: ");
}

void eve_logs_fini(struct eve_logs *logs)
{
	free(logs->items);
	free(logs->words[0]);
	free(logs->words[1]);
}

bool eve_logs_write(const struct eve_logs *logs, enum eve_type type)
{
	for (size_t i = 0; i < logs->count; i++)
		if (logs->items[i].writes[type])
			return true;
	return false;
}

bool eve_logs_have(const struct eve_logs *logs, enum eve_type type, unsigned option)
{
	for (size_t i = 0; i < logs->count; i++)
		if (logs->items[i].writes[type] && eve_log_has(&logs->items[i], type, option))
			return true;
	return false;
}

uint16_t eve_log_stream_bytes(const struct eve_log *log)
{
	uint64_t size;
	return read_size(log->options[EVE_ALERT].text[ALERT_STREAM_BYTES], &size)
		       ? (uint16_t)min_u64(size, MAX_STREAM_BYTES)
		       : 0;
}

unsigned eve_log_anomalies(const struct eve_log *log)
{
	if (!log->writes[EVE_ANOMALY])
		return 0;
	return (eve_log_has(log, EVE_ANOMALY, ANOMALY_OF_PARSERS)
			? BIT(ANOMALY_APPLAYER) | BIT(ANOMALY_DETECTION)
			: 0) |
	       (eve_log_has(log, EVE_ANOMALY, ANOMALY_OF_DECODER) ? BIT(ANOMALY_DECODE) : 0) |
	       (eve_log_has(log, EVE_ANOMALY, ANOMALY_OF_STREAMS) ? BIT(ANOMALY_STREAM) : 0);
}

static unsigned file_contents_of(const struct eve_log *log)
{
	const char *list = log->options[EVE_FILES].text[FILES_DIGESTS];
	return (record_list_has(list, SPAN("md5")) ? DIGEST_MD5 : 0) |
	       (record_list_has(list, SPAN("sha1")) ? DIGEST_SHA1 : 0) |
	       (record_list_has(list, SPAN("sha256")) ? DIGEST_SHA256 : 0) |
	       (eve_log_has(log, EVE_FILES, FILES_MAGIC) ? CONTENTS_MAGIC : 0);
}

struct record_plan eve_logs_plan(const struct eve_logs *logs)
{
	struct record_plan plan = { 0 };
	for (size_t i = 0; i < logs->count; i++) {
		const struct eve_log *log = &logs->items[i];
		plan.has_anomalies |= eve_log_anomalies(log) & BIT(ANOMALY_APPLAYER);
		plan.has_files |= log->writes[EVE_FILES];
		plan.file_contents |= log->writes[EVE_FILES] ? file_contents_of(log) : 0;
		if (!plan.proxy_header && eve_log_has(log, EVE_LOG, LOG_XFF))
			plan.proxy_header = log->options[EVE_LOG].text[LOG_XFF_HEADER];
		for (unsigned service = 1; service < protocol_count; service++) {
			plan.services |= log->writes[EVE_RECORDS + service] ? BIT(service) : 0;
			plan.options[service] |=
				log->options[EVE_RECORDS + service].on | log->in_alerts[service].on;
		}
	}
	return plan;
}
