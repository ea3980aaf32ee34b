#include "stream/saved_side.h"

#include "stream/side.h"

/* By their bit in the saved number. Claims and rival SYNs are made again by the next segment. */
static const enum side_flag saved_flags[] = {
	SIDE_SEEN, SIDE_ANCHORED,  SIDE_SYN,   SIDE_MANY_SYNS, SIDE_SCALE,     SIDE_ESTABLISHED, SIDE_ACKED,
	SIDE_FIN,  SIDE_FIN_ACKED, SIDE_RESET, SIDE_ENCRYPTED, SIDE_DISCARDED, SIDE_ODD_PORT
};

void side_save(const struct stream_side *side, struct saver *saver)
{
	uint64_t flags = 0;
	for (unsigned bit = 0; bit < COUNT_OF(saved_flags); bit++)
		flags |= side->flags & saved_flags[bit] ? BIT(bit) : 0;
	save_number(saver, flags);
	save_number(saver, side->window.end);
	save_number(saver, side->next_seq);
	save_number(saver, side->next_seq - side->acked_seq);
	save_number(saver, side->max_window);
	save_number(saver, side->ttl);
	save_number(saver, side->scale);
}

void side_restore(struct stream_side *side, struct span *fields)
{
	enum { MAX_SCALE = 14 };
	const uint64_t flags = saved_number(fields);
	for (unsigned bit = 0; bit < COUNT_OF(saved_flags); bit++)
		side->flags |= flags & BIT(bit) ? saved_flags[bit] : 0;
	side->window.start = side->window.end = min_u64(saved_number(fields), INT64_MAX);
	side->next_seq = (uint32_t)saved_number(fields);
	side->acked_seq = side->next_seq - (uint32_t)saved_number(fields);
	side->max_window = (uint32_t)min_u64(saved_number(fields), MAX_WINDOW);
	side->ttl = (uint8_t)saved_number(fields);
	const uint64_t scale = saved_number(fields);
	side->scale = scale <= MAX_SCALE ? (uint8_t)scale : UINT8_MAX;
}

void side_restore_bytes(struct stream_context *context, struct stream_side *side, struct span bytes)
{
	side->window.start = side->window.end -= bytes.len;
	window_append(context->store, &side->window, bytes, NULL);
}
