#include "detect/setup.h"

#include <stdlib.h>

#include "base/heap.h"
#include "detect/buffers.h"
#include "protocol/record/record.h"

/* Only its record knows a transaction's number. This one has no room for anything else. */
static bool transaction(const struct match *match, uint64_t *id)
{
	const struct detect *detect = match->user;
	struct record record = { .is_for_alert = true };

	if (!detect->message || detect->message->is_bare)
		return false;
	record_describe(detect->parse, detect->message, &record);
	*id = record.tx_id;
	return true;
}

/* One evaluation may search again for each place where an earlier content lies. */
static bool may_search(struct match *match)
{
	return detect_has_time(match->user, WORK_SEARCH);
}

void detect_init(struct detect *detect)
{
	const struct settings *settings = detect->settings;
	detect->match->user = detect;
	detect->match->view = buffers_view;
	detect->match->transaction = transaction;
	detect->match->may_search = detect->sink->has_time ? may_search : NULL;
	detect->kept = heap_zalloc(2 * settings->max_pending, sizeof *detect->kept);
	detect->values = heap_zalloc(SCRATCH_BYTES, 1);
	detect->raw.scratch = heap_zalloc(settings->stream_window + MAX_RULE_SPAN + MAX_CHUNK, 1);
	for (unsigned i = 0; i < MESSAGE_STREAMS; i++)
		detect->bodies[i].scratch =
			heap_zalloc(settings->body_window + MAX_RULE_SPAN + BODY_SLACK + MAX_CHUNK, 1);
}

void detect_fini(struct detect *detect)
{
	free(detect->kept);
	free(detect->values);
	free(detect->raw.scratch);
	for (unsigned i = 0; i < MESSAGE_STREAMS; i++)
		free(detect->bodies[i].scratch);
}

void detect_scratch_init(struct detect_scratch *scratch, const struct ruleset *ruleset)
{
	const struct rule_list *list = ruleset->list;
	scratch->activity = heap_zalloc(list->count, sizeof *scratch->activity);
	scratch->views = heap_zalloc(list->buffer_count * CACHED_INDEXES, sizeof *scratch->views);
	scratch->retries = heap_zalloc(list->count, sizeof *scratch->retries);
}

void detect_scratch_fini(struct detect_scratch *scratch)
{
	free(scratch->activity);
	free(scratch->views);
	free(scratch->retries);
}
