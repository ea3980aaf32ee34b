#include "keywords/builder.h"

#include "keywords/state_names.h"

#include <ctype.h>
#include <stdio.h>

enum { PRIORITY_DEFAULT = 3, MAX_STATE_NAME = 255 };

char *builder_scratch(struct builder *builder, struct span text)
{
	memcpy(builder->scratch, text.data, text.len);
	builder->scratch[text.len] = '\0';
	return builder->scratch;
}

const struct source *builder_source(struct builder *builder, const struct source *model)
{
	void **known = dictionary_slot(&builder->shared->sources, span_of(model->key));
	if (!*known) {
		struct source *source = POOL_COPY(builder->pool, model, 1);
		source->key = pool_string(builder->pool, model->key);
		if (model->buffer.parameter)
			source->buffer.parameter = pool_string(builder->pool, model->buffer.parameter);
		*known = source;
	}
	return *known;
}

const struct source *builder_payload(struct builder *builder)
{
	static const struct source payload = { { .source = SOURCE_PAYLOAD, .name = "payload" },
					       .is_stream = true,
					       .key = "payload" };
	return builder_source(builder, &payload);
}

static unsigned chain_open(struct builder *builder, const struct source *source, struct span text)
{
	builder->chains[builder->program.chain_count] = (struct chain){ .source = source, .text = text };
	return builder->program.chain_count++;
}

unsigned builder_chain(struct builder *builder, const struct source *source)
{
	for (unsigned i = builder->program.chain_count; i--;) {
		bool has_left = builder->decoding_count && i == builder->decoding_chain;
		if (builder->chains[i].source == source && !has_left)
			return i;
	}
	return chain_open(builder, source, builder->text);
}

/* Snort starts afresh at each sticky keyword. Suricata carries on, unless a message can have many such
 * buffers. */
static unsigned selected_chain(struct builder *builder)
{
	const struct source *source = builder->selected;
	if (builder->chain == NO_CHAIN) {
		bool is_many = source->is_list || !strcmp(source->buffer.name, "file.data");
		bool afresh = builder->rule->dialect != DIALECT_SURICATA || is_many;
		builder->chain = (int)(afresh ? chain_open(builder, source, builder->selected_text)
					      : builder_chain(builder, source));
	}
	return builder->chain;
}

/* A buffer that is selected must exist, even if no option reads it. */
static void selection_close(struct builder *builder)
{
	if (builder->selected->buffer.source != SOURCE_PAYLOAD)
		selected_chain(builder);
}

void builder_select(struct builder *builder, const struct source *source)
{
	if (!source->buffer.transforms)
		selection_close(builder);
	builder->selected = source;
	builder->selected_text = builder->text;
	builder->chain = NO_CHAIN;
}

struct draft *builder_option_in(struct builder *builder, unsigned chain, option_fn *test, void *data,
				unsigned traits)
{
	struct draft *draft = &builder->drafts[builder->draft_count++];
	*draft = (struct draft){ test, data, traits, .text = builder->text, .chain = chain };
	return draft;
}

struct draft *builder_option(struct builder *builder, option_fn *test, void *data, unsigned traits)
{
	return builder_option_in(builder, selected_chain(builder), test, data, traits);
}

struct draft *builder_follower(struct builder *builder, option_fn *test, void *data, unsigned traits)
{
	bool is_sticky = builder->rule->dialect == DIALECT_SNORT3 ||
			 builder->selected->buffer.source != SOURCE_PAYLOAD;
	bool is_reset = builder->rule->dialect == DIALECT_SNORT2 && builder->chain == NO_CHAIN &&
			builder->selected_text.len;
	if (traits & OPTION_RELATIVE && !is_sticky && !is_reset)
		for (unsigned i = builder->draft_count; i--;)
			if (builder->drafts[i].traits & OPTION_MOVES)
				return builder_option_in(builder, builder->drafts[i].chain, test, data,
							 traits);
	return builder_option(builder, test, data, traits);
}

struct check *builder_check(struct builder *builder, check_fn *test, const void *data)
{
	struct check *check = &builder->checks[builder->program.check_count++];
	*check = (struct check){ test, data, builder->text };
	return check;
}

struct effect *builder_effect(struct builder *builder, effect_fn *apply, const void *data)
{
	struct effect *effect = &builder->effects[builder->program.effect_count++];
	*effect = (struct effect){ apply, data };
	return effect;
}

