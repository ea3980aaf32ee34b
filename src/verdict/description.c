#include "verdict/description.h"

#include <stdlib.h>

#include "base/heap.h"
#include "protocol/file_record.h"

/* For all of one packet's records. Alerts that find it full keep what they have. */
enum { DESCRIPTION_BYTES = 1 << 20 };

struct description {
	struct transaction transaction;
	const struct message *message; /* only compared */
	uint32_t file_count;	       /* of the message, when it was described */
	uint8_t direction;
	bool is_final; /* its message, or the file that matched, has ended */
};

struct descriptions {
	unsigned count;
	size_t used;
	struct span last; /* the latest record */
	struct description items[MAX_DESCRIPTIONS];
	_Alignas(void *) uint8_t bytes[DESCRIPTION_BYTES];
};

struct descriptions *descriptions_create(void)
{
	return heap_zalloc(1, sizeof(struct descriptions));
}

void descriptions_destroy(struct descriptions *descriptions)
{
	free(descriptions);
}

/* Many alerts on one message share a copy. Its `service` is 0 if there is none. */
static struct transaction describe(struct descriptions *descriptions, struct parse *parse,
				   struct message *message)
{
	struct record record = { descriptions->bytes + descriptions->used, .room = MAX_RECORD_BYTES,
				 .is_for_alert = true };
	if (message->is_bare || DESCRIPTION_BYTES - descriptions->used < MAX_RECORD_BYTES)
		return (struct transaction){ 0 };
	record_describe(parse, message, &record);
	file_describe(parse, message, "files[]", &record);
	if (!span_equal(record_span(&record), descriptions->last)) {
		descriptions->last = record_span(&record);
		descriptions->used += record.len;
	}
	return (struct transaction){ descriptions->last, record.tx_id, message->service };
}

static uint32_t file_count(const struct message *message)
{
	return message && message->file ? message->file->count : 0;
}

const struct transaction *descriptions_add(struct descriptions *descriptions, struct parse *parse,
					   struct message *message, enum direction direction)
{
	if (descriptions->count == MAX_DESCRIPTIONS)
		return NULL;
	struct description *description = &descriptions->items[descriptions->count++];
	*description = (struct description){ .message = message,
					     .file_count = file_count(message),
					     .direction = direction };
	if (message)
		description->transaction = describe(descriptions, parse, message);
	return &description->transaction;
}

void descriptions_add_context(struct descriptions *descriptions, const struct rule *rule,
			      const struct match *match)
{
	struct record record = { descriptions->bytes + descriptions->used,
				 .room = min_u64(MAX_RECORD_BYTES, DESCRIPTION_BYTES - descriptions->used) };
	match_describe_sets(rule, match, &record);
	descriptions->used += record.len;
	descriptions->items[descriptions->count - 1].transaction.context = record_span(&record);
}

void descriptions_update(struct descriptions *descriptions, struct parse *parse, struct message *message,
			 bool is_ending)
{
	struct transaction transaction = { 0 };
	for (unsigned i = 0; i < descriptions->count; i++) {
		struct description *description = &descriptions->items[i];
		const bool is_its_own = description->message ? description->message == message
							     : description->direction == message->direction &&
								       !message->is_bare;
		description->is_final |= is_its_own && description->file_count &&
					 description->file_count != file_count(message);
		if (description->is_final || !is_its_own)
			continue;
		if (!transaction.service)
			transaction = describe(descriptions, parse, message);
		transaction.context = description->transaction.context;
		if (transaction.service)
			description->transaction = transaction;
		description->message = message;
		description->is_final = is_ending;
	}
}

void descriptions_clear(struct descriptions *descriptions)
{
	descriptions->count = 0;
	descriptions->used = 0;
	descriptions->last = (struct span){ 0 };
}
