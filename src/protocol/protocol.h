/*
 * Application protocols. A parser turns a flow's bytes into messages, and a message offers named fields. The
 * rule language learns its buffer keywords from the field tables, so a protocol is one file and one row in
 * protocol/table.c. Parsers know nothing of rules, and give the same fields wherever segments end.
 */
#pragma once

#include "base/arena.h"
#include "base/counters.h"
#include "base/error.h"
#include "base/limit.h"
#include "base/settings.h"
#include "decode/packet.h"

enum dialect { DIALECT_SURICATA, DIALECT_SNORT2, DIALECT_SNORT3, DIALECTS };
enum { IN_SURICATA = 1, IN_SNORT2 = 2, IN_SNORT3 = 4, IN_SNORT = IN_SNORT2 | IN_SNORT3, IN_ALL = 7 };

struct named_number {
	const char *name; /* NULL ends a table */
	uint32_t number;
};

enum field_kind {
	FIELD_TEXT,   /* a buffer for contents */
	FIELD_LIST,   /* several buffers, such as each certificate; a rule needs one of them to match */
	FIELD_STREAM, /* a buffer that arrives in pieces, through message_stream() */
	FIELD_NUMBER, /* one uint64_t or more; the keyword takes a comparison such as `>5`, which one must
			 meet */
	FIELD_TEST,   /* a keyword with a syntax of its own, through `parse` and `test` */
};

enum { FIELD_ARGUMENT_SIZE = 256, MAX_PROTOCOL_FIELDS = 64, MAX_PROTOCOLS = 64, MAX_FIELDS = 384 };
/* No protocol has more FIELD_STREAM rows, so a message can have all of its own open at once. */
enum { MESSAGE_STREAMS = 5 };

/* Rows of different protocols with the same name are one field to rules: file.data, ja3.hash. */
struct field {
	const char *name;
	/* Sticky keywords that select it, by enum dialect, separated by spaces. NULL: only the name, in
	 * Suricata. */
	const char *keywords[DIALECTS];
	/* Keywords that move the content before them here, in Suricata and Snort 2: "http_uri". */
	const char *modifiers[DIALECTS];
	const char *pcre_flags[DIALECTS]; /* letters that do the same for a pcre: "U" */
	enum field_kind kind;
	uint8_t directions;    /* ON_ bits of the messages that can have it */
	bool is_repeated;      /* responses repeat their request's. A rule that reads only such fields is for
				  requests */
	bool is_expensive;     /* to get, so it is never a rule's fast pattern */
	bool takes_parameter;  /* as in Snort 3's `http_header:field user-agent` */
	const char *event_key; /* where record_fields() logs it, as "sip.method"; NULL for nowhere */
	/* FIELD_TEST: `argument` is FIELD_ARGUMENT_SIZE zeroed, aligned bytes; `value` is what `get` gave. */
	bool (*parse)(const char *text, enum dialect dialect, void *argument, struct error *error);
	bool (*test)(const void *argument, struct span value);
	const struct named_number *names; /* FIELD_NUMBER, optional: words that rules may give for values */
	const char *help;
};

struct parse;
struct message;
struct message_state;

struct field_request {
	unsigned field;	       /* index into the protocol's table */
	unsigned index;	       /* FIELD_LIST: which one, from 0 */
	const char *parameter; /* the keyword's argument if `takes_parameter`, else NULL */
};

/*
 * Gives a field that has been announced, or false if the message has none. The bytes lie in the input, the
 * parser's state or parse_scratch(), and must last until the message_ call that asked for them returns. It is
 * called only for what some rule wants, so normalising belongs here, not in the parser.
 */
typedef bool field_get_fn(struct parse *parse, struct message *message, const struct field_request *request,
			  struct span *value);

/* A request, a response or the like. The parser embeds it in its state, or on its stack. It may not move. */
struct message {
	field_get_fn *get;
	uint64_t ready;		     /* bits of the fields announced */
	struct message_state *state; /* the engine's */
	const struct file *file;     /* the latest that it has opened */
	uint64_t events;	     /* bits of those reported; see protocol/events.h */
	uint8_t service;
	uint8_t direction;
	bool is_bare;	 /* it only carries an event, and has no record */
	bool big_endian; /* for the `dce` option of byte_test and its kin */
};

enum probe { PROBE_NO, PROBE_MORE, PROBE_YES, PROBE_REVERSED /* yes, and the flow's client is the server */ };
enum { MAX_PROBE_BYTES = 256, ON_TCP = 1, ON_UDP = 2 };

/*
 * A direction's next bytes that may reach the parser late, and joined. It would announce nothing for them,
 * and at most pass them unchanged to the streams that it has just given all of its input.
 */
struct deferrable {
	uint64_t len;
	bool ends_with_line; /* before a line feed, if that comes sooner */
};

