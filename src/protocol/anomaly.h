/* The `app-layer-event` keyword. Its field's value is a uint64_t of ANOMALY_BIT()s. */
#pragma once

#include "protocol/protocol.h"

enum anomaly {
#define ANOMALY(protocol, event) ANOMALY_##protocol##_##event,
#include "protocol/anomalies.def"
#undef ANOMALY
	ANOMALIES
};

#define ANOMALY_BIT(id) BIT(ANOMALY_##id)

#define ANOMALY_FIELD_ROW                                                                                    \
	{                                                                                                    \
		"app-layer-event", .kind = FIELD_TEST, .directions = ON_BOTH, .parse = anomaly_parse,        \
				   .test = anomaly_test,                                                     \
				   .help = "an oddity that the parser met, such as http.missing_host_header" \
	}

bool anomaly_parse(const char *text, enum dialect dialect, void *argument, struct error *error);
bool anomaly_test(const void *argument, struct span value);
