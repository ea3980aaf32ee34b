/*
 * The packets behind alerts, as pcapng with a comment on each. Every write begins a section of its own, so
 * the file stays readable however it is rotated or appended to.
 */
#include <endian.h>

#include "base/hash.h"
#include "output/format.h"
#include "port/link.h"

enum { BLOCK_SECTION = 0x0a0d0d0a, BLOCK_INTERFACE = 1, BLOCK_PACKET = 6, BYTE_ORDER_MAGIC = 0x1a2b3c4d };
enum { VERSION_MAJOR = 1, OPTION_COMMENT = 1, MAX_COMMENT_BYTES = 512, WORD = 4 };

static void put_word(struct text *text, uint32_t word)
{
	word = htole32(word);
	text_add(text, &word, sizeof word);
}

static void put_padded(struct text *text, const void *bytes, size_t len)
{
	text_add(text, bytes, len);
	text_add(text, &(uint32_t){ 0 }, -len % WORD);
}

static size_t begin_block(struct text *text, uint32_t type)
{
	size_t start = text->len;
	put_word(text, type);
	put_word(text, 0);
	return start;
}

/* A block has its length at both ends. */
static void end_block(struct text *text, size_t start)
{
	put_word(text, (uint32_t)(text->len + WORD - start));
	memcpy(text->data + start + WORD, text->data + text->len - WORD, WORD);
}

static void put_section(struct text *text, uint8_t link)
{
	size_t start = begin_block(text, BLOCK_SECTION);
	put_word(text, BYTE_ORDER_MAGIC);
	put_word(text, VERSION_MAJOR);
	put_padded(text, &(int64_t){ -1 }, sizeof(int64_t)); /* its length is not given */
	end_block(text, start);

	start = begin_block(text, BLOCK_INTERFACE);
	put_word(text, link_formats[link_format_of(link)].file_type);
	put_word(text, MAX_QUEUED_PACKET_BYTES);
	end_block(text, start);
}

static void put_comment(struct text *text, const struct queued *event)
{
	const struct rule *rule = event->rule;
	char comment[MAX_COMMENT_BYTES];
	snprintf(comment, sizeof comment, "%s[%u:%u:%u] %s", event->type == EVENT_TAGGED ? "after " : "",
		 rule->gid, rule->sid, rule->rev, rule->message ? rule->message : "");
	put_word(text, (uint32_t)strlen(comment) << 16 | OPTION_COMMENT);
	put_padded(text, comment, strlen(comment));
	put_word(text, 0);
}

/* A packet with several alerts is written once. */
static bool is_repeat(const struct queued *event, struct format_context *context)
{
	uint64_t digest = hash_bytes(&context->key, event->packet.data, event->packet.len) ^ event->time_us;
	bool is_same = digest == context->last_packet;
	context->last_packet = digest;
	return is_same;
}

void pcapng_format(struct text *text, const struct queued *event, struct format_context *context)
{
	if (event->type == EVENT_DROP || !event->packet.len || is_repeat(event, context))
		return;
	if (!text->len || event->decoded.link != context->last_link)
		put_section(text, event->decoded.link);
	context->last_link = event->decoded.link;

	size_t start = begin_block(text, BLOCK_PACKET);
	put_word(text, 0); /* the section's one interface */
	put_word(text, (uint32_t)(event->time_us >> 32));
	put_word(text, (uint32_t)event->time_us);
	put_word(text, (uint32_t)event->packet.len);
	put_word(text, (uint32_t)event->packet.len);
	put_padded(text, event->packet.data, event->packet.len);
	put_comment(text, event);
	end_block(text, start);
}
