#include "protocol/logged.h"

#include <stdlib.h>

#include "base/json.h"
#include "protocol/record/record.h"
#include "test.h"

static struct text lines;
static struct record_options options;

void log_begin(struct parse *parse, uint32_t on)
{
	lines.len = 0;
	options.on = on;
	for (unsigned i = 0; i < MAX_RECORD_OPTIONS; i++)
		options.text[i] = "";
	parse->records = (struct record_plan){ .services = UINT64_MAX, .has_anomalies = true };
	for (unsigned service = 0; service < protocol_count; service++)
		parse->records.options[service] = on;
}

void log_add(struct parse *parse, struct message *message, const char *anomaly)
{
	struct record record = { malloc(MAX_RECORD_BYTES), .room = MAX_RECORD_BYTES };
	struct text line = { 0 };

	assert_non_null(record.data);
	if (anomaly) {
		text_put(&line, anomaly);
	} else {
		record_describe(parse, message, &record);
		json_open(&line, NULL, '{');
		if (record_write(&line, record_span(&record), &options))
			json_close(&line, '}');
		else
			line.len = 0;
	}
	for (size_t i = 0; i < line.len; i++)
		text_add(&lines, line.data[i] == '"' ? "'" : &line.data[i], 1);
	text_put(&lines, line.len ? "\n" : "");
	text_fini(&line);
	free(record.data);
}

char *log_copy(void)
{
	return strndup(lines.len ? lines.data : "", lines.len);
}
