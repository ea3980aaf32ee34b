/* The `stats` object: every counter, nested by its dotted name. */
#include <stdlib.h>

#include "base/heap.h"
#include "base/json.h"
#include "output/format.h"

struct named_count {
	const char *name;
	uint64_t value;
};

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct named_count *)a)->name, ((const struct named_count *)b)->name);
}

void stats_format(struct text *text, const struct stats *stats)
{
	struct named_count counts[COUNTERS];
	for (enum counter id = 0; id < COUNTERS; id++)
		counts[id] = (struct named_count){ counter_table[id].name, stats->counters.value[id] };
	/* Sorting brings together the members of one object. */
	qsort(counts, COUNTERS, sizeof *counts, compare_names);

	struct record record = { heap_zalloc(1, MAX_RECORD_BYTES), .room = MAX_RECORD_BYTES };
	record_open(&record, "stats");
	record_number(&record, "uptime", stats->uptime_s);
	for (size_t i = 0; i < COUNTERS; i++)
		record_number(&record, counts[i].name, counts[i].value);
	record_write(text, record_span(&record), NULL);
	free(record.data);
}
