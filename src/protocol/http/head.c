#include "protocol/http/head.h"

#include <emmintrin.h>

#include "protocol/worker.h"

enum { MAX_KNOWN_NAME = 19, LETTER_MASK = 31, MAX_SEPARATOR = 2 };

static const char *const known_names[HEADER_KINDS] = {
#define X(id, name, last) [HEADER_##id] = (name),
	KNOWN_HEADERS(X)
#undef X
};

static const uint8_t known_by_shape[MAX_KNOWN_NAME + 1][LETTER_MASK + 1] = {
#define X(id, name, last) [sizeof(name) - 1][(last)&LETTER_MASK] = HEADER_##id,
	KNOWN_HEADERS(X)
#undef X
};

/* Compares four bytes with lower-case text, folding case only where that has a letter. */
static bool same_four(const uint8_t *bytes, const uint8_t *lower)
{
	uint32_t wanted = load_le32(lower);
	return (load_le32(bytes) | (wanted & 0x40404040) >> 1) == wanted;
}

static enum header_kind kind_of(struct span name)
{
	if (!name.len || name.len > MAX_KNOWN_NAME)
		return HEADER_OTHER;
	enum header_kind kind = known_by_shape[name.len][name.data[name.len - 1] & LETTER_MASK];
	if (kind == HEADER_OTHER)
		return kind;
	const uint8_t *known = (const uint8_t *)known_names[kind];
	size_t last = name.len - sizeof(uint32_t);
	for (size_t at = 0; at < last; at += sizeof(uint32_t))
		if (!same_four(name.data + at, known + at))
			return HEADER_OTHER;
	return same_four(name.data + last, known + last) ? kind : HEADER_OTHER;
}

/* Ignores letter case. */
static unsigned bucket_of(const struct hash_key *key, struct span name)
{
	uint64_t hash = key->word[0] + name.len, tail = 0;
	for (size_t at = 0; at + sizeof hash < name.len; at += sizeof hash)
		hash = hash_fold(hash ^ (load_le64(name.data + at) | CASE_BITS), key->word[1]);
	if (name.len >= sizeof tail)
		tail = load_le64(name.data + name.len - sizeof tail);
	for (size_t i = 0; name.len < sizeof tail && i < name.len; i++)
		tail = tail << 8 | name.data[i];
	return hash_fold(hash ^ (tail | CASE_BITS), key->word[2]) % HEADER_BUCKETS;
}

static struct header *headers_of(struct head *head)
{
	return head->many ? head->many : head->few;
}

static struct slice slice_of(const struct head *head, struct span part)
{
	return (struct slice){ (uint16_t)(part.data - head->text.data), (uint16_t)part.len };
}

/* The array doubles whenever the count reaches a power of two. */
static bool make_room(struct parse *parse, struct head *head)
{
	unsigned count = head->index.count;
	if (LIKELY(count < HEADERS_INLINE || count & (count - 1)))
		return true;
	if (count == MAX_HEADERS) {
		if (!(head->index.oddities & HEAD_TOO_MANY))
			COUNT(parse->counters, protocol_too_long);
		head->index.oddities |= HEAD_TOO_MANY;
		parse->limit = LIMIT_http_head_size;
		return false;
	}
	struct header *many = parse_alloc(parse, 2 * count * sizeof *many);
	if (!many)
		return false;
	memcpy(many, headers_of(head), count * sizeof *many);
	if (head->many)
		arena_free(parse->arena, head->many);
	head->many = many;
	return true;
}

static void index_header(struct parse *parse, struct head *head, struct span name, struct span value)
{
	struct head_index *index = &head->index;
	if (!make_room(parse, head))
		return;

	struct header *headers = headers_of(head), *header = &headers[index->count++];
	*header = (struct header){ slice_of(head, name), slice_of(head, value), .kind = kind_of(name) };
	uint16_t *list = header->kind ? &index->known[header->kind]
				      : &index->buckets[bucket_of(&parse->worker->key, name)];
	unsigned link = *list;
	while (link && !span_equal_nocase(head_span(head, headers[link - 1].name), name))
		link = headers[link - 1].next_in_bucket;
	if (LIKELY(!link)) {
		header->next_in_bucket = *list;
		header->last_same = *list = index->count;
		return;
	}
	struct header *first = &headers[link - 1];
	index->oddities |= HEAD_UNTIDY | (first->next_same ? HEAD_REPETITION : 0);
	header->is_repeat = true;
	headers[first->last_same - 1].next_same = index->count;
	first->last_same = index->count;
}

/* RFC 9112 5.2 */
static void index_fold(struct head *head, struct span line)
{
	struct header *header = &headers_of(head)[head->index.count - 1];
	struct slice more = slice_of(head, text_trim_back(line));
	head->index.oddities |= HEAD_UNTIDY;
	if (more.len) {
		header->value.len = more.at + more.len - header->value.at;
		header->is_folded = true;
	}
}