bool builder_operand(struct builder *builder, const char *text, int64_t least, int64_t most,
		     struct operand *operand)
{
	*operand = (struct operand){ 0 };
	if (!text || (!isalpha((uint8_t)text[0]) && text[0] != '_'))
		return syntax_number(text, least, most, &operand->value, builder->error);
	for (unsigned slot = builder->variable_count; slot--;) {
		if (!strcmp(builder->variable_names[slot], text)) {
			operand->variable = slot + 1;
			builder->variables_read |= BIT(slot);
			return true;
		}
	}
	return REFUSE(builder, "`%.40s` is neither a number nor a variable that an earlier option set", text);
}

bool builder_variable(struct builder *builder, struct draft *draft, const char *name, uint8_t *slot)
{
	if (!name || !*name)
		return REFUSE(builder, "the variable's name is missing");
	if (builder->variable_count == MAX_VARIABLES)
		return REFUSE(builder, "the rule has more than %d variables", MAX_VARIABLES);
	*slot = builder->variable_count++;
	builder->variable_names[*slot] = pool_string(builder->pool, name);
	draft->variables_set = BIT(*slot);
	return true;
}

/* An id is a fixed hash of the name, so that flows keep their flowbits across a reload. */
bool builder_state(struct builder *builder, char kind, const char *name, bool writes, uint32_t *id)
{
	static const struct hash_key key = { { 0x9e3779b97f4a7c15, 0xbf58476d1ce4e5b9, 0x94d049bb133111eb,
					       0xd6e8feb86659fd93, 0xa0761d6478bd642f, 0xe7037ed1a0b428db } };
	char full[MAX_STATE_NAME + sizeof "b of node 65535"];
	if (!name || strlen(name) > MAX_STATE_NAME)
		return REFUSE(builder, "it needs a name of 1 to %d bytes", MAX_STATE_NAME);
	if (strpbrk(name, BLANKS "\"\\"))
		return REFUSE(builder, "`%.40s` is no name: it holds a blank, a quote or a backslash", name);
	if (builder->program.state_use_count == COUNT_OF(builder->state_uses))
		return REFUSE(builder, "the rule names too many bits");
	uint16_t node = builder->shared->node;
	int len = node ? snprintf(full, sizeof full, "%c%s of node %u", kind, name, node)
		       : snprintf(full, sizeof full, "%c%s", kind, name);
	*id = max_u64((uint32_t)hash_bytes(&key, full, len), 1);

	void **known = dictionary_slot(&builder->shared->state_names,
				       (struct span){ (const uint8_t *)id, sizeof *id });
	if (!*known)
		*known = pool_string(builder->pool, full);
	if (strcmp(*known, full) != 0)
		return REFUSE(builder, "`%s` has the same hash as `%s`; rename one", name,
			      (const char *)*known + 1);
	state_name_note(*id, name);
	builder->state_uses[builder->program.state_use_count++] = (struct state_use){ *id, writes };
	*(writes ? &builder->rule->may_write : &builder->rule->may_read) |= state_sign(*id);
	builder->rule->flags |= writes ? RULE_WRITES_STATE : RULE_READS_STATE;
	return true;
}

void builder_begin(struct builder *builder, struct rule *rule, struct span text, struct error *error)
{
	struct builder_shared *shared = builder->shared;
	memset(builder, 0, offsetof(struct builder, drafts));
	builder->shared = shared;
	builder->pool = &shared->storage->pool;
	builder->rule = rule;
	builder->error = error;
	builder->selected = builder_payload(builder);
	builder->chain = NO_CHAIN;
	builder->field_services = UINT64_MAX;

	rule->directions = ON_BOTH;
	rule->ip_proto = rule->icmp_type = rule->only_ip_proto = -1;
	rule->max_dsize = UINT32_MAX;
	rule->gid = 1;
	rule->node = builder->shared->node;
	rule->priority = PRIORITY_DEFAULT;
	rule->message = rule->category = "";
	rule->text = pool_copy(builder->pool, text.data, text.len);
}

bool builder_finish(struct builder *builder)
{
	if (!builder->rule->sid)
		return REFUSE(builder, "the rule has no sid");
	selection_close(builder);
	return true;
}
