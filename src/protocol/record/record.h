/*
 * A protocol's log record: what its EVE events, and the alerts on its messages, say about a transaction.
 *
 * The worker does not format anything. It copies values into a `struct record`, each with a key and the
 * function that will format it, and the output thread turns that into JSON for every log that wants it.
 *
 * To give a protocol a record, point its `record` at a `struct record_type`, and call record_log() when a
 * transaction is complete. Without a `describe` function, the record is the fields that have an `event_key`.
 * With one, it is whatever that function adds:
 *
 *	static void describe(struct parse *parse, struct message *message, struct record *record)
 *	{
 *		record->tx_id = call->number;
 *		record_open(record, "rpc");                                  "rpc": {
 *		record_number(record, "request.opnum", call->opnum);           "request": {"opnum": 7,
 *		record_value(record, "request.uuid", call->uuid, as_uuid);                 "uuid": "…"},
 *		for (unsigned i = 0; i < call->name_count; i++)
 *			record_text(record, "names[]", call->names[i]);        "names": ["a", "b"],
 *		if (record_if(record, OPTION_EXTENDED)) {
 *			record_bool(record, "signed", call->is_signed);        "signed": true
 *			record_close(record);
 *		}
 *		record_close(record);                                        }
 *	}
 *
 * Keys are static strings. Dots nest, and a final `[]` adds to an array; record_open("list[]") adds an object
 * to one. Values that share an object or an array must come one after another.
 *
 * Where reading the bytes is real work, as for a DNS message, copy them whole with record_defer() and read
 * them on the output thread. Where a transaction spans messages, record_save() keeps the first half in the
 * parser's state, and record_append() adds it to the whole.
 */
#pragma once

#include "protocol/gather.h"

enum {
	MAX_RECORD_BYTES = 96 * 1024, /* a value that would pass this is left out, with all that follow it */
	MAX_RECORD_TEXT = 4096,	      /* longer values are cut */
	MAX_RECORD_OPTIONS = 16,
	MAX_RECORD_PARTS = 8,
};

/* What a log may be told about a record type, as `extended` in `http.extended=yes`. */
struct record_option {
	const char *name;
	const char *preset; /* "yes" or "no" makes it a flag. A list is separated by commas */
	const char *help;
	const char *choices;	 /* optional: all the values that it takes, separated by commas */
	const char *main_preset; /* optional: its preset in the log that `output.eve-to` names */
	bool is_on_in_alerts;	 /* the other options have their presets there */
};

/* One log's values for them, by their place in the table. */
struct record_options {
	uint32_t on; /* bits of those that are not empty, `no` or `none` */
	const char *text[MAX_RECORD_OPTIONS];
};

struct record {
	uint8_t *data; /* aligned as a pointer is */
	size_t len, room;
	uint32_t options; /* bits of those that are on in any log */
	bool is_for_alert;
	bool is_full;
	uint64_t tx_id; /* the transaction's number in its flow, from 0; `describe` sets it */
};

/*
 * An alert may ask at any time from message_begin() to message_end(), so say only what is known so far. Do
 * not change the parser's state.
 */
typedef void record_describe_fn(struct parse *parse, struct message *message, struct record *record);

struct record_type {
	const char *name;	/* in a log's list of types. Protocols may share it, and then its options */
	const char *event_type; /* NULL if that is the name. A log may call it so too */
	const char *help;	/* when it is logged */
	record_describe_fn *describe;
	const struct record_option *options;
	unsigned option_count;
	bool names_sender; /* the event's source is the message's sender; otherwise it is the client */
	/* Optional: whether a log's options make it the client after all. */
	bool (*names_client)(const struct record_options *options);
};

/* A parser that keeps anything only for its record should ask first. */
static inline bool record_is_logged(const struct parse *parse)
{
	return UNLIKELY(parse->records.services & BIT(parse->service));
}

/* Logs the message's transaction. `message` need not be open, but `describe` must be able to read it. */
static inline void record_log(struct parse *parse, struct message *message)
{
	if (record_is_logged(parse))
		message_log(parse, message, NULL);
}

/* On the output thread. Each appends one JSON value, by a json_ call (base/json.h) with a NULL key. */

struct text;
typedef void record_format_fn(struct text *out, struct span bytes);

record_format_fn as_text, as_hex, as_colon_hex, as_upper_colon_hex, as_base64;
record_format_fn as_address; /* 4 or 16 bytes, in network order */
record_format_fn as_uuid;    /* 16 bytes, in the order that they are written */
record_format_fn as_utf16;   /* little-endian, up to any NUL */
record_format_fn as_decimal; /* digits, as a number */
/* These read a uint64_t. The last takes it for seconds since 1970, and gives 2024-01-31T12:00:00. */
record_format_fn as_number, as_bool, as_date;

/* Appends members to the object that is open. False leaves the whole event out of this log. */
typedef bool record_write_fn(struct text *out, const struct span *parts,
			     const struct record_options *options);

static inline bool record_option_is_on(const struct record_options *options, unsigned option)
{
	return options->on & BIT(option);
}

/* Whether a list has this word, in any letter case. */
bool record_list_has(const char *list, struct span word);
/* Appends a record's members to the object that is open. False if this log leaves the event out. */
bool record_write(struct text *out, struct span record, const struct record_options *options);

/* What record_proxied_for() was given; no data if nothing. */
struct span record_proxy_clients(struct span record);

/* For `describe`. Bytes are copied. A span without data, or a NULL string, adds nothing. */

void record_value(struct record *record, const char *key, struct span bytes, record_format_fn *format);
void record_text(struct record *record, const char *key, struct span bytes);
void record_string(struct record *record, const char *key, const char *string);
void record_number(struct record *record, const char *key, uint64_t number);
/* A number with a format of its own, such as its name. */
void record_number_as(struct record *record, const char *key, uint64_t number, record_format_fn *format);
/* The number's name, or else `unknown-N`. */
void record_name(struct record *record, const char *key, const struct named_number *names, uint32_t number);
void record_bool(struct record *record, const char *key, bool value);
/* The message's announced fields that have an `event_key`, in the order of their table. */
void record_fields(struct parse *parse, struct message *message, struct record *record);

/* The value of the plan's `proxy_header`, for the logs' `xff` options. Call it before any other. */
void record_proxied_for(struct record *record, struct span addresses);

void record_open(struct record *record, const char *key);
/* True if some log has the option on. Then only such logs get what follows, up to a record_close(). */
bool record_if(struct record *record, unsigned option);
void record_close(struct record *record);

/* `write` will get copies of the parts. They are not cut at MAX_RECORD_TEXT. */
void record_defer(struct record *record, record_write_fn *write, const struct span *parts, unsigned count);

/* Replaces `saved` by what `describe` adds now. Free it with kept_clear(). */
void record_save(struct parse *parse, struct message *message, record_describe_fn *describe,
		 struct kept *saved);
/* An empty record, for the parser to fill and copy. It lasts until the next call, or record_save(). */
struct record record_part(struct parse *parse);
/* As kept_append(), but it meets no limit: a lack of room for a log is no reason to block the flow. */
bool record_keep(struct parse *parse, struct kept *kept, struct span bytes, size_t most);
/* Logs a record that is already built. */
void record_log_saved(struct parse *parse, struct span saved, uint64_t tx_id);
void record_append(struct record *record, struct span saved);

/* For the event log. Adds the message's record to one that has only `data`, `room` and `is_for_alert`. */
void record_describe(struct parse *parse, struct message *message, struct record *record);

static inline struct span record_span(const struct record *record)
{
	return (struct span){ record->data, record->len };
}