static void index_header_line(struct parse *parse, struct head *head, struct span line, size_t sent_len)
{
	struct head_index *index = &head->index;
	if (UNLIKELY(text_is_space(*line.data))) {
		if (index->count && headers_of(head)[index->count - 1].name.at >= index->trailers_at) {
			index_fold(head, line);
			return;
		}
		index->oddities |= HEAD_BAD_FOLD | HEAD_UNTIDY;
	}

	struct span value = line, name = { line.data, 0 };
	size_t colon = text_find(line, ':');
	if (LIKELY(colon < line.len)) {
		name = text_trim((struct span){ span_take(&value, colon + 1), colon });
		if (UNLIKELY(!colon || name.len != colon))
			index->oddities |= HEAD_BAD_NAME;
	} else {
		index->oddities |= HEAD_NO_COLON | HEAD_UNTIDY;
	}
	bool has_one_space = span_starts(value, SPAN(" "));
	value = text_trim(value);
	if (!has_one_space || sent_len != line.len + 2 || line.len != name.len + 2 + value.len)
		index->oddities |= HEAD_UNTIDY;
	index_header(parse, head, name, value);
}

/* Like text_take_word(), but quick on a long target, where only a space ends the word if there is one. */
static struct span take_long_word(struct span *line)
{
	size_t len = text_find(*line, ' ');
	if (len == line->len)
		return text_take_word(line);
	struct span word = text_take(line, len);
	*line = text_trim_front(*line);
	return word;
}

static void index_start_line(struct head *head, struct span line)
{
	struct head_index *index = &head->index;
	index->line = slice_of(head, line);
	index->words[0] = slice_of(head, text_take_word(&line));
	index->words[1] = slice_of(head, take_long_word(&line));
	index->words[2] = slice_of(head, line);
}

/* Returns whether the line is blank. */
static bool index_line(struct parse *parse, struct head *head, struct span sent)
{
	struct head_index *index = &head->index;
	struct span line = text_without_line_end(sent);
	uint16_t end = (uint16_t)(sent.data + sent.len - head->text.data);

	if (!index->headers_at) {
		index_start_line(head, line);
		index->headers_at = index->lines_end = end;
		return false;
	}
	if (!line.len) {
		if (!index->trailers_at)
			index->trailers_at = end;
		return true;
	}
	if (UNLIKELY(index->trailers_at))
		index->oddities |= HEAD_UNTIDY;
	index_header_line(parse, head, line, sent.len);
	index->lines_end = end;
	return false;
}

void head_keep(struct parse *parse, struct head *head)
{
	if (head->copy.data || !head->text.len)
		return;
	if (!kept_append(parse, &head->copy, head->text, parse->settings->http_head_size)) {
		head->index = (struct head_index){ .oddities = HEAD_TOO_LONG };
		head->indexed = 0;
	}
	head->text = kept_span(&head->copy);
}

static bool append(struct parse *parse, struct head *head, struct span bytes)
{
	head_keep(parse, head);
	bool fits = kept_append(parse, &head->copy, bytes, parse->settings->http_head_size);
	head->text = kept_span(&head->copy);
	return fits;
}

static bool extend(struct parse *parse, struct head *head, struct span piece)
{
	if (!head->text.len && !head->copy.data)
		head->text.data = piece.data;
	if (head->copy.data || head->text.data + head->text.len != piece.data)
		return append(parse, head, piece);
	head->text.len += piece.len;
	return true;
}

/* Past the limit only the blank line is looked for. */
static bool drop_lines(struct head *head, struct span *input)
{
	while (input->len) {
		struct span piece = text_take_line(input);
		size_t len = text_without_line_end(piece).len;
		head->dropped = head->dropped || len;
		if (!text_ends_with(piece, '\n'))
			break;
		if (!head->dropped)
			return true;
		head->dropped = false;
	}
	return false;
}

/* The line that meets the limit is inspected as far as it fits. */
static void cut_short(struct parse *parse, struct head *head, struct span *input)
{
	extend(parse, head, text_take(input, parse->settings->http_head_size - head->text.len));
	struct span unfinished = head_between(head, head->indexed, head->text.len);
	head->dropped = text_without_line_end(unfinished).len;
	if (head->dropped)
		index_line(parse, head, unfinished);
	head->indexed = (uint32_t)head->text.len;
	head->index.oddities |= HEAD_TOO_LONG | HEAD_UNTIDY;
	parse_meet_limit(parse, LIMIT_http_head_size);
}

/* Like text_find(), but it may miss what lies in the last 15 bytes. */
static inline size_t find_early(struct span text, uint8_t c)
{
	for (size_t at = 0; at + sizeof(__m128i) <= text.len; at += sizeof(__m128i)) {
		const __m128i bytes = _mm_loadu_si128((const __m128i *)(text.data + at));
		const unsigned places =
			(unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8((char)c)));
		if (places)
			return at + (size_t)__builtin_ctz(places);
	}
	return text.len;
}

static inline bool is_visible(uint8_t c)
{
	return c > ' ';
}

/* Whether a line, up to its line feed, is simply `Name: value` and CR. `colon` is its first, or past its end.
 */
