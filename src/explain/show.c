#include <inttypes.h>

#include "base/text.h"
#include "explain/story.h"

enum { ROW_BYTES = 16, MAX_ROWS = 6 };

static bool is_plain(uint8_t byte)
{
	return byte >= ' ' && byte <= '~';
}

void show_text(struct span text, FILE *out)
{
	for (size_t i = 0; i < text.len; i++)
		fputc(is_plain(text.data[i]) ? text.data[i] : text.data[i] < ' ' ? ' ' : '?', out);
}

void show_content(struct span bytes, FILE *out)
{
	bool in_hex = false;
	fputc('"', out);
	for (size_t i = 0; i < bytes.len; i++) {
		uint8_t byte = bytes.data[i];
		bool needs_hex = !is_plain(byte) || strchr("\"|;\\", byte);
		if (needs_hex)
			fprintf(out, "%c%02x", in_hex ? ' ' : '|', byte);
		else
			fprintf(out, "%s%c", in_hex ? "|" : "", byte);
		in_hex = needs_hex;
	}
	fputs(in_hex ? "|\"" : "\"", out);
}

static void show_row(struct span row, uint64_t offset, FILE *out)
{
	fprintf(out, "          %6" PRIu64 " ", offset);
	for (size_t i = 0; i < row.len; i++)
		fprintf(out, " %02x", row.data[i]);
	fprintf(out, "%*s", (int)(3 * (ROW_BYTES - row.len) + 2), "");
	for (size_t i = 0; i < row.len; i++)
		fputc(is_plain(row.data[i]) ? row.data[i] : '.', out);
	fputc('\n', out);
}

void show_bytes(const struct view *view, uint64_t offset, FILE *out)
{
	size_t len = view->bytes.len, centre = min_u64(max_u64(offset, view->base) - view->base, len);
	size_t most = (size_t)MAX_ROWS * ROW_BYTES;
	size_t from = len <= most || centre < ROW_BYTES ? 0 : (centre / ROW_BYTES - 1) * ROW_BYTES;
	for (size_t at = from; at < min_u64(len, from + most); at += ROW_BYTES)
		show_row((struct span){ view->bytes.data + at, min_u64(len - at, ROW_BYTES) },
			 view->base + at, out);
}

static void show_formatted(struct text *text, FILE *out)
{
	fwrite(text->data, 1, text->len, out);
	text_fini(text);
}

void show_address(address_t address, unsigned ip_version, FILE *out)
{
	struct text text = { 0 };
	text_address(&text, address, ip_version);
	show_formatted(&text, out);
}

void show_protocol(uint8_t ip_proto, FILE *out)
{
	struct text text = { 0 };
	text_protocol(&text, ip_proto);
	show_formatted(&text, out);
}

const char *show_buffer_name(const struct buffer *buffer)
{
	return !buffer || buffer->source == SOURCE_PAYLOAD ? "the payload" : buffer->name;
}
