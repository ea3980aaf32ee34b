#include "output/stats_log.h"

#include <jansson.h>
#include <limits.h>
#include <time.h>

#include "base/heap.h"

enum { MINUTE_S = 60, HOUR_S = 60 * MINUTE_S, DAY_S = 24 * HOUR_S };

#define RULE "------------------------------------------------------------------------------------\n"
#define ROW "%-45s | %-25s | "

// NOLINTNEXTLINE(misc-no-recursion): as deep as a counter's name has dots
static void print_rows(json_t *object, const char *prefix, FILE *out)
{
	const char *key;
	json_t *value;
	json_object_foreach(object, key, value)
	{
		char name[NAME_MAX];
		snprintf(name, sizeof name, "%s%s%s", prefix, key, json_is_object(value) ? "." : "");
		if (json_is_object(value))
			print_rows(value, name, out);
		else if (*prefix && json_integer_value(value))
			fprintf(out, ROW "%lld\n", name, "Total", json_integer_value(value));
	}
}

/* The rows are read from the `stats` event, so that the two always have the same names. */
void stats_log_format(struct text *text, const struct stats *stats)
{
	struct text event = { 0 };
	text_put(&event, "{");
	stats_format(&event, stats, STATS_NATIVE | STATS_SURICATA);
	text_put(&event, "}");
	json_t *root = json_loadb(event.data, event.len, 0, NULL);

	char *table, date[sizeof "12/31/2000 -- 23:59:59"];
	size_t len;
	FILE *out = heap_stream(&table, &len);
	const time_t now = (time_t)(stats->time_us / US_PER_S);
	const unsigned up = (unsigned)stats->uptime_s;
	strftime(date, sizeof date, "%m/%d/%Y -- %T", localtime_r(&now, &(struct tm){ 0 }));
	fprintf(out, RULE "Date: %s (uptime: %ud, %02uh %02um %02us)\n" RULE ROW "Value\n" RULE, date,
		up / DAY_S, up % DAY_S / HOUR_S, up % HOUR_S / MINUTE_S, up % MINUTE_S, "Counter", "TM Name");
	print_rows(json_object_get(root, "stats"), "", out);
	fclose(out);
	text_add(text, table, len);
	free(table);
	json_decref(root);
	free(event.data);
}