static inline bool is_tidy(struct span line, size_t colon)
{
	const uint8_t *text = line.data;
	return colon && colon + sizeof ": \r" <= line.len && text[colon + 1] == ' ' &&
	       text[line.len - 1] == '\r' && is_visible(text[0]) && is_visible(text[colon - 1]) &&
	       is_visible(text[colon + 2]) && is_visible(text[line.len - 2]);
}

/* The short way for tidy header lines, while the head still lies in the input, just before the rest of it. */
static void read_tidy_lines(struct parse *parse, struct head *head, struct span *input)
{
	struct span rest = { input->data,
			     min_u64(input->len, parse->settings->http_head_size - head->text.len) };
	for (size_t len; (len = find_early(rest, '\n')) < rest.len; span_take(&rest, len + 1)) {
		const size_t colon =
			find_early((struct span){ rest.data, min_u64(rest.len, len + sizeof(__m128i)) }, ':');
		if (!is_tidy((struct span){ rest.data, len }, colon))
			break;
		index_header(
			parse, head, (struct span){ rest.data, colon },
			(struct span){ rest.data + colon + MAX_SEPARATOR, len - 1 - colon - MAX_SEPARATOR });
	}
	head->text.len += text_take(input, (size_t)(rest.data - input->data)).len;
	head->indexed = head->index.lines_end = (uint16_t)head->text.len;
}

bool head_read(struct parse *parse, struct head *head, struct span *input)
{
	while (input->len) {
		if (UNLIKELY(head->index.oddities & HEAD_TOO_LONG))
			return drop_lines(head, input);
		struct span rest = *input, piece = text_take_line(&rest);
		if (UNLIKELY(head->text.len + piece.len > parse->settings->http_head_size)) {
			cut_short(parse, head, input);
			continue;
		}
		if (UNLIKELY(!extend(parse, head, piece))) {
			head->index.oddities |= HEAD_TOO_LONG;
			continue;
		}
		*input = rest;
		if (!text_ends_with(piece, '\n'))
			break;
		struct span line = head_between(head, head->indexed, head->text.len);
		head->indexed = (uint32_t)head->text.len;
		if (index_line(parse, head, line))
			return true;
		if (!head->copy.data && !head->index.trailers_at)
			read_tidy_lines(parse, head, input);
	}
	return false;
}

void head_add(struct parse *parse, struct head *head, struct span name, struct span value)
{
	size_t name_at = head->text.len, value_at = name_at + name.len + MAX_SEPARATOR;
	if (head->index.oddities & HEAD_TOO_LONG)
		return;
	if (!append(parse, head, name) || !append(parse, head, SPAN(": ")) || !append(parse, head, value) ||
	    !append(parse, head, SPAN("\r\n"))) {
		head->index.oddities |= HEAD_TOO_LONG;
		return;
	}
	index_header(parse, head, (struct span){ head->text.data + name_at, name.len },
		     (struct span){ head->text.data + value_at, value.len });
	head->indexed = head->index.lines_end = (uint16_t)head->text.len;
}

void head_reindex(struct parse *parse, struct head *head, bool with_unfinished)
{
	struct span rest = head_between(head, 0, with_unfinished ? head->text.len : head->indexed);
	head->index = (struct head_index){ .oddities = head->index.oddities & HEAD_TOO_LONG };
	while (rest.len)
		index_line(parse, head, text_take_line(&rest));
}

void head_fini(struct parse *parse, struct head *head)
{
	kept_clear(parse, &head->copy);
	if (head->many)
		arena_free(parse->arena, head->many);
}

static void add_unfolded(struct span value, struct builder *out)
{
	for (value = text_trim_front(value); value.len;)
		builder_add(out, text_without_line_end(text_take_line(&value)));
}

/* Lengths are not a list, so only the first is shown. */
static const struct header *next_joined(const struct head *head, const struct header *header)
{
	return header->kind == HEADER_CONTENT_LENGTH ? NULL : head_link(head, header->next_same);
}

void head_join(const struct head *head, const struct header *header, struct span separator,
	       struct builder *out)
{
	while (header) {
		if (header->is_folded)
			add_unfolded(head_span(head, header->value), out);
		else
			builder_add(out, head_span(head, header->value));
		header = next_joined(head, header);
		if (header)
			builder_add(out, separator);
	}
}

size_t head_joined_len(const struct head *head, const struct header *header)
{
	size_t len = 0;
	for (; header; header = next_joined(head, header))
		len += header->value.len + MAX_SEPARATOR;
	return len;
}

bool head_value(struct parse *parse, const struct head *head, const struct header *header,
		struct span separator, struct span *value)
{
	struct builder out;
	if (!header)
		return false;
	*value = head_span(head, header->value);
	if (!header->next_same && !header->is_folded)
		return true;
	if (!builder_start(parse, head_joined_len(head, header), &out))
		return false;
	head_join(head, header, separator, &out);
	*value = builder_span(&out);
	return true;
}