/* What the logs want, all together. */
struct record_plan {
	uint64_t services; /* bits of the protocols whose records are logged */
	bool has_anomalies, has_files;
	uint8_t file_contents;	     /* what logs want of each file; see file_contents.h */
	struct file_sink *file_sink; /* NULL unless files are stored */
	const char *proxy_header;    /* in which a proxy names its client; NULL unless a log asks */
	uint32_t options[MAX_PROTOCOLS];
};

/* One call into a parser. */
struct parse {
	const struct settings *settings;
	struct arena *arena;
	struct counters *counters;
	struct protocol_worker *worker;
	const struct parse_sink *sink;
	const uint64_t *wanted;		 /* by protocol: the fields that the sink reads */
	const uint64_t *wanted_in_force; /* the same without a candidate's rules; NULL if none is tried */
	void *state;	      /* the protocol's `state_size` bytes, zeroed at first, kept with the flow */
	address_t address[2]; /* the client's, then the server's */
	bool is_mirrored;     /* what it announces holds only for other mirrored flows */
	uint16_t port[2];
	uint64_t time_us;
	uint8_t ip_proto;
	uint8_t service;
	uint8_t direction;
	bool is_finishing; /* the flow or its protocol is over, so what is still open was cut short */
	bool midstream;	   /* this direction's first bytes were missed */
	int64_t inflated;  /* by this packet, less what its length pays for; the engine zeroes it */

	/* Set by the parser, and acted on when it returns. */
	bool is_encrypted; /* kept across calls: the flow is ciphertext, so raw rules skip it. Clear it to go
			    * back.
			    */
	uint8_t limit;	   /* enum limit: one that was met, and counted */
	bool hand_over;	   /* this protocol has ended: probe afresh from the first byte not consumed */
	const char *next_protocol;    /* with `hand_over`: skip probing, and use this one */
	void *legacy;		      /* with `next_protocol`: what that protocol's `inherit` takes over */
	struct deferrable deferrable; /* optional; set it before message_stream(), which may shorten it */

	struct record_plan records; /* constant */
};

/* Some bytes will not be inspected as their receiver reads them. Honest traffic must never get here. */
static inline void parse_meet_limit(struct parse *parse, enum limit limit)
{
	counter_add(parse->counters, limit_table[limit].counter, 1);
	parse->limit = limit;
}

enum { MAX_RESTATED_HEAD = 96 * 1024 };
struct builder;

struct protocol {
	const char *name; /* as in EVE's app_proto */
	/* What rule headers, `service` and `app-layer-protocol` call it, separated by spaces. Names may be
	 * shared. */
	const char *rule_names;
	uint8_t transports; /* ON_TCP, ON_UDP */
	uint16_t port; /* the usual one, if `probe` looks for it; `protocols.ports` can then add others */
	const struct field *fields;
	unsigned field_count;
	const struct record_type *record; /* optional; see protocol/record/record.h */
	const char *const *events;	  /* optional; see protocol/events.h */
	unsigned event_count;
	size_t state_size;
	/* Sees a direction's first bytes, again as more come, up to MAX_PROBE_BYTES. `state` is NULL. */
	enum probe (*probe)(const struct parse *parse, struct span bytes);
	/* Takes a datagram or the next bytes of a stream. Consumes them all, unless it hands over. */
	size_t (*parse)(struct parse *parse, struct span bytes);
	/*
	 * Optional, for a protocol that encrypts: takes a direction's next bytes in place of `parse`, if they
	 * bring nothing to report. A stream is asked only while it is `is_encrypted`. If it returns false, or
	 * was given a datagram, nothing has changed.
	 */
	bool (*skip)(void *state, enum direction direction, struct span bytes);
	/* Optional: bytes of this direction were lost. */
	void (*gap)(struct parse *parse, uint64_t len);
	/* Optional: this direction was closed. Bytes may yet follow. */
	void (*close)(struct parse *parse);
	/* Optional: the flow is over. Ends each open message and frees what hangs off the state. */
	void (*finish)(struct parse *parse);
	/* Optional: every flow is over. Frees what it keeps in the worker. */
	void (*flush)(struct parse *parse);
	/* Optional: takes the last protocol's `legacy`. If `state` is NULL there was no room, so it only
	 * frees it. */
	void (*inherit)(struct parse *parse, void *legacy);
	/* Optional: the message that this direction is in the middle of, or NULL. Alerts show its fields. */
	struct message *(*open_message)(void *state, enum direction direction);
	/*
	 * Optional, for flows that have left the cache. The first gives the message that this direction's
	 * next bytes will need, if any, without reading it. Once that has come, the second asks for what else
	 * `len` bytes will.
	 */
	struct message *(*next_message)(void *state, enum direction direction);
	void (*prefetch)(const void *state, enum direction direction, size_t len);
	/*
	 * Optional, where Snort 3 shows raw rules one record at a time: how many bytes of this direction's
	 * present record have been parsed. UINT64_MAX unless both ends are known to keep to these records.
	 */
	uint64_t (*record_progress)(const void *state, enum direction direction);
	/*
	 * Optional, for evidence: writes a message with this body, and what it answers, by direction, as they
	 * could have been sent on a new connection. Each has room for the body and MAX_RESTATED_HEAD more.
	 */
	void (*restate)(const struct message *message, struct span body, struct builder *out);
	bool is_probed_both_ways; /* `probe` knows the first bytes of either side */
	bool has_one_counter;	  /* in Suricata's stats, though it has two transports */
	bool joins_datagrams;	  /* over UDP, a message may span several */
	bool has_urgent_data;	  /* honest senders use TCP's, between commands */
};

