/* What the tests of HTTP, mail and FTP share. */
#pragma once

#include "protocol/recorder.h"
#include "protocol/wire.h"

#define TALK(name, server_port, ...)                                                                         \
	(&(const struct conversation){ name, ON_TCP, server_port, TURNS(__VA_ARGS__) })
#define HTTP(...) TALK("http", 80, __VA_ARGS__)
#define CRLF "\\x0d\\x0a" /* as the recorder writes it */

#define assert_field(talk, field, expected) assert_string_equal(recorded(talk, field), expected)
#define assert_event(talk, name, count)                                                                      \
	assert_int_equal(recorded_matches(talk, "app-layer-event", DIALECT_SURICATA, name), count)
#define assert_counted(talk, id, count)                                                                      \
	assert_int_equal(recorded_outcome(talk)->counters.value[COUNTER_##id], count)
