#include "protocol/gather.h"

enum { KEPT_LEAST = 64 };

bool kept_append(struct parse *parse, struct kept *kept, struct span bytes, size_t most)
{
	size_t len = kept->len + bytes.len;
	if (len > most) {
		COUNT(parse->counters, protocol_too_long);
		parse->uninspected = true;
		return false;
	}
	if (len > kept->room) {
		/* Doubling keeps one-byte segments linear, and a mere promise of length reserves nothing. */
		size_t room = min_u64(max_u64(max_u64(len, 2 * (size_t)kept->room), KEPT_LEAST), most);
		uint8_t *data = arena_resize(parse->arena, kept->data, room);
		if (!data) {
			COUNT(parse->counters, protocol_no_memory);
			parse->uninspected = true;
			return false;
		}
		kept->data = data;
		kept->room = (uint32_t)room;
	}
	if (bytes.len)
		memcpy(kept->data + kept->len, bytes.data, bytes.len);
	kept->len = (uint32_t)len;
	return true;
}

void kept_clear(struct parse *parse, struct kept *kept)
{
	if (kept->data)
		arena_free(parse->arena, kept->data);
	*kept = (struct kept){ 0 };
}

void gather_reset(struct parse *parse, struct gather *gather)
{
	kept_clear(parse, &gather->copy);
	gather->skip = 0;
	gather->header_have = 0;
}

static struct span take_up_to(struct span *input, size_t most)
{
	size_t len = min_u64(most, input->len);
	return (struct span){ span_take(input, len), len };
}

static struct record_size measure(const struct framing *framing, const uint8_t *header)
{
	struct record_size size = framing->measure(header);
	if (size.whole < framing->header_len)
		return (struct record_size){ GATHER_MALFORMED };
	size.keep = (uint32_t)max_u64(min_u64(size.keep, size.whole), framing->header_len);
	return size;
}

/* Adds to the copy of a record whose header is complete. True once it has all that is kept. */
static bool copy_more(struct parse *parse, struct gather *gather, struct span header, struct record_size size,
		      struct span *input)
{
	size_t have = max_u64(gather->copy.len, header.len);
	struct span more = take_up_to(input, size.keep - have);
	size_t most = min_u64(size.keep, ARENA_LARGEST);

	if ((gather->copy.len || kept_append(parse, &gather->copy, header, most)) &&
	    kept_append(parse, &gather->copy, more, most))
		return gather->copy.len == size.keep;
	gather_reset(parse, gather);
	gather->skip = (uint32_t)(size.whole - have - more.len);
	return false;
}

static enum gathered gather_pieces(struct parse *parse, struct gather *gather, const struct framing *framing,
				   struct span *input, struct span *record)
{
	struct span piece = take_up_to(input, framing->header_len - gather->header_have);
	memcpy(gather->header + gather->header_have, piece.data, piece.len);
	gather->header_have += piece.len;
	if (gather->header_have < framing->header_len)
		return GATHERED_NOTHING;

	struct record_size size = measure(framing, gather->header);
	if (size.whole == GATHER_MALFORMED) {
		gather->header_have = 0;
		return GATHERED_GARBAGE;
	}
	if (!copy_more(parse, gather, (struct span){ gather->header, framing->header_len }, size, input))
		return GATHERED_NOTHING;
	*record = kept_span(&gather->copy);
	gather->header_have = 0;
	gather->skip = size.whole - size.keep;
	return GATHERED_RECORD;
}

struct span gather_rest(struct gather *gather, struct span *input)
{
	struct span rest = take_up_to(input, gather->skip);
	gather->skip -= rest.len;
	return rest;
}

enum gathered gather_next(struct parse *parse, struct gather *gather, const struct framing *framing,
			  struct span *input, struct span *record)
{
	if (!gather->header_have)
		kept_clear(parse, &gather->copy);
	for (;;) {
		gather_rest(gather, input);
		if (!input->len)
			return GATHERED_NOTHING;
		if (!gather->header_have && input->len >= framing->header_len) {
			struct record_size size = measure(framing, input->data);
			if (size.whole != GATHER_MALFORMED && size.keep <= input->len) {
				*record = take_up_to(input, size.keep);
				gather->skip = size.whole - size.keep;
				return GATHERED_RECORD;
			}
		}
		enum gathered result = gather_pieces(parse, gather, framing, input, record);
		if (result != GATHERED_NOTHING)
			return result;
	}
}

bool gather_gap(struct parse *parse, struct gather *gather, const struct framing *framing, uint64_t len)
{
	uint64_t rest = gather->skip;
	if (gather->header_have == framing->header_len)
		rest = measure(framing, gather->header).whole - gather->copy.len;
	gather_reset(parse, gather);
	if (len > rest)
		return false;
	gather->skip = (uint32_t)(rest - len);
	return true;
}
