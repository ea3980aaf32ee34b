/*
 * A server runs a call only when it has every fragment (C706 chapter 10), so rules wait for the last to come,
 * in whatever order. The fragments are kept beyond that, to tell a resend from a second version.
 */
#include "protocol/smb/rpc_fragments.h"

#include "protocol/worker.h"

enum { MAX_FRAGMENTS = 256 };

struct rpc_fragments {
	struct kept datagrams; /* in the order they came */
	struct place {
		uint32_t at, len;
	} places[MAX_FRAGMENTS]; /* by number */
	uint16_t leading;	 /* every fragment before this one has come */
	uint16_t count, total;	 /* the total is 0 until the last is known */
	bool is_read;
};

static struct span datagram_of(const struct rpc_fragments *fragments, unsigned number)
{
	return span_part(kept_span(&fragments->datagrams), fragments->places[number].at,
			 fragments->places[number].len);
}

/* The interface, activity, sequence number and operation. The server's boot time is learnt in mid-call. */
static bool is_same_call(const uint8_t *a, const uint8_t *b)
{
	return !memcmp(a + DATAGRAM_INTERFACE, b + DATAGRAM_INTERFACE,
		       DATAGRAM_BOOT_TIME - DATAGRAM_INTERFACE) &&
	       !memcmp(a + DATAGRAM_INTERFACE_VERSION, b + DATAGRAM_INTERFACE_VERSION,
		       DATAGRAM_HINTS - DATAGRAM_INTERFACE_VERSION);
}

static void note_unjoined(struct parse *parse)
{
	parse_meet_limit(parse, LIMIT_rpc_fragments);
}

static void read_in_order(struct parse *parse, struct rpc *rpc, struct rpc_fragments *fragments)
{
	for (unsigned number = 0, left = fragments->count; left && !fragments->is_read; number++) {
		if (fragments->places[number].len) {
			rpc_read_datagram(parse, rpc, datagram_of(fragments, number));
			left--;
		}
	}
	fragments->is_read = true;
}

void rpc_fragments_finish(struct parse *parse, struct rpc *rpc, struct rpc_fragments **fragments)
{
	if (!*fragments)
		return;
	read_in_order(parse, rpc, *fragments);
	kept_clear(parse, &(*fragments)->datagrams);
	arena_free(parse->arena, *fragments);
	*fragments = NULL;
}

/* False if the fragment contradicts those before, or there is no room. */
static bool keep(struct parse *parse, struct rpc_fragments *fragments, struct span bytes)
{
	const unsigned number = rpc_datagram_number(bytes.data);
	if (number >= MAX_FRAGMENTS)
		return false;
	if (!fragments->places[number].len) {
		if (fragments->is_read || !kept_append(parse, &fragments->datagrams, bytes, ARENA_LARGEST))
			return false;
		fragments->places[number] = (struct place){ fragments->datagrams.len - bytes.len, bytes.len };
		fragments->count++;
	} else if (!span_equal(rpc_datagram_body(datagram_of(fragments, number)), rpc_datagram_body(bytes))) {
		return false;
	}
	if (bytes.data[DATAGRAM_FLAGS] & DATAGRAM_FLAG_LAST &&
	    (!fragments->total || number < fragments->total))
		fragments->total = number + 1;
	while (fragments->leading < MAX_FRAGMENTS && fragments->places[fragments->leading].len)
		fragments->leading++;
	return true;
}

static void take_fragment(struct parse *parse, struct rpc *rpc, struct rpc_fragments **slot,
			  struct span bytes)
{
	if (*slot && (*slot)->count && !is_same_call((*slot)->datagrams.data, bytes.data)) {
		if (!(*slot)->is_read)
			note_unjoined(parse);
		rpc_fragments_finish(parse, rpc, slot);
	}
	if (!*slot)
		*slot = parse_zalloc(parse, sizeof **slot);
	struct rpc_fragments *fragments = *slot;
	if (!fragments || !keep(parse, fragments, bytes)) {
		note_unjoined(parse);
		rpc_read_datagram(parse, rpc, bytes);
	} else if (fragments->total && fragments->leading >= fragments->total) {
		read_in_order(parse, rpc, fragments);
	}
}

void rpc_fragments_take(struct parse *parse, struct rpc *rpc, struct rpc_fragments **fragments,
			struct span bytes)
{
	if (!rpc_is_datagram(bytes))
		COUNT(parse->counters, protocol_malformed);
	else if (rpc_datagram_is_call(bytes.data) && bytes.data[DATAGRAM_FLAGS] & DATAGRAM_FLAG_FRAGMENT)
		take_fragment(parse, rpc, fragments, bytes);
	else if (rpc_datagram_is_call(bytes.data))
		rpc_read_datagram(parse, rpc, bytes);
}
