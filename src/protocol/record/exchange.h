/*
 * Records of transactions that wait for an answer. A parser builds one in parts, a message at a time:
 *
 *	struct exchange *exchange = exchange_open(parse, &state->waiting, request_id, sizeof *exchange);
 *	struct record part = record_part(parse);
 *	record_number(&part, "rpc.request.opnum", opnum);
 *	exchange_add(parse, exchange, &part);
 *
 * and on the response finds it, adds another part, and closes it. Records alone depend on any of this, so a
 * lack of room meets no limit. Every call takes NULL for a transaction that could not be opened.
 */
#pragma once

#include "protocol/record/record.h"

/* Past this many, the oldest is logged as it stands. */
enum { MAX_EXCHANGES = 256 };

/* The first member of whatever else the parser keeps for the transaction. */
struct exchange {
	struct exchange *next;
	uint64_t key, tx_id;
	struct kept parts;
};

/* Oldest first. Starts zeroed. */
struct exchange_list {
	struct exchange *first, *last;
	uint32_t count;
	uint64_t opened; /* transactions so far, logged or not */
	bool is_needed;	 /* by the parser, so they are opened even if they are not logged */
	/* Optional: adds what is known only when a transaction closes. False leaves it out of the log. */
	bool (*complete)(struct parse *parse, struct exchange *exchange, struct record *record);
};

/* Gives `size` zeroed bytes, or NULL if the protocol's records are not logged. */
void *exchange_open(struct parse *parse, struct exchange_list *list, uint64_t key, size_t size);
/* The oldest with that key, or NULL. */
void *exchange_find(const struct exchange_list *list, uint64_t key);
void exchange_add(struct parse *parse, struct exchange *exchange, const struct record *part);
/* Logs the transaction, and frees it. */
void exchange_close(struct parse *parse, struct exchange_list *list, struct exchange *exchange);
void exchange_close_all(struct parse *parse, struct exchange_list *list);
/* For an alert's `describe`: adds the parts so far, and sets `tx_id`. */
void exchange_describe(const struct exchange_list *list, const struct exchange *exchange,
		       struct record *record);
