/* JSON answers as a person reads them. Text from a rule or from the wire must never drive the terminal. */
#pragma once

#include <jansson.h>
#include <stdio.h>

typedef void view_fn(json_t *message, FILE *out);

/* One line, in ASCII. */
view_fn view_json;
/* Replaces control characters but for tabs and line ends, and ends the last line. */
void view_line(const char *text, FILE *out);
/* A string from the wire, in the notation of `content`: anything but printable ASCII is hexadecimal. */
void view_bytes(const json_t *string, FILE *out);
/* The `ADDRESS:PORT` of `src_ip` and `src_port`, or their kin, padded to a width. */
void view_end(const json_t *flow, const char *address_key, const char *port_key, int width, FILE *out);
void view_protocol(const json_t *flow, int width, FILE *out);
void view_time(double seconds, FILE *out);

/* A member that is missing or of another type gives 0, or "". */
double member_number(const json_t *object, const char *key);
const char *member_text(const json_t *object, const char *key);
