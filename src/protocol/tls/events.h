/* The events of TLS, by Suricata's names. */
#pragma once

#include "protocol/events.h"
#include "protocol/tls/hello.h"

/* docs/compatibility.md says why the last five are never raised. */
#define TLS_EVENT_LIST(X)                                                                                    \
	X(INVALID_SSLV2_HEADER)                                                                              \
	X(INVALID_TLS_HEADER)                                                                                \
	X(INVALID_RECORD_VERSION)                                                                            \
	X(INVALID_RECORD_TYPE)                                                                               \
	X(INVALID_RECORD_LENGTH)                                                                             \
	X(INVALID_SSL_RECORD)                                                                                \
	X(INVALID_HANDSHAKE_MESSAGE)                                                                         \
	X(HANDSHAKE_INVALID_LENGTH)                                                                          \
	X(INVALID_ALERT_MESSAGE)                                                                             \
	X(HEARTBEAT_MESSAGE)                                                                                 \
	X(INVALID_HEARTBEAT_MESSAGE)                                                                         \
	X(OVERFLOW_HEARTBEAT_MESSAGE)                                                                        \
	X(DATALEAK_HEARTBEAT_MISMATCH)                                                                       \
	X(MULTIPLE_SNI_EXTENSIONS)                                                                           \
	X(INVALID_SNI_TYPE)                                                                                  \
	X(INVALID_SNI_LENGTH)                                                                                \
	X(INVALID_CERTIFICATE)                                                                               \
	X(CERTIFICATE_INVALID_LENGTH)                                                                        \
	X(CERTIFICATE_INVALID_DER)                                                                           \
	X(CERTIFICATE_INVALID_VERSION)                                                                       \
	X(CERTIFICATE_INVALID_SERIAL)                                                                        \
	X(CERTIFICATE_INVALID_ALGORITHMIDENTIFIER)                                                           \
	X(CERTIFICATE_INVALID_ISSUER)                                                                        \
	X(CERTIFICATE_INVALID_VALIDITY)                                                                      \
	X(CERTIFICATE_INVALID_DATE)                                                                          \
	X(CERTIFICATE_INVALID_SUBJECT)                                                                       \
	X(CERTIFICATE_INVALID_X509NAME)                                                                      \
	X(CERTIFICATE_INVALID_EXTENSIONS)                                                                    \
	X(ERROR_MESSAGE_ENCOUNTERED)                                                                         \
	X(CERTIFICATE_MISSING_ELEMENT)                                                                       \
	X(CERTIFICATE_UNKNOWN_ELEMENT)                                                                       \
	X(CERTIFICATE_INVALID_STRING)                                                                        \
	X(TOO_MANY_RECORDS_IN_PACKET)

enum tls_event {
#define X(name) TLS_##name,
	TLS_EVENT_LIST(X)
#undef X
		TLS_EVENT_COUNT
};

extern const char *const tls_events[TLS_EVENT_COUNT];

/* What is wrong with each, as BIT(event). */
uint64_t tls_audit_hello(const struct hello *hello);
uint64_t tls_audit_chain(struct span chain);
