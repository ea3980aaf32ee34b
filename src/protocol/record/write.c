/* A record as JSON, on the output thread. */
#include "base/json.h"
#include "protocol/record/item.h"

struct writer {
	struct text *out;
	struct span rest;
	const struct record_options *options;
};

static const struct item *next_item(struct writer *writer, struct span *bytes)
{
	const struct item *item = (const struct item *)writer->rest.data;
	if (!writer->rest.len)
		return NULL;
	*bytes = (struct span){ (const uint8_t *)(item + 1), item->len };
	span_take(&writer->rest, item_size(item->len));
	return item;
}

/* Goes from the objects and array that one dotted key lies in to those of the next, up to its value. */
static void change_key(struct text *out, const char **current, const char *key)
{
	const char *from = *current;
	size_t shared = 0;
	for (size_t i = 0; from[i] && from[i] == key[i]; i++)
		if (from[i] == '.' || from[i] == ']')
			shared = i + 1;
	for (size_t i = shared + strlen(from + shared); i-- > shared;)
		if (from[i] == '.' || from[i] == ']')
			json_close(out, from[i] == '.' ? '}' : ']');
	*current = key;
	for (key += shared; *key && *key != ']';) {
		const size_t len = strcspn(key, ".[");
		json_key(out, (struct span){ (const uint8_t *)key, len });
		if (key[len])
			json_open(out, NULL, key[len] == '.' ? '{' : '[');
		key += len + !!key[len];
	}
}

static void skip_group(struct writer *writer)
{
	struct span bytes;
	unsigned depth = 1;
	for (const struct item *item; depth && (item = next_item(writer, &bytes));)
		depth += (item->kind == ITEM_OPEN || item->kind == ITEM_IF) - (item->kind == ITEM_CLOSE);
}

/* Up to the item that closes the group. `key` is the last one written in the same object. */
// NOLINTNEXTLINE(misc-no-recursion): the depth is that of a protocol's own record_open() calls
static bool write_group(struct writer *writer, const char **key)
{
	struct span bytes, parts[MAX_RECORD_PARTS] = { 0 };
	unsigned part_count = 0;
	bool is_wanted = true;
	for (const struct item *item;
	     is_wanted && (item = next_item(writer, &bytes)) && item->kind != ITEM_CLOSE;) {
		const char *inner = "";
		switch (item->kind) {
		case ITEM_VALUE:
			change_key(writer->out, key, item->key);
			item->format(writer->out, bytes);
			break;
		case ITEM_OPEN:
			change_key(writer->out, key, item->key);
			json_open(writer->out, NULL, '{');
			is_wanted = write_group(writer, &inner);
			change_key(writer->out, &inner, "");
			json_close(writer->out, '}');
			break;
		case ITEM_IF:
			if (record_option_is_on(writer->options, (unsigned)item->option))
				is_wanted = write_group(writer, key);
			else
				skip_group(writer);
			break;
		case ITEM_PART:
			parts[part_count++] = bytes;
			break;
		case ITEM_PROXIED_FOR:
			break;
		default:
			change_key(writer->out, key, "");
			is_wanted = item->write(writer->out, parts, writer->options);
			part_count = 0;
		}
	}
	return is_wanted;
}

bool record_write(struct text *out, struct span record, const struct record_options *options)
{
	const char *key = "";
	const bool is_wanted = write_group(&(struct writer){ out, record, options }, &key);
	change_key(out, &key, "");
	return is_wanted;
}

struct span record_proxy_clients(struct span record)
{
	struct span bytes;
	const struct item *first = next_item(&(struct writer){ .rest = record }, &bytes);
	return first && first->kind == ITEM_PROXIED_FOR ? bytes : (struct span){ 0 };
}
