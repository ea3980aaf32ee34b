#include "protocol/http/ranges.h"

#include "protocol/http/message.h"
#include "protocol/worker.h"

enum { MAX_FILES = 256, STATUS_PARTIAL = 206, MAX_IDLE_US = 600 * 1000 * 1000 };

/* The worker's list has the latest used first. */
struct ranged_file {
	struct ranged_file *next;
	uint64_t key, last_us;
	struct file_parts parts;
};

static uint64_t key_of(const struct parse *parse, const struct http_message *request, uint64_t size)
{
	const struct hash_key *key = &parse->worker->key;
	const struct span host = head_first_value(
		&request->head, head_find(&request->head, HEADER_AUTHORITY) ? HEADER_AUTHORITY : HEADER_HOST);
	const struct span target = head_word(&request->head, WORD_TARGET);
	const address_t words[] = { parse->address[TO_SERVER], size, parse->is_mirrored,
				    hash_bytes(key, host.data, host.len),
				    hash_bytes(key, target.data, target.len) };
	return hash_bytes(key, words, sizeof words) | 1;
}

struct http_range *http_range_begin(struct parse *parse, const struct http_message *response)
{
	struct content_range said;
	if (http_status(response) != STATUS_PARTIAL ||
	    !http_content_range(http_header_named(response, SPAN("content-range")), &said) || !said.has_range)
		return NULL;
	struct http_range *range = arena_alloc(parse->arena, sizeof *range);
	if (!range)
		return NULL;
	*range = (struct http_range){ { said.start, said.end }, said.size, .next = said.start };
	const bool is_part = said.has_size && (said.start || said.end + 1 < said.size);
	if (is_part && said.size > parse->settings->file_reassembly)
		COUNT(parse->counters, file_unjoined);
	else if (is_part && response->request)
		range->key = key_of(parse, response->request, said.size);
	return range;
}

static void forget(struct parse *parse, struct ranged_file **link)
{
	struct ranged_file *file = *link;
	*link = file->next;
	file_parts_clear(parse, &file->parts);
	arena_free(parse->arena, file);
}

/* Takes the file out of the list, or makes it. Those that are idle, or too many, go. */
static struct ranged_file *take_file(struct parse *parse, uint64_t key)
{
	struct ranged_file **link = &parse->worker->ranged_files;
	for (unsigned count = 1; *link;) {
		struct ranged_file *file = *link;
		if (count == MAX_FILES || file->last_us + MAX_IDLE_US < parse->time_us) {
			forget(parse, link);
		} else if (file->key == key) {
			*link = file->next;
			return file;
		} else {
			link = &file->next;
			count++;
		}
	}
	return arena_zalloc(parse->arena, sizeof(struct ranged_file));
}

static void make_room(struct parse *parse, size_t len)
{
	while (!file_parts_have_room(parse, len) && parse->worker->ranged_files) {
		struct ranged_file **oldest = &parse->worker->ranged_files;
		while ((*oldest)->next)
			oldest = &(*oldest)->next;
		COUNT(parse->counters, file_unjoined);
		forget(parse, oldest);
	}
}

bool http_range_add(struct parse *parse, struct http_range *range, struct span bytes,
		    struct file_parts *whole)
{
	if (!range->key || range->next >= range->size)
		return false;
	bytes = span_part(bytes, 0, range->size - range->next);
	struct ranged_file *file = take_file(parse, range->key);
	if (!file)
		return false;
	make_room(parse, bytes.len);
	*file = (struct ranged_file){ parse->worker->ranged_files, range->key, parse->time_us, file->parts };
	parse->worker->ranged_files = file;
	if (!file_parts_add(parse, &file->parts, range->next, bytes)) {
		COUNT(parse->counters, file_unjoined);
		range->key = 0;
	}
	range->next += bytes.len;
	if (file->parts.len < range->size)
		return false;
	*whole = file->parts;
	file->parts = (struct file_parts){ 0 };
	forget(parse, &parse->worker->ranged_files);
	return true;
}

void http_ranges_clear(struct parse *parse)
{
	while (parse->worker->ranged_files)
		forget(parse, &parse->worker->ranged_files);
}
