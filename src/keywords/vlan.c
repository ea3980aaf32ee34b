/* `vlan.id` and `vlan.layers`. */
#include "decode/decode.h"
#include "keywords/builder.h"

enum { MAX_LAYERS = 3, AT_ETHER_TYPE = 12, TAG_BYTES = 4, ID_MASK = 0x0fff };
enum { TYPE_8021Q = 0x8100, TYPE_8021AD = 0x88a8, TYPE_QINQ = 0x9100 };

struct vlan_check {
	struct range range;
	enum { LAYER_ANY, LAYER_ALL, LAYER_ONE } layers;
	int64_t layer; /* from the outermost; or if negative, from the innermost */
};

/* The packet record holds only two tags, and none with id 0, so they are read from the frame if it has them.
 */
static int tags_read(const struct packet *packet, uint16_t ids[MAX_LAYERS])
{
	int count = 0;

	for (size_t at = AT_ETHER_TYPE;
	     packet->link == LINK_ETHERNET && count < MAX_LAYERS && at + TAG_BYTES <= packet->len;
	     at += TAG_BYTES) {
		const uint16_t type = load_be16(packet->data + at);

		if (type != TYPE_8021Q && type != TYPE_8021AD && type != TYPE_QINQ)
			break;
		ids[count++] = load_be16(packet->data + at + 2) & ID_MASK;
	}
	if (!count)
		for (; count < (int)COUNT_OF(packet->vlan) && packet->vlan[count]; count++)
			ids[count] = packet->vlan[count];
	return count;
}

static bool id_test(const void *data, const struct match *match)
{
	const struct vlan_check *check = data;
	uint16_t ids[MAX_LAYERS];
	const int count = match->packet ? tags_read(match->packet, ids) : 0;
	int fitting = 0;

	for (int i = 0; i < count; i++)
		if (check->layers != LAYER_ONE || check->layer == i || check->layer == i - count)
			fitting += range_has(&check->range, ids[i]);
	return fitting && (check->layers != LAYER_ALL || fitting == count);
}

static bool layers_test(const void *range, const struct match *match)
{
	uint16_t ids[MAX_LAYERS];

	return match->packet && range_has(range, tags_read(match->packet, ids));
}

static bool id_parse(struct builder *builder, char *value)
{
	struct vlan_check *check = BUILDER_NEW(builder, struct vlan_check);

	if (!range_parse(strsep(&value, ","), DIALECT_SURICATA, false, &check->range, builder->error))
		return false;
	if (check->range.least > ID_MASK)
		return REFUSE(builder, "an id is at most %d", ID_MASK);

	const char *layer = value ? syntax_trim(value) : "any";

	check->layers = syntax_is(layer, "any") ? LAYER_ANY : syntax_is(layer, "all") ? LAYER_ALL : LAYER_ONE;
	if (check->layers == LAYER_ONE &&
	    !syntax_number(layer, -MAX_LAYERS, MAX_LAYERS - 1, &check->layer, builder->error))
		return false;
	builder->rule->flags |= RULE_PACKET;
	return builder_check(builder, id_test, check);
}

static bool layers_parse(struct builder *builder, char *value)
{
	struct range *range = BUILDER_NEW(builder, struct range);

	builder->rule->flags |= RULE_PACKET;
	return range_parse(value, DIALECT_SURICATA, false, range, builder->error) &&
	       builder_check(builder, layers_test, range);
}

const struct keyword vlan_keywords[] = {
	{ "vlan.id", IN_SURICATA, TAKES_VALUE, id_parse,
	  "a VLAN tag's id; then `any`, `all`, or a layer from -3 to 2" },
	{ "vlan.layers", IN_SURICATA, TAKES_VALUE, layers_parse, "how many VLAN tags the frame has" },
	{ 0 },
};
