/* From the options as they were read to the program that runs, and to what the filter may rely on. */
#include "keywords/builder.h"

static bool is_expensive(const struct buffer *buffer)
{
	return buffer->source == SOURCE_FIELD && field_row(buffer->field)->is_expensive;
}

struct literal *survey_literal(struct survey *survey, struct span bytes, bool nocase)
{
	struct rule *rule = survey->builder->rule;
	if (survey->left || survey->source->buffer.source == SOURCE_MATCH ||
	    rule->literal_count == MAX_LITERALS || is_expensive(&survey->source->buffer))
		return NULL;
	struct literal *literal = &survey->builder->literals[rule->literal_count++];
	*literal = (struct literal){ &survey->source->buffer, bytes.data,      bytes.len, 0,
				     LITERAL_ANYWHERE,	      .nocase = nocase };
	return literal;
}

/* A buffer of bounded size bounds where its literals start. */
static void literals_fit(struct literal *literals, size_t count, uint64_t max_size)
{
	for (struct literal *literal = literals; literal < literals + count; literal++) {
		if (max_size >= LITERAL_ANYWHERE || max_size < (uint64_t)literal->first + literal->len)
			continue;
		literal->last = min_u64(literal->last, max_size - literal->len);
		literal->at_end |= literal->first + literal->len == max_size;
	}
}

/* Whether these options depend on where the cursor is before them. */
static bool cursor_is_read(struct draft **drafts, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		if (drafts[i]->traits & (OPTION_RELATIVE | OPTION_MOVES))
			return drafts[i]->traits & OPTION_RELATIVE;
	return false;
}

/* How many bytes a match needs in view at once, by what its options state. */
static int64_t chain_span(struct draft **drafts, unsigned count)
{
	int64_t relative = 0, absolute = 0;
	for (unsigned i = 0; i < count; i++) {
		if (drafts[i]->traits & OPTION_FROM_START && !(drafts[i]->traits & OPTION_RELATIVE))
			absolute = max_i64(absolute, drafts[i]->extent);
		else
			relative += drafts[i]->extent;
	}
	/* One option alone finds its place by the view's base. */
	bool is_alone = count == 1 && !(drafts[0]->traits & OPTION_REPEATS);
	return relative + (is_alone ? 0 : absolute);
}

static bool chain_survey(struct builder *builder, const struct source *source, struct draft **drafts,
			 unsigned count)
{
	struct rule *rule = builder->rule;
	struct survey survey = { builder, source, .max_size = UINT64_MAX };
	size_t first_literal = rule->literal_count;
	bool has_moved = false;
	for (unsigned i = 0; i < count; i++) {
		struct draft *draft = drafts[i];
		survey.placed = false;
		survey.cursor_is_read = cursor_is_read(drafts + i + 1, count - i - 1);
		if (draft->survey && !draft->survey(draft, &survey))
			return false;
		bool from_start =
			draft->traits & OPTION_FROM_START || (draft->traits & OPTION_RELATIVE && !has_moved);
		if (from_start && !survey.left && source->buffer.source == SOURCE_PAYLOAD)
			rule->flags |= RULE_ANCHORED;
		if (draft->traits & OPTION_END_SENSITIVE)
			rule->flags |= RULE_END_SENSITIVE;
		if (draft->traits & OPTION_MOVES && !survey.placed) {
			survey.least = 0;
			survey.most = UNBOUNDED;
			survey.behind = NULL;
		}
		has_moved |= (draft->traits & OPTION_MOVES) != 0;
		survey.left |= (draft->traits & OPTION_LEAVES) != 0;
	}
	if (source->is_stream)
		rule->span = (uint32_t)min_i64(max_i64(rule->span, chain_span(drafts, count)), MAX_RULE_SPAN);
	literals_fit(builder->literals + first_literal, rule->literal_count - first_literal, survey.max_size);
	return true;
}

/* Going back helps only if the options from the failed one on depend on the cursor or on a variable. */
static const struct option *options_link(struct pool *pool, struct draft **drafts, unsigned count)
{
	struct option *options = pool_alloc(pool, count * sizeof *options);
	bool has_defined = false;
	for (unsigned i = 0; i < count; i++) {
		const struct draft *draft = drafts[i];
		bool needs_cursor = cursor_is_read(drafts + i, count - i);
		options[i] = (struct option){ draft->test, draft->data, draft->text, -1,
					      draft->traits & OPTION_DEFINES };
		if (i && needs_cursor && drafts[i - 1]->traits & OPTION_SEARCHES)
			options[i].back = (int16_t)(i - 1);
		else if (i && (needs_cursor || has_defined))
			options[i].back = options[i - 1].back;
		has_defined |= options[i].defines;
	}
	return options;
}

static bool chain_compile(struct builder *builder, unsigned index, uint32_t *variables_set)
{
	struct chain *chain = &builder->chains[index];
	struct draft *drafts[MAX_BUILDER_ITEMS];
	unsigned count = 0;
	for (struct draft *draft = builder->drafts; draft < builder->drafts + builder->draft_count; draft++) {
		if (draft->chain != index)
			continue;
		if (draft->variables_read & ~*variables_set)
			return REFUSE(builder, "`%.*s` reads a variable from a buffer that is matched later",
				      SPAN_ARGS(draft->text));
		*variables_set |= draft->variables_set;
		drafts[count++] = draft;
	}
	if (!chain_survey(builder, chain->source, drafts, count))
		return false;
	chain->options = options_link(builder->pool, drafts, count);
	chain->count = count;
	return true;
}

