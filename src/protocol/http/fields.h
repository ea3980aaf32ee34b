/* The fields of HTTP. Suricata and Snort shape some buffers differently, and those have a row for each. */
#pragma once

#include "protocol/file.h"
#include "protocol/value.h"

enum http_field {
	HTTP_REQUEST_BODY = FILE_FIELDS,
	HTTP_EVENTS,

	HTTP_METHOD,
	HTTP_URI,
	HTTP_RAW_URI,
	HTTP_REQUEST_LINE,
	HTTP_HOST,
	HTTP_RAW_HOST,
	HTTP_USER_AGENT,
	HTTP_REFERER,
	HTTP_ACCEPT,
	HTTP_ACCEPT_ENCODING,
	HTTP_ACCEPT_LANGUAGE,
	HTTP_REQUEST_HEADER,

	HTTP_PROTOCOL,
	HTTP_START,
	HTTP_HEADER,
	HTTP_RAW_HEADER,
	HTTP_HEADER_NAMES,
	HTTP_COOKIE,
	HTTP_CONNECTION,
	HTTP_CONTENT_LENGTH,
	HTTP_CONTENT_TYPE,

	HTTP_RESPONSE_LINE,
	HTTP_STATUS,
	HTTP_REASON,
	HTTP_LOCATION,
	HTTP_SERVER,
	HTTP_RESPONSE_HEADER,

	SNORT_STATUS,
	SNORT_REASON,
	SNORT_RAW_STATUS,
	SNORT_METHOD,
	SNORT_URI,
	SNORT_RAW_URI,
	SNORT_RAW_REQUEST,
	SNORT_VERSION,
	SNORT_HEADER,
	SNORT_RAW_HEADER,
	SNORT2_HEADER,
	SNORT2_RAW_HEADER,
	SNORT_COOKIE,
	SNORT_RAW_COOKIE,
	SNORT_TRUE_IP,
	SNORT_TRAILER,
	SNORT_RAW_TRAILER,
	SNORT_CLIENT_BODY,
	SNORT_RAW_BODY,
	HTTP1_FIELDS,

	HTTP2_HEADER_NAME = HTTP1_FIELDS,
	HTTP2_FRAME_TYPE,
	HTTP2_ERROR_CODE,
	HTTP2_PRIORITY,
	HTTP2_WINDOW,
	HTTP2_SETTINGS,
	HTTP2_FIELDS
};

/* What is announced when. Snort's rules may read a request's start line on its response. */
#define SNORT_LINE_FIELDS FIELD_RANGE(SNORT_METHOD, SNORT_VERSION)
#define SNORT_RESPONSE_FIELDS FIELD_RANGE(SNORT_STATUS, SNORT_TRUE_IP)
#define REQUEST_LINE_FIELDS                                                                                  \
	(FIELD_RANGE(HTTP_METHOD, HTTP_REQUEST_LINE) | BIT(HTTP_PROTOCOL) | SNORT_LINE_FIELDS)
#define REQUEST_FIELDS                                                                                       \
	(FIELD_RANGE(HTTP_METHOD, HTTP_CONTENT_TYPE) | FIELD_RANGE(SNORT_METHOD, SNORT_TRUE_IP))
#define RESPONSE_FIELDS (FIELD_RANGE(HTTP_PROTOCOL, HTTP_RESPONSE_HEADER) | SNORT_RESPONSE_FIELDS)
#define SURICATA_HEADER_FIELDS                                                                               \
	(FIELD_RANGE(HTTP_METHOD, HTTP_RESPONSE_HEADER) & ~REQUEST_LINE_FIELDS &                             \
	 ~FIELD_RANGE(HTTP_RESPONSE_LINE, HTTP_REASON))

extern const struct field http_fields[HTTP2_FIELDS];

/* These refuse a Snort 3 keyword's options if they would be ignored. */
bool http_check_uri_options(const char *text, enum dialect dialect, void *argument, struct error *error);
bool http_check_header_options(const char *text, enum dialect dialect, void *argument, struct error *error);
bool http_check_options(const char *text, enum dialect dialect, void *argument, struct error *error);

struct http_message;

bool http_get_suricata(struct parse *parse, const struct http_message *message,
		       const struct field_request *request, struct span *value);
bool http_get_snort(struct parse *parse, const struct http_message *message,
		    const struct field_request *request, struct span *value);
