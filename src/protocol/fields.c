/* Numbers the fields of all protocols by distinct name. Built before main(), and constant from then on. */
#include "protocol/protocol.h"

struct named_field {
	const struct field *row;
	uint64_t services;
	unsigned directions;
	uint8_t index[MAX_PROTOCOLS]; /* meaningful for the bits of `services` */
};

static struct named_field fields[MAX_FIELDS];
static unsigned count;

static struct named_field *find_or_add(const struct field *row)
{
	for (unsigned id = 0; id < count; id++)
		if (!strcmp(fields[id].row->name, row->name))
			return &fields[id];
	assert(count < MAX_FIELDS);
	fields[count].row = row;
	return &fields[count++];
}

__attribute__((constructor)) static void index_fields(void)
{
	for (unsigned service = 1; service < protocol_count; service++) {
		const struct protocol *protocol = protocols[service];
		assert(protocol->field_count <= MAX_PROTOCOL_FIELDS);
		unsigned streams = 0;
		for (unsigned i = 0; i < protocol->field_count; i++) {
			streams += protocol->fields[i].kind == FIELD_STREAM;
			assert(streams <= MESSAGE_STREAMS);
			struct named_field *field = find_or_add(&protocol->fields[i]);
			field->services |= BIT(service);
			field->directions |= protocol->fields[i].directions;
			field->index[service] = (uint8_t)i;
		}
	}
}

unsigned field_count(void)
{
	return count;
}

const struct field *field_row(unsigned id)
{
	return fields[id].row;
}

uint64_t field_services(unsigned id)
{
	return fields[id].services;
}

unsigned field_directions(unsigned id)
{
	return fields[id].directions;
}

int field_index(unsigned id, unsigned service)
{
	return fields[id].services & BIT(service) ? fields[id].index[service] : -1;
}
