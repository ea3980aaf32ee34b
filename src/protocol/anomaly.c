#include "protocol/anomaly.h"

#include "protocol/text.h"

static_assert(ANOMALIES <= 64, "a set of anomalies is one word");

static const char *const names[ANOMALIES] = {
#define ANOMALY(protocol, event) #protocol "." #event,
#include "protocol/anomalies.def"
#undef ANOMALY
};

bool anomaly_parse(const char *text, enum dialect dialect, void *argument, struct error *error)
{
	for (unsigned id = 0; id < ANOMALIES; id++) {
		if (span_equal_nocase(text_trim(text_of_string(text)), text_of_string(names[id]))) {
			*(uint64_t *)argument = BIT(id);
			return true;
		}
	}
	return error_set(error, "no parser reports the event \"%s\"", text);
}

bool anomaly_test(const void *argument, struct span value)
{
	return load_le64(value.data) & *(const uint64_t *)argument;
}
