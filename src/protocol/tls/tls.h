/* What the TLS parser and its fields share. */
#pragma once

#include "protocol/tls/events.h"

enum tls_field {
	TLS_RANDOM = HELLO_FIELDS,
	TLS_RANDOM_TIME,
	TLS_RANDOM_BYTES,
	TLS_ALPN,
	TLS_VERSION,
	TLS_VERSION_CHOICE,
	TLS_STATE,
	TLS_CERTS,
	TLS_CHAIN_LEN,
	TLS_SUBJECT,
	TLS_ISSUER,
	TLS_ALT_NAMES,
	TLS_SERIAL,
	TLS_FINGERPRINT,
	TLS_SUBJECT_TEST,
	TLS_ISSUER_TEST,
	TLS_FINGERPRINT_TEST,
	TLS_NOT_BEFORE,
	TLS_NOT_AFTER,
	TLS_EXPIRED,
	TLS_VALID,
	TLS_EVENTS,
	TLS_FIELDS,
};

/* Steps of the handshake that `ssl_state` names. */
enum {
	STEP_CLIENT_HELLO = 1 << 0,
	STEP_SERVER_HELLO = 1 << 1,
	STEP_CLIENT_KEY_EXCHANGE = 1 << 2,
	STEP_SERVER_KEY_EXCHANGE = 1 << 3,
	STEP_UNKNOWN = 1 << 4,
};

enum { MAX_CHAIN = 64 };

/* One side's handshake is one message, so that a rule can test its hello and certificate together. */
struct handshake {
	struct message message;
	struct kept hello_bytes, chain;
	struct hello hello; /* `random` is NULL without one */
	uint16_t version;
	uint8_t steps;

	/* Rules ask for the items of a list in order, so each search goes on from the last. */
	struct span list_rest;
	unsigned list_field, list_index;
};

extern const struct field tls_fields[TLS_FIELDS];
field_get_fn tls_get;

/* What is known of both sides' handshakes, by direction. */
struct tls_session {
	struct span hello[2], chain[2];
	uint16_t version[2]; /* 0 without a hello */
	bool is_resumed;
};

struct tls_session tls_session_of(const struct parse *parse);
extern const struct record_type tls_record;
