/* Building a record, on the packet path. */
#include "protocol/record/item.h"
#include "protocol/value.h"
#include "protocol/worker.h"

static uint8_t *take_room(struct record *record, size_t size)
{
	record->is_full |= size > record->room - record->len;
	if (record->is_full)
		return NULL;
	record->len += size;
	return record->data + record->len - size;
}

/* The padding is zeroed, so that equal records have equal bytes. */
static void add(struct record *record, struct item item, struct span bytes)
{
	const size_t size = item_size(bytes.len);
	uint8_t *room = take_room(record, size);
	if (!room)
		return;
	item.len = (uint32_t)bytes.len;
	memset(room + size - sizeof(uint64_t), 0, sizeof(uint64_t));
	memcpy(room, &item, sizeof item);
	if (bytes.len)
		memcpy(room + sizeof item, bytes.data, bytes.len);
}

void record_value(struct record *record, const char *key, struct span bytes, record_format_fn *format)
{
	bytes.len = min_u64(bytes.len, MAX_RECORD_TEXT);
	if (bytes.data)
		add(record, (struct item){ key, .format = format, .kind = ITEM_VALUE }, bytes);
}

void record_text(struct record *record, const char *key, struct span bytes)
{
	record_value(record, key, bytes, as_text);
}

void record_string(struct record *record, const char *key, const char *string)
{
	if (string)
		record_text(record, key, (struct span){ (const uint8_t *)string, strlen(string) });
}

void record_number_as(struct record *record, const char *key, uint64_t number, record_format_fn *format)
{
	record_value(record, key, (struct span){ (const uint8_t *)&number, sizeof number }, format);
}

void record_number(struct record *record, const char *key, uint64_t number)
{
	record_number_as(record, key, number, as_number);
}

void record_name(struct record *record, const char *key, const struct named_number *names, uint32_t number)
{
	const char *name = name_of_number(names, number);
	uint8_t text[sizeof "unknown-4294967295"];

	if (name)
		record_string(record, key, name);
	else
		record_text(
			record, key,
			(struct span){ text, put_decimal(put_span(text, SPAN("unknown-")), number) - text });
}

void record_bool(struct record *record, const char *key, bool value)
{
	record_number_as(record, key, value, as_bool);
}

void record_fields(struct parse *parse, struct message *message, struct record *record)
{
	const struct field *rows = protocols[message->service]->fields;
	for (uint64_t ready = message->ready; ready; ready &= ready - 1) {
		const struct field_request request = { __builtin_ctzll(ready) };
		const struct field *row = &rows[request.field];
		struct span value;
		if (row->event_key && message->get(parse, message, &request, &value) && value.len)
			record_value(record, row->event_key, value,
				     row->kind == FIELD_NUMBER ? as_number : as_text);
	}
}

void record_proxied_for(struct record *record, struct span addresses)
{
	if (addresses.len)
		add(record, (struct item){ .kind = ITEM_PROXIED_FOR },
		    span_part(addresses, 0, MAX_RECORD_TEXT));
}

void record_open(struct record *record, const char *key)
{
	add(record, (struct item){ key, .kind = ITEM_OPEN }, (struct span){ 0 });
}

bool record_if(struct record *record, unsigned option)
{
	if (!(record->options & BIT(option)))
		return false;
	add(record, (struct item){ .option = option, .kind = ITEM_IF }, (struct span){ 0 });
	return true;
}

void record_close(struct record *record)
{
	add(record, (struct item){ .kind = ITEM_CLOSE }, (struct span){ 0 });
}

void record_defer(struct record *record, record_write_fn *write, const struct span *parts, unsigned count)
{
	assert(count <= MAX_RECORD_PARTS);
	for (unsigned i = 0; i < count; i++)
		add(record, (struct item){ .kind = ITEM_PART }, parts[i]);
	add(record, (struct item){ .write = write, .kind = ITEM_DEFER }, (struct span){ 0 });
}

void record_save(struct parse *parse, struct message *message, record_describe_fn *describe,
		 struct kept *saved)
{
	struct record record = { parse->worker->record_room, .room = MAX_RECORD_BYTES,
				 .options = parse->records.options[parse->service] };
	describe(parse, message, &record);
	kept_clear(parse, saved);
	/* Not kept_append(): a lack of room for a log is no reason to block the flow. */
	saved->data = record.len ? arena_alloc(parse->arena, record.len) : NULL;
	if (saved->data) {
		memcpy(saved->data, record.data, record.len);
		saved->len = saved->room = (uint32_t)record.len;
	}
}

struct record record_part(struct parse *parse)
{
	return (struct record){ parse->worker->record_room, .room = MAX_RECORD_BYTES,
				.options = parse->records.options[parse->service] };
}

bool record_keep(struct parse *parse, struct kept *kept, struct span bytes, size_t most)
{
	const size_t len = kept->len + bytes.len;

	if (len > most)
		return false;
	if (len > kept->room) {
		const size_t room = min_u64(max_u64(len, 2 * (size_t)kept->room), most);
		uint8_t *data = arena_resize(parse->arena, kept->data, room);

		if (!data)
			return false;
		kept->data = data;
		kept->room = (uint32_t)room;
	}
	if (bytes.len)
		memcpy(kept->data + kept->len, bytes.data, bytes.len);
	kept->len = (uint32_t)len;
	return true;
}

struct saved_message {
	struct message message;
	struct span record;
	uint64_t tx_id;
};

/* It has no fields, and is known by that. */
static bool saved_get(struct parse *parse, struct message *message, const struct field_request *request,
		      struct span *value)
{
	return false;
}

static void saved_describe(struct parse *parse, struct message *message, struct record *record)
{
	const struct saved_message *saved = CONTAINER_OF(message, struct saved_message, message);

	record->tx_id = saved->tx_id;
	record_append(record, saved->record);
}

void record_log_saved(struct parse *parse, struct span saved, uint64_t tx_id)
{
	struct saved_message whole = {
		{ .get = saved_get, .service = parse->service, .direction = parse->direction }, saved, tx_id
	};

	record_log(parse, &whole.message);
}

void record_append(struct record *record, struct span saved)
{
	uint8_t *room = saved.len ? take_room(record, saved.len) : NULL;
	if (room)
		memcpy(room, saved.data, saved.len);
}

void record_describe(struct parse *parse, struct message *message, struct record *record)
{
	const struct record_type *type = protocols[message->service]->record;
	record->options = parse->records.options[message->service];
	if (message->get == saved_get)
		saved_describe(parse, message, record);
	else
		(type && type->describe ? type->describe : record_fields)(parse, message, record);
}
