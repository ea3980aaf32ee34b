/*
 * The EVE logs that the settings ask for, each with its own place, event types and options.
 *
 * `output.eve-logs` is a list of words, which are the keys of Suricata's `eve-log` section:
 *
 *	to=dns.json dns dns.version=2 to="unix:/run/all events" alert alert.payload=yes community-id=yes
 *
 * `to` begins a log. A type's name turns it on, as does any of its options; `TYPE.enabled=no` turns it off. A
 * list is separated by commas. Within double quotes a backslash protects the next character.
 * `output.eve-types` adds such words to the main log, which the other `output` settings describe.
 */
#pragma once

#include "verdict/event.h"

/* The event types that are no protocol's. Protocols follow, at EVE_RECORDS + their index. */
enum eve_type {
	EVE_LOG, /* holds the options of the log itself */
	EVE_ALERT,
	EVE_DROP,
	EVE_LIMIT,
	EVE_ANOMALY,
	EVE_FILES,
	EVE_FLOW,
	EVE_NETFLOW,
	EVE_STATS,
	EVE_RECORDS,
	EVE_TYPES = EVE_RECORDS + MAX_PROTOCOLS,
};

/* Their options; eve_types.c says what each means. */
enum {
	LOG_COMMUNITY_ID,
	LOG_COMMUNITY_SEED,
	LOG_ETHERNET,
	LOG_METADATA,
	LOG_PREFIX,
	LOG_XFF,
	LOG_XFF_MODE,
	LOG_XFF_DEPLOYMENT,
	LOG_XFF_HEADER,
	LOG_VERSION,
	LOG_SHORT_IPV6,
	LOG_NATIVE
};
enum {
	ALERT_PAYLOAD,
	ALERT_PRINTABLE,
	ALERT_PAYLOAD_LENGTH,
	ALERT_STREAM_BYTES,
	ALERT_PACKET,
	ALERT_TAGGED,
	ALERT_VERDICT,
	ALERT_METADATA,
	ALERT_TRANSACTION,
	ALERT_FLOW,
	ALERT_RULE_METADATA,
	ALERT_RULE_TEXT
};
enum { DROP_ALERTS, DROP_FLOWS, DROP_VERDICT };
enum { ANOMALY_OF_PARSERS, ANOMALY_OF_DECODER, ANOMALY_OF_STREAMS, ANOMALY_PACKET_HEADER };
enum { FILES_DIGESTS, FILES_MAGIC };
enum { STATS_NULL_VALUES };

struct eve_log {
	const char *place; /* as for outlet_open() */
	bool is_main;
	bool writes[EVE_TYPES];
	struct record_options options[EVE_TYPES];
	struct record_options in_alerts[MAX_PROTOCOLS];
};

struct eve_logs {
	struct eve_log *items;
	size_t count;
	char *words[2]; /* own the text above */
};

static inline bool eve_log_has(const struct eve_log *log, enum eve_type type, unsigned option)
{
	return record_option_is_on(&log->options[type], option);
}

/* For the options under `alert.metadata`, all of which that can turn off. */
static inline bool eve_alert_shows(const struct eve_log *log, unsigned option)
{
	return eve_log_has(log, EVE_ALERT, ALERT_METADATA) && eve_log_has(log, EVE_ALERT, option);
}

/* With which the main log shows a transaction in an alert. */
struct record_options eve_alert_presets(unsigned service);
/* The most stream bytes that its alerts show as their payload. */
uint16_t eve_log_stream_bytes(const struct eve_log *log);
/* The kinds that it writes, as bits of enum anomaly_kind. */
unsigned eve_log_anomalies(const struct eve_log *log);

/* Call eve_logs_fini() whatever the result. */
bool eve_logs_read(struct eve_logs *logs, const struct settings *settings, struct error *error);
void eve_logs_fini(struct eve_logs *logs);
bool eve_logs_write(const struct eve_logs *logs, enum eve_type type);
/* Whether any log that writes the type has the option on. */
bool eve_logs_have(const struct eve_logs *logs, enum eve_type type, unsigned option);
struct record_plan eve_logs_plan(const struct eve_logs *logs);

/* Whether a word's key, such as `http` or `http.extended`, means anything. */
bool eve_log_knows(const char *key);
/* NULL for a protocol that has no record. */
const struct record_type *eve_type_of(enum eve_type type);
