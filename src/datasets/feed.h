/* Reads a dataset's files, in the forms that feeds are published in. */
#pragma once

#include <time.h>

#include "datasets/contents.h"
#include "datasets/definition.h"

struct feed {
	struct contents *contents;
	uint64_t stamp;	   /* as feed_stamp() gave it before the reading */
	time_t written_at; /* the newest file's time; 0 if there is none */
	bool ends_within_line;
};

/* Each bad line is named in `report` and skipped, but the whole is refused if it has more than a few. */
bool feed_read(const struct set_definition *definition, struct feed *feed, FILE *report, struct error *error);
/* Changes whenever a file of the set does. */
uint64_t feed_stamp(const struct set_definition *definition);
