/* What the QUIC parser offers, to rules and to its record. */
#pragma once

#include "protocol/quic/google.h"
#include "protocol/tls/record.h"

struct quic_message {
	struct message message;
	struct span version;
	struct span hello_bytes;
	struct hello hello; /* `random` is NULL without one */
	struct google_hello google;
	uint32_t number; /* in its flow */
};

extern const struct record_type quic_record;