/* What parsers call, and their caller implements. The functions below say what each must do. */
struct parse_sink {
	void (*begin)(struct parse *parse, struct message *message); /* optional */
	void (*fields)(struct parse *parse, struct message *message, uint64_t fields);
	void (*stream)(struct parse *parse, struct message *message, unsigned field, struct span bytes);
	void (*stream_end)(struct parse *parse, struct message *message, unsigned field);
	void (*end)(struct parse *parse, struct message *message);
	void (*log)(struct parse *parse, struct message *message, const char *anomaly);
	void (*log_file)(struct parse *parse, struct message *message);
	bool (*sees_both_sides)(const struct parse *parse);
	bool (*may_go_on)(struct parse *parse);
	uint8_t *(*scratch)(struct parse *parse, size_t len);
};

static inline void message_begin(struct parse *parse, struct message *message, enum direction direction,
				 field_get_fn *get)
{
	*message = (struct message){ .get = get, .service = parse->service, .direction = (uint8_t)direction };
	if (parse->sink->begin)
		parse->sink->begin(parse, message);
}

/*
 * These fields, as BIT(index), are now final, present or not, and rules run on them. `get` must answer for
 * them until message_end(). Announce a field again when it has a new value, as file.name does for each file.
 */
static inline void message_fields(struct parse *parse, struct message *message, uint64_t fields)
{
	parse->sink->fields(parse, message, fields);
}

/* The next decoded bytes of a FIELD_STREAM, at most 64 KiB. Bytes passed on from the input are not copied. */
static inline void message_stream(struct parse *parse, struct message *message, unsigned field,
				  struct span bytes)
{
	parse->sink->stream(parse, message, field, bytes);
}

/* That stream is complete. More bytes for the field begin another, such as the next attachment. */
static inline void message_stream_end(struct parse *parse, struct message *message, unsigned field)
{
	parse->sink->stream_end(parse, message, field);
}

/* Completes open streams, decides pending rules and frees the engine's state. Once for each message_begin().
 */
static inline void message_end(struct parse *parse, struct message *message)
{
	parse->sink->end(parse, message);
}

/* Logs the message's record, or else the event that `anomaly` names. Parsers go through record_log(). */
static inline void message_log(struct parse *parse, struct message *message, const char *anomaly)
{
	parse->sink->log(parse, message, anomaly);
}

/* Whether any rule reads one of these fields. A parser may skip the work of producing those that none does.
 */
static inline bool parse_wants(const struct parse *parse, uint64_t fields)
{
	return parse->wanted[parse->service] & fields;
}

/* False where only one direction passes this way, so that no answer will be seen. */
static inline bool parse_sees_both_sides(const struct parse *parse)
{
	return parse->sink->sees_both_sides(parse);
}

/* Whether the flow may take more time. Ask during work that is out of proportion to the input. */
static inline bool parse_may_go_on(struct parse *parse)
{
	return parse->sink->may_go_on(parse);
}

/* For `get`: room for a value, lasting until the message_ call returns. NULL past 1 MiB in one such call. */
static inline uint8_t *parse_scratch(struct parse *parse, size_t len)
{
	return parse->sink->scratch(parse, len);
}

/* The table. Index 0 stands for no protocol and is NULL. */

extern const struct protocol *const protocols[];
extern const unsigned protocol_count;

/* Bits of the protocols that rules call by this name; 0 if none. */
uint64_t protocol_named(const char *name);
/* What any of these protocols runs on: ON_TCP, ON_UDP. */
unsigned protocol_transports(uint64_t services);
/* Tries each protocol on a direction's first bytes. */
enum probe protocol_probe(const struct parse *parse, struct span bytes, uint8_t *service);

/* Whether a client's first bytes are a load balancer's PROXY header. If so, all of it is `len` bytes long. */
enum probe proxy_header_probe(struct span bytes, size_t *len);
struct span proxy_header_strip(struct span datagram);

/* What a worker's parsers share. */
struct protocol_worker *protocol_worker_create(const struct settings *settings);
void protocol_worker_destroy(struct protocol_worker *worker);

/* Fields across protocols, numbered from 0 by distinct name. */

unsigned field_count(void);
/* The first row with that number's name. */
const struct field *field_row(unsigned id);
/* Bits of the protocols that have it, and the ON_ bits of all its rows together. */
uint64_t field_services(unsigned id);
unsigned field_directions(unsigned id);
/* Its index in a protocol's table, or -1. */
int field_index(unsigned id, unsigned service);
