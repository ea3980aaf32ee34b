/* SMTP's fields, events and log options, which its envelope and its mail both supply. */
#pragma once

#include "protocol/file.h"

enum smtp_field {
	SMTP_COMMAND = FILE_FIELDS,
	SMTP_COMMAND_DATA,
	SMTP_HELO,
	SMTP_MAIL_FROM,
	SMTP_RCPT_TO,
	EMAIL_FROM,
	EMAIL_TO,
	EMAIL_CC,
	EMAIL_SUBJECT,
	EMAIL_DATE,
	EMAIL_MESSAGE_ID,
	EMAIL_MAILER,
	EMAIL_RECEIVED,
	EMAIL_URL,
	SMTP_EVENT,
	SMTP_FIELDS
};

/* Suricata spells these in capitals, and anomaly records keep its spelling. */
#define SMTP_EVENTS(X)                                                                                       \
	X(INVALID_REPLY)                                                                                     \
	X(UNABLE_TO_MATCH_REPLY_WITH_REQUEST)                                                                \
	X(MAX_COMMAND_LINE_LEN_EXCEEDED)                                                                     \
	X(MAX_REPLY_LINE_LEN_EXCEEDED)                                                                       \
	X(TRUNCATED_LINE)                                                                                    \
	X(INVALID_PIPELINED_SEQUENCE)                                                                        \
	X(BDAT_CHUNK_LEN_EXCEEDED)                                                                           \
	X(NO_SERVER_WELCOME_MESSAGE)                                                                         \
	X(TLS_REJECTED)                                                                                      \
	X(DATA_COMMAND_REJECTED)                                                                             \
	X(FAILED_PROTOCOL_CHANGE)                                                                            \
	X(DUPLICATE_FIELDS)                                                                                  \
	X(UNPARSABLE_CONTENT)                                                                                \
	X(MIME_PARSE_FAILED)                                                                                 \
	X(MIME_MALFORMED_MSG)                                                                                \
	X(MIME_INVALID_BASE64)                                                                               \
	X(MIME_INVALID_QP)                                                                                   \
	X(MIME_LONG_LINE)                                                                                    \
	X(MIME_LONG_ENC_LINE)                                                                                \
	X(MIME_LONG_HEADER_NAME)                                                                             \
	X(MIME_LONG_HEADER_VALUE)                                                                            \
	X(MIME_LONG_BOUNDARY)                                                                                \
	X(MIME_LONG_FILENAME)

#define SMTP_EVENT_ID(name) EVENT_##name,
enum smtp_event { SMTP_EVENTS(SMTP_EVENT_ID) };

enum smtp_option { SMTP_LOG_EXTENDED, SMTP_LOG_CUSTOM, SMTP_LOG_MD5 };
