/*
 * Stands in for the engine: plays a conversation to a parser and writes down every field it offers.
 *
 *   const struct conversation talk = { "dns", ON_UDP, 53, TURNS(CLIENT("..."), SERVER("...")) };
 *   assert_string_equal(recorded(&talk, "dns.query"), "example.com");
 */
#pragma once

#include "protocol/protocol.h"
#include "test.h"

struct turn {
	enum direction direction;
	struct span bytes;
	uint64_t gap; /* bytes lost before these */
	bool close;   /* the direction closes after these */
};

#define CLIENT(literal)                                                                                      \
	{                                                                                                    \
		TO_SERVER, SPAN(literal)                                                                     \
	}
#define SERVER(literal)                                                                                      \
	{                                                                                                    \
		TO_CLIENT, SPAN(literal)                                                                     \
	}
#define TURNS(...)                                                                                           \
	.turns = (const struct turn[]){ __VA_ARGS__ },                                                       \
	.turn_count = sizeof((const struct turn[]){ __VA_ARGS__ }) / sizeof(struct turn)

struct conversation {
	const char *protocol; /* its EVE name */
	uint8_t transport;    /* ON_TCP or ON_UDP */
	uint16_t port;	      /* the server's */
	const struct turn *turns;
	size_t turn_count;
	bool midstream, is_one_sided;
	const char *parameter;		 /* for fields that take one */
	const struct settings *settings; /* NULL for the defaults */
	struct protocol_worker *worker;
};

/* How a conversation left the parser. */
struct outcome {
	bool is_encrypted, uninspected;
	const char *protocol; /* the last one, after any hand-over; "" if none was recognised */
	unsigned messages;
	struct counters counters;
};

/*
 * Every value of a field, in order, joined by '|'. Numbers are decimal, a stream is one value, and bytes
 * outside printable ASCII read \xNN. The text lasts until the next call.
 *
 * On TCP this and the next two also play the conversation a byte at a time, and with each turn split at every
 * offset (at a spread of offsets, past 2 KiB), and fail the test if any field differs or memory is left over.
 */
const char *recorded(const struct conversation *conversation, const char *field);
/* Its records and anomalies, as log_copy() gives them. `options` are the bits of the record's options. */
const char *logged(const struct conversation *conversation, uint32_t options);
/* On how many messages a FIELD_TEST keyword holds; -1 if `argument` is refused. */
int recorded_matches(const struct conversation *conversation, const char *field, enum dialect dialect,
		     const char *argument);
const struct outcome *recorded_outcome(const struct conversation *conversation);

/* What protocol_probe() makes of a direction's first bytes: "dns", "dns reversed", "more" or "no". */
const char *probed(uint8_t transport, uint16_t server_port, enum direction direction, struct span bytes);
/* The same for a flow whose start was missed. */
const char *probed_midstream(uint16_t server_port, enum direction direction, struct span bytes);
