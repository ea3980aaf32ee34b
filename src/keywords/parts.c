#include "keywords/parts.h"

#include <inttypes.h>
#include <stdio.h>

#include "keywords/tx_bits.h"

enum { KIND_REQUEST = 'r' };

/* Forgets the chains on the other message, with their options. */
static void chains_keep(struct builder *builder, uint8_t direction)
{
	unsigned places[COUNT_OF(builder->chains)], chains = 0, drafts = 0;

	for (unsigned i = 0; i < builder->program.chain_count; i++) {
		places[i] = builder->chains[i].source->direction == direction ? chains : (unsigned)NO_CHAIN;
		if (places[i] != (unsigned)NO_CHAIN)
			builder->chains[chains++] = builder->chains[i];
	}
	for (unsigned i = 0; i < builder->draft_count; i++) {
		builder->drafts[drafts] = builder->drafts[i];
		builder->drafts[drafts].chain = places[builder->drafts[i].chain];
		drafts += builder->drafts[drafts].chain != (unsigned)NO_CHAIN;
	}
	builder->program.chain_count = chains;
	builder->draft_count = drafts;
}

/* All that is not a buffer, such as a flowbit or a threshold, is left to the main part. */
static void request_strip(struct builder *builder)
{
	struct rule *rule = builder->rule;

	builder->program = (struct rule_program){ .chain_count = builder->program.chain_count };
	rule->action = ACTION_ALERT;
	rule->flags = (rule->flags & RULE_ESTABLISHED) | RULE_NO_ALERT;
	rule->may_read = rule->may_write = 0;
	rule->needs_bit = rule->tag_packets = rule->tag_seconds = 0;
}

static void header_reverse(struct rule *rule)
{
	const struct rule forward = *rule;

	rule->sources = forward.destinations;
	rule->destinations = forward.sources;
	rule->source_ports = forward.destination_ports;
	rule->destination_ports = forward.source_ports;
}

static bool transaction_settle(struct builder *builder)
{
	struct rule *rule = builder->rule;
	const bool is_request = rule->part == PART_REQUEST;
	unsigned directions = 0;
	char name[sizeof "4294967295:4294967295:4294967295"];

	for (unsigned i = 0; i < builder->draft_count; i++)
		if (builder->chains[builder->drafts[i].chain].source->buffer.source != SOURCE_FIELD)
			return REFUSE(builder, "a `=>` rule reads only a protocol's buffers");
	for (unsigned i = 0; i < builder->program.chain_count; i++)
		directions |= builder->chains[i].source->direction;
	if (rule->flags & RULE_PACKET || rule->directions != ON_BOTH)
		return REFUSE(builder,
			      "a `=>` rule speaks of a transaction, and not of one packet or direction");
	if (directions != ON_BOTH)
		return REFUSE(builder, "it reads only one direction, so it needs `->` and not `=>`");
	rule->directions = is_request ? ON_TO_SERVER : ON_TO_CLIENT;
	chains_keep(builder, rule->directions);
	if (is_request)
		request_strip(builder);
	else
		header_reverse(rule);
	snprintf(name, sizeof name, "%" PRIu32 ":%" PRIu32 ":%" PRIu32, rule->gid, rule->sid, rule->rev);
	return tx_bit_add(builder, KIND_REQUEST, name, is_request);
}

bool parts_settle(struct builder *builder)
{
	return builder->second_part != PART_REQUEST || transaction_settle(builder);
}
