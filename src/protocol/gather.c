#include "protocol/gather.h"

enum { MIN_KEPT = 64 };

void parse_over_limit(struct parse *parse)
{
	parse_meet_limit(parse, LIMIT_record_size);
}

bool kept_append(struct parse *parse, struct kept *kept, struct span bytes, size_t most)
{
	size_t len = kept->len + bytes.len;
	if (len > most) {
		parse_over_limit(parse);
		return false;
	}
	if (len > kept->room) {
		/* Doubling keeps one-byte segments linear, and a mere promise of length reserves nothing. */
		size_t room = min_u64(max_u64(max_u64(len, 2 * (size_t)kept->room), MIN_KEPT), most);
		uint8_t *data = arena_resize(parse->arena, kept->data, room);
		if (!data) {
			parse_meet_limit(parse, LIMIT_parser_memory);
			return false;
		}
		kept->data = data;
		kept->room = (uint32_t)room;
	}
	if (bytes.len && bytes.data && kept->data)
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
	gather->given = false;
}

void gather_finish_pair(struct parse *parse)
{
	struct gather *gathers = parse->state;
	gather_reset(parse, &gathers[TO_SERVER]);
	gather_reset(parse, &gathers[TO_CLIENT]);
}

static ALWAYS_INLINE struct record_size measure(const struct framing *framing, const uint8_t *header)
{
	struct record_size size = framing->measure(header);
	if (size.whole < framing->header_len)
		return (struct record_size){ GATHER_MALFORMED };
	size.keep = (uint32_t)max_u64(min_u64(size.keep, size.whole), framing->header_len);
	return size;
}

ALWAYS_INLINE struct span gather_rest(struct gather *gather, struct span *input)
{
	struct span rest = text_take(input, gather->skip);
	gather->skip -= rest.len;
	return rest;
}

/* Copies from `input` until the copy is `len` bytes long. Takes nothing if there is no room. */
static bool copy_up_to(struct parse *parse, struct kept *copy, struct span *input, size_t len)
{
	struct span more = { input->data, min_u64(input->len, len > copy->len ? len - copy->len : 0) };
	return kept_append(parse, copy, more, min_u64(max_u64(len, copy->len), ARENA_LARGEST)) &&
	       span_take(input, more.len);
}

static enum gathered gather_in_copy(struct parse *parse, struct gather *gather, const struct framing *framing,
				    struct span *input, struct span *record)
{
	struct kept *copy = &gather->copy;

	if (!copy_up_to(parse, copy, input, framing->header_len)) {
		text_take(input, SIZE_MAX);
		gather_reset(parse, gather);
		return GATHERED_GARBAGE;
	}
	if (copy->len < framing->header_len)
		return GATHERED_NOTHING;
	struct record_size size = measure(framing, copy->data);
	if (size.whole == GATHER_MALFORMED && framing->seeks) {
		memmove(copy->data, copy->data + 1, --copy->len);
		return GATHERED_NOTHING;
	}
	if (size.whole == GATHER_MALFORMED) {
		gather_reset(parse, gather);
		return GATHERED_GARBAGE;
	}
	if (!copy_up_to(parse, copy, input, size.keep)) {
		gather->skip = size.whole - copy->len;
		kept_clear(parse, copy);
	}
	if (copy->len < size.keep)
		return GATHERED_NOTHING;
	*record = kept_span(copy);
	gather->given = true;
	gather->skip = size.whole - size.keep;
	return GATHERED_RECORD;
}

static ALWAYS_INLINE bool gather_in_place(struct gather *gather, const struct framing *framing,
					  struct span *input, struct span *record)
{
	for (; input->len >= framing->header_len; span_take(input, 1)) {
		struct record_size size = measure(framing, input->data);
		if (size.whole == GATHER_MALFORMED && framing->seeks)
			continue;
		if (size.whole == GATHER_MALFORMED || size.keep > input->len)
			break;
		*record = text_take(input, size.keep);
		gather->skip = size.whole - size.keep;
		return true;
	}
	return false;
}

static void forget_given(struct parse *parse, struct gather *gather)
{
	if (gather->given)
		kept_clear(parse, &gather->copy);
	gather->given = false;
}

static NEVER_INLINE enum gathered gather_any(struct parse *parse, struct gather *gather,
					     const struct framing *framing, struct span *input,
					     struct span *record)
{
	const size_t offered = input->len;
	enum gathered result = GATHERED_NOTHING;

	forget_given(parse, gather);
	while (result == GATHERED_NOTHING) {
		gather_rest(gather, input);
		if (!input->len)
			break;
		/* A search that has moved wholly into this input goes on there, which is faster. */
		if (gather->copy.len < framing->header_len && gather->copy.len <= offered - input->len) {
			*input = (struct span){ input->data - gather->copy.len,
						input->len + gather->copy.len };
			kept_clear(parse, &gather->copy);
			if (gather_in_place(gather, framing, input, record))
				return GATHERED_RECORD;
		}
		result = gather_in_copy(parse, gather, framing, input, record);
	}
	return result;
}

ALWAYS_INLINE enum gathered gather_next(struct parse *parse, struct gather *gather,
					const struct framing *framing, struct span *input,
					struct span *record)
{
	if (LIKELY(!gather->copy.data)) {
		gather_rest(gather, input);
		if (!input->len)
			return GATHERED_NOTHING;
		if (!framing->seeks && gather_in_place(gather, framing, input, record))
			return GATHERED_RECORD;
	}
	return gather_any(parse, gather, framing, input, record);
}

bool gather_gap(struct parse *parse, struct gather *gather, const struct framing *framing, uint64_t len)
{
	uint64_t rest = gather->skip;
	forget_given(parse, gather);
	if (gather->copy.len >= framing->header_len)
		rest = measure(framing, gather->copy.data).whole - gather->copy.len;
	gather_reset(parse, gather);
	if (len > rest)
		return false;
	gather->skip = (uint32_t)(rest - len);
	return true;
}
