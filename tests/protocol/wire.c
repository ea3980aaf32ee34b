#include "protocol/wire.h"

#include "test.h"

enum { POOL_BYTES = 4 << 20, MAX_NESTING = 16, DER_LONG_FORM = 0x82, DER_LENGTH_WIDTH = 2 };

static uint8_t pool[POOL_BYTES];
static size_t used;

struct writer {
	const char *text;
	struct {
		size_t start;
		unsigned width;
	} open[MAX_NESTING];
	unsigned depth;
};

static void put(unsigned byte)
{
	assert_true(used < sizeof pool);
	pool[used++] = (uint8_t)byte;
}

static void put_hex_byte(struct writer *writer)
{
	char digits[] = { writer->text[0], writer->text[1], '\0' }, *end;
	put((unsigned)strtoul(digits, &end, 16));
	assert_ptr_equal(end, digits + 2);
	writer->text += 2;
}

static void put_quoted(struct writer *writer, char quote)
{
	for (; *writer->text != quote; writer->text++) {
		put((uint8_t)*writer->text);
		if (quote == '"')
			put(0);
	}
	writer->text++;
}

static void put_zeros(struct writer *writer)
{
	char *end;
	for (unsigned long count = strtoul(writer->text, &end, 10); count; count--)
		put(0);
	writer->text = end;
}

static void open_length(struct writer *writer, unsigned width)
{
	assert_true(writer->depth < MAX_NESTING);
	used += width;
	writer->open[writer->depth].start = used;
	writer->open[writer->depth++].width = width;
}

static void close_length(struct writer *writer)
{
	assert_true(writer->depth);
	const size_t start = writer->open[--writer->depth].start;
	for (unsigned i = 0; i < writer->open[writer->depth].width; i++)
		pool[start - 1 - i] = (uint8_t)((used - start) >> 8 * i);
}

static void put_item(struct writer *writer)
{
	const char mark = *writer->text++;
	switch (mark) {
	case ' ':
		break;
	case '\'':
	case '"':
		put_quoted(writer, mark);
		break;
	case 'z':
		put_zeros(writer);
		break;
	case '[':
		open_length(writer, *writer->text++ - '0');
		break;
	case '{':
		put_hex_byte(writer);
		put(DER_LONG_FORM);
		open_length(writer, DER_LENGTH_WIDTH);
		break;
	case ']':
	case '}':
		close_length(writer);
		break;
	default:
		writer->text--;
		put_hex_byte(writer);
	}
}

struct span wire(const char *text, ...)
{
	struct writer writer = { text };
	const size_t start = used;
	va_list arguments;

	va_start(arguments, text);
	while (*writer.text) {
		if (*writer.text != '%') {
			put_item(&writer);
			continue;
		}
		const struct span part = va_arg(arguments, struct span);
		for (size_t i = 0; i < part.len; i++)
			put(part.data[i]);
		writer.text++;
	}
	va_end(arguments);
	assert_int_equal(writer.depth, 0);
	return (struct span){ pool + start, used - start };
}

static uint8_t *take_long_room(size_t len)
{
	static uint8_t long_room[16 << 20];
	static size_t taken;
	assert_true(len <= sizeof long_room - taken);
	taken += len;
	return long_room + taken - len;
}

struct span repeated(struct span bytes, size_t times)
{
	uint8_t *room = take_long_room(bytes.len * times);
	for (size_t i = 0; i < times; i++)
		memcpy(room + i * bytes.len, bytes.data, bytes.len);
	return (struct span){ room, bytes.len * times };
}

struct span joined(struct span first, struct span second)
{
	uint8_t *room = take_long_room(first.len + second.len);
	memcpy(mempcpy(room, first.data, first.len), second.data, second.len);
	return (struct span){ room, first.len + second.len };
}
