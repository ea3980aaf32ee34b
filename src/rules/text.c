#include "rules/text.h"

#include <stdlib.h>

#include "base/heap.h"
#include "base/syntax.h"

enum { MAX_FILE_BYTES = 1 << 30, READ_BYTES = 1 << 16, HEAD_BYTES = 4, TAR_MAGIC_OFFSET = 257 };

#define UNPACK "; unpack it first"
#define SAVE_AGAIN "; save it as plain UTF-8 text"

/* What the file is instead of plain text, or NULL. */
static const char *other_format(struct span text)
{
	static const struct {
		const char *magic, *name;
	} formats[] = {
		{ "\x1f\x8b", "compressed with gzip" UNPACK },
		{ "\xfd\x37zXZ", "compressed with xz" UNPACK },
		{ "BZh", "compressed with bzip2" UNPACK },
		{ "\x28\xb5\x2f\xfd", "compressed with zstd" UNPACK },
		{ "PK\3\4", "a zip archive or an office document" UNPACK },
		{ "{\\rtf", "rich text" SAVE_AGAIN },
	};
	for (size_t i = 0; i < COUNT_OF(formats); i++)
		if (span_starts(text, span_of(formats[i].magic)))
			return formats[i].name;
	struct span tail = text;
	if (span_take(&tail, TAR_MAGIC_OFFSET) && span_starts(tail, SPAN("ustar")) && !tail.data[-1])
		return "a tar archive" UNPACK;
	if (span_starts(text, SPAN("\0\0\0\0")))
		return "filled with zero bytes at its start";
	bool is_wide = span_starts(text, SPAN("\xff\xfe")) || span_starts(text, SPAN("\xfe\xff")) ||
		       memchr(text.data, '\0', min_u64(text.len, HEAD_BYTES));
	return is_wide ? "UTF-16 or UTF-32" SAVE_AGAIN : NULL;
}

/* Reads to the end rather than by size, so that a pipe will do. */
char *text_read(const char *path, size_t *len, struct error *error)
{
	FILE *file = fopen(path, "re");
	if (!file) {
		error_set(error, "%s: %m", path);
		return NULL;
	}
	char *text = NULL;
	size_t blocks = 0;
	for (*len = 0; *len == blocks * READ_BYTES && *len < MAX_FILE_BYTES; blocks++) {
		text = heap_grow(text, blocks, READ_BYTES);
		*len += fread(text + *len, 1, READ_BYTES, file);
	}
	bool ok = !ferror(file) || error_set(error, "%s: %m", path);
	fclose(file);
	if (ok && *len >= MAX_FILE_BYTES)
		ok = error_set(error, "%s: the file is larger than 1 GiB", path);
	const char *format = other_format((struct span){ (const uint8_t *)text, *len });
	if (ok && format)
		ok = error_set(error, "%s: the file is %s", path, format);
	if (ok)
		return text;
	free(text);
	return NULL;
}

bool text_clean_lines(const char *path, char *text, size_t len, struct error *error)
{
	unsigned line = 1;
	for (size_t i = 0; i < len; i++) {
		if (!text[i])
			return error_set(error, "%s:%u: the line holds a zero byte", path, line);
		if (text[i] == '\r' && text[i + 1] != '\n' && text[i + 1] != '\r')
			text[i] = '\n';
		line += text[i] == '\n';
		struct span rest = { (const uint8_t *)text + i, len - i };
		if (span_starts(rest, BYTE_ORDER_MARK))
			memset(text + i, ' ', BYTE_ORDER_MARK.len);
		if (span_starts(rest, SPAN(NO_BREAK_SPACE)))
			memset(text + i, ' ', strlen(NO_BREAK_SPACE));
	}
	return true;
}

bool text_check_not_snort(const char *path, struct span text, struct error *error)
{
	while (text.len) {
		const uint8_t *end = memchr(text.data, '\n', text.len);
		struct span line = { text.data, end ? (size_t)(end - text.data) + 1 : text.len };

		span_take(&text, line.len);

		const struct span first = span_word(&line), second = span_word(&line);

		if (span_is_among(first, "preprocessor dynamicengine dynamicpreprocessor") && second.len &&
		    second.data[0] != ':')
			return error_set(error,
					 "%s: this is Snort 2's configuration; give -S a file with only its "
					 "ipvar, portvar and rule include lines",
					 path);
		if (span_is_among(first, "HOME_NET ips stream binder") && span_starts(second, SPAN("=")))
			return error_set(error,
					 "%s: this is Snort 3's configuration; give -S the rule files that "
					 "it includes, and set HOME_NET with --set vars.HOME_NET=...",
					 path);
	}
	return true;
}