static void buffer_note(struct rule *rule, const struct buffer *buffer)
{
	static const uint32_t flags[] = {
		[SOURCE_PAYLOAD] = RULE_PAYLOAD, [SOURCE_FIELD] = RULE_FIELDS, [SOURCE_MATCH] = RULE_PACKET
	};
	rule->flags |= flags[buffer->source];
	for (size_t i = 0; i < rule->buffer_count; i++)
		if (rule->buffers[i] == buffer)
			return;
	if (buffer->source != SOURCE_MATCH)
		rule->buffers[rule->buffer_count++] = buffer;
}

/* Short buffers go before streams, which cost more, unless variables tie the chains to their order. */
static void chains_store(struct builder *builder)
{
	struct rule_program *program = &builder->program;
	struct chain *chains = pool_alloc(builder->pool, program->chain_count * sizeof *chains);
	unsigned count = 0;
	builder->rule->buffers =
		pool_alloc(builder->pool, program->chain_count * sizeof(const struct buffer *));
	for (int late = 0; late <= 1; late++) {
		for (unsigned i = 0; i < program->chain_count; i++) {
			const struct chain *chain = &builder->chains[i];
			bool was_emptied = !chain->count && (chain->source->buffer.source == SOURCE_PAYLOAD ||
							     chain->source->side);
			if (was_emptied || late != (chain->source->is_stream || program->has_variables))
				continue;
			chains[count++] = *chain;
			buffer_note(builder->rule, &chain->source->buffer);
		}
	}
	program->chains = chains;
	program->chain_count = count;
}

/*
 * In Suricata a protocol and the ports must both fit. In Snort a rule's services, named or implied by its
 * buffers, stand in for its ports.
 */
static bool services_settle(struct builder *builder)
{
	struct rule *rule = builder->rule;
	bool has_fields = builder->field_services != UINT64_MAX;
	if (!rule->services && rule->dialect != DIALECT_SURICATA) {
		rule->services = builder->named_services;
		if (has_fields && rule->services & protocol_named("ftp"))
			rule->services |= protocol_named("ftp-data");
		if (has_fields && !rule->services && rule->dialect == DIALECT_SNORT3)
			rule->services = builder->field_services;
		rule->services &= builder->field_services;
		if (rule->services)
			rule->flags |= RULE_SERVICE_OR_PORTS;
	}
	if (!has_fields)
		return true;
	rule->services = (rule->services ? rule->services : UINT64_MAX) & builder->field_services;
	return rule->services || REFUSE(builder, "no one protocol fits both its header and all its buffers");
}

/* Suricata runs a rule that tests nothing about a packet once for each direction. Snort runs it on every
 * packet. */
static void kind_settle(struct builder *builder)
{
	struct rule *rule = builder->rule;
	const uint32_t conditions =
		RULE_ESTABLISHED | RULE_NOT_ESTABLISHED | RULE_PACKET | RULE_STREAM_ONLY | RULE_READS_STATE;
	if (rule->dialect != DIALECT_SURICATA || builder->program.chain_count || rule->services)
		return;
	if (builder->has_service_check)
		rule->flags |= RULE_SERVICE_ONLY;
	else if (builder->program.check_count == builder->steady_check_count && !builder->clears_bits &&
		 (rule->directions == ON_BOTH || rule->flags & RULE_ADDRESS_SETS) &&
		 !(rule->flags & conditions))
		rule->flags |= RULE_ADDRESSES_ONLY;
}

bool builder_compile(struct builder *builder)
{
	struct rule *rule = builder->rule;
	struct rule_program *program = &builder->program;
	struct pool *pool = builder->pool;
	uint32_t variables_set = 0;
	if (rule->dialect == DIALECT_SNORT3 && !builder->reads_wire)
		field_payload_settle(builder);
	for (unsigned i = 0; i < program->chain_count; i++)
		if (!chain_compile(builder, i, &variables_set))
			return false;
	program->has_variables = builder->variable_count;
	chains_store(builder);
	if (rule->dialect != DIALECT_SURICATA)
		field_directions_settle(rule);
	field_repeats_settle(rule);
	if (!rule->directions)
		return REFUSE(builder, "it needs both directions at once, so it can never match");
	if (rule->packet_event && rule->flags & (RULE_FIELDS | RULE_STREAM_ONLY))
		return REFUSE(builder, "an event speaks of one packet, so its rule cannot read a stream or a "
				       "protocol's buffer");
	if (!services_settle(builder))
		return false;
	kind_settle(builder);

	program->checks = POOL_COPY(pool, builder->checks, program->check_count);
	program->effects = POOL_COPY(pool, builder->effects, program->effect_count);
	program->replacements = POOL_COPY(pool, builder->replacements, program->replacement_count);
	program->state_uses = POOL_COPY(pool, builder->state_uses, program->state_use_count);
	rule->program = POOL_COPY(pool, program, 1);
	rule->literals = POOL_COPY(pool, builder->literals, rule->literal_count);
	rule->metadata = POOL_COPY(pool, builder->metadata, rule->metadata_count);
	return true;
}
