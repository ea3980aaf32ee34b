#include "protocol/file_parts.h"

#include "protocol/text.h"
#include "protocol/worker.h"

/* Each addition walks the list, so its length is bounded too. */
enum { MAX_PARTS = 1024, MAX_PART_BYTES = ARENA_LARGEST - sizeof(struct file_part), FULL_FILES_A_WORKER = 8 };

bool file_parts_have_room(const struct parse *parse, size_t len)
{
	return parse->worker->part_bytes + len <= FULL_FILES_A_WORKER * parse->settings->file_reassembly;
}

/* `link` leads to a part that ends at `offset`, or else to where a new one belongs. */
static bool extend(struct parse *parse, struct file_parts *parts, struct file_part **link, uint64_t offset,
		   struct span bytes)
{
	struct file_part *part = *link && (*link)->offset < offset ? *link : NULL;
	const struct file_part before = part ? *part : (struct file_part){ *link, offset };
	const size_t len = before.len + bytes.len;
	if (parts->len + bytes.len > parse->settings->file_reassembly ||
	    !file_parts_have_room(parse, bytes.len) || (!part && parts->count == MAX_PARTS))
		return false;
	const size_t room = len <= before.room ? before.room : min_u64(before.len + len, MAX_PART_BYTES);
	if ((!part || room > before.room) && !(part = arena_resize(parse->arena, part, sizeof *part + room)))
		return false;
	*part = (struct file_part){ before.next, before.offset, (uint32_t)len, (uint32_t)room };
	memcpy(part->bytes + before.len, bytes.data, bytes.len);
	*link = part;
	parts->count += !before.len;
	parts->len += bytes.len;
	parse->worker->part_bytes += bytes.len;
	return true;
}

bool file_parts_add(struct parse *parse, struct file_parts *parts, uint64_t offset, struct span bytes)
{
	if (offset > UINT64_MAX - bytes.len)
		return false;
	for (struct file_part **link = &parts->first; bytes.len;) {
		struct file_part *part = *link;
		const bool has_begun = part && part->offset <= offset;
		const struct file_part *next = has_begun ? part->next : part;
		const uint64_t within = has_begun ? offset - part->offset : 0;
		if (has_begun &&
		    (within > part->len || within == MAX_PART_BYTES || (next && next->offset <= offset))) {
			link = &part->next;
			continue;
		}
		struct span piece;
		if (has_begun && within < part->len) {
			piece = text_take(&bytes, part->len - within);
			memcpy(part->bytes + within, piece.data, piece.len);
		} else {
			piece = text_take(&bytes, min_u64(MAX_PART_BYTES - within,
							  next ? next->offset - offset : SIZE_MAX));
			if (!extend(parse, parts, link, offset, piece))
				return false;
		}
		offset += piece.len;
	}
	return true;
}

void file_parts_drop_first(struct parse *parse, struct file_parts *parts)
{
	struct file_part *part = parts->first;
	*parts = (struct file_parts){ part->next, parts->count - 1, parts->len - part->len };
	parse->worker->part_bytes -= part->len;
	arena_free(parse->arena, part);
}

void file_parts_clear(struct parse *parse, struct file_parts *parts)
{
	while (parts->first)
		file_parts_drop_first(parse, parts);
}
