#include "protocol/record/exchange.h"

void *exchange_open(struct parse *parse, struct exchange_list *list, uint64_t key, size_t size)
{
	const uint64_t tx_id = list->opened++;

	if (!record_is_logged(parse) && !list->is_needed)
		return NULL;
	if (list->count == MAX_EXCHANGES)
		exchange_close(parse, list, list->first);

	struct exchange *exchange = arena_zalloc(parse->arena, size);

	if (!exchange)
		return NULL;
	*exchange = (struct exchange){ .key = key, .tx_id = tx_id };
	*(list->last ? &list->last->next : &list->first) = exchange;
	list->last = exchange;
	list->count++;
	return exchange;
}

void *exchange_find(const struct exchange_list *list, uint64_t key)
{
	struct exchange *exchange = list->first;

	while (exchange && exchange->key != key)
		exchange = exchange->next;
	return exchange;
}

void exchange_add(struct parse *parse, struct exchange *exchange, const struct record *part)
{
	if (exchange)
		record_keep(parse, &exchange->parts, record_span(part), MAX_RECORD_BYTES);
}

void exchange_describe(const struct exchange_list *list, const struct exchange *exchange,
		       struct record *record)
{
	record->tx_id = exchange ? exchange->tx_id : list->opened - (list->opened > 0);
	if (exchange)
		record_append(record, kept_span(&exchange->parts));
}

void exchange_close(struct parse *parse, struct exchange_list *list, struct exchange *exchange)
{
	struct exchange *before = NULL;

	if (!exchange)
		return;
	for (struct exchange *each = list->first; each != exchange; each = each->next)
		before = each;
	*(before ? &before->next : &list->first) = exchange->next;
	list->last = list->last == exchange ? before : list->last;
	list->count--;

	struct record end = record_part(parse);

	if (!list->complete || list->complete(parse, exchange, &end)) {
		exchange_add(parse, exchange, &end);
		record_log_saved(parse, kept_span(&exchange->parts), exchange->tx_id);
	}
	kept_clear(parse, &exchange->parts);
	arena_free(parse->arena, exchange);
}

void exchange_close_all(struct parse *parse, struct exchange_list *list)
{
	while (list->first)
		exchange_close(parse, list, list->first);
}
