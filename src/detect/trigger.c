/* Chooses each rule's trigger: of all its literals and ways to look for them, the one least often met. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/heap.h"
#include "detect/ruleset.h"

/* Scores are bits: each one halves how often a buffer is expected to set the trigger off. */
enum {
	RARE_ENOUGH = 26,   /* beyond this, the cheaper lookup matters more than the rarer literal */
	HINT_BONUS = 6,	    /* the rule's author has seen traffic that the model has not */
	HINT_TIE = 2,	    /* which counts even among literals that all are rare enough */
	ANCHORED_BIAS = 4,  /* the edges of a buffer are more predictable than the model knows */
	WEAK_BELOW = 16,    /* such a trigger is kept to the ports, services or flowbit that the rule needs */
	USELESS_BELOW = 12, /* scanning for it would cost more than trying the rule */
	WORD_BITS =
		10, /* and one for each letter: no word of a language is rarer, though the model knows few */
	LAST_RESORT = 12, /* the most for bytes that are met far more often than the model knows */
	SIGNATURE_REACH = 8,
	MAX_ANCHORED_SLACK = 4,
	POPULARITY_LOG2 = 18,
};

struct choice {
	struct trigger trigger;
	float score;
	uint32_t rule;
	uint32_t popularity_slot;
	const struct literal *literal;
	size_t piece_end;
};

struct choices {
	struct choice *items;
	size_t count;
	uint16_t *popularity; /* how many rules could use the same piece: a sign that it is common */
};

static bool is_streamed(const struct buffer *buffer)
{
	return buffer->source == SOURCE_PAYLOAD || buffer_is_stream(buffer);
}

static float log2_places(const struct literal *literal)
{
	uint64_t usual = literal->buffer->source == SOURCE_PAYLOAD ? 512
			 : is_streamed(literal->buffer)		   ? 4096
								   : 64;
	return log2f((float)usual);
}

/*
 * What a floating pattern of this length adds to every scan of long buffers. Bodies have short ones anyway.
 * Raw bytes have few enough for the sketch, and are quicker to scan for as long as that stays so.
 */
static float scan_burden(const struct literal *literal)
{
	bool is_raw = literal->buffer->source == SOURCE_PAYLOAD;
	if (!is_streamed(literal->buffer) || literal->len >= 11)
		return 0;
	if (literal->len >= 7)
		return 1;
	if (literal->len >= 5)
		return is_raw ? 12 : 5;
	return is_raw || literal->len < 3 ? 14 : 9;
}

/* One word, as prose, markup or code would have it, perhaps between punctuation. */
static bool is_plain_word(struct span piece)
{
	size_t vowels = 0;
	for (size_t i = 0; i < piece.len; i++) {
		uint8_t c = piece.data[i];
		bool at_edge = !i || i + 1 == piece.len;
		if (!(islower(c) || (i <= 1 && isupper(c)) || (at_edge && (ispunct(c) || c == ' '))))
			return false;
		vowels += !!strchr("aeiouy", tolower(c));
	}
	return 4 * vowels >= piece.len - 1;
}

/* What a body starts with mostly names its type, and rules are written for types that are common. */
static bool is_file_signature(const struct literal *literal)
{
	return buffer_is_stream(literal->buffer) && literal->last <= SIGNATURE_REACH;
}

static void offer(struct choices *choices, uint32_t rule, const struct literal *literal, struct span piece,
		  struct trigger trigger)
{
	static const struct hash_key key = { { 0x243f6a8885a308d3, 0x13198a2e03707344, 0xa4093822299f31d0,
					       0x082efa98ec4e6c89, 0x452821e638d01377, 0xbe5466cf34e90c6c } };
	trigger.buffer = literal->buffer->source == SOURCE_PAYLOAD ? NULL : literal->buffer;
	trigger.pattern = (struct pattern){ .len = (uint8_t)piece.len, .nocase = literal->nocase };
	for (size_t i = 0; i < piece.len; i++)
		trigger.pattern.bytes[i] = literal->nocase ? ascii_lower(piece.data[i]) : piece.data[i];

	float score = (is_plain_word(piece) ? fminf(rarity_bits(piece), WORD_BITS + piece.len)
					    : rarity_bits(piece)) +
		      (literal->fast_pattern ? HINT_BONUS : 0);
	if (trigger.kind == TRIGGER_FLOATING) {
		score = fminf(score - log2_places(literal), RARE_ENOUGH) - scan_burden(literal);
		if (mspm_takes_for_padding(piece))
			score = fminf(score, LAST_RESORT);
	} else {
		/* Each new offset is another probe for every buffer; the start and the end are probed anyway.
		 */
		bool at_edge = trigger.last == 0 || trigger.last == ANCHORED_AT_END;
		score = fminf(score - ANCHORED_BIAS - log2f((float)(trigger.last - trigger.first + 1)),
			      RARE_ENOUGH + (at_edge ? 1 : -6));
	}
	if (is_file_signature(literal) && !literal->fast_pattern)
		score = fminf(score, LAST_RESORT);
	score += literal->fast_pattern ? HINT_TIE : 0;
	uint64_t hash = hash_bytes(&key, trigger.pattern.bytes, piece.len) + (uint64_t)trigger.kind +
			4ULL * literal->buffer->id;
	uint32_t slot = hash % BIT(POPULARITY_LOG2);
	choices->popularity[slot] += choices->popularity[slot] < UINT16_MAX;
	*APPEND(choices->items, choices->count) =
		(struct choice){ trigger, score,   rule,
				 slot,	  literal, (size_t)(piece.data - literal->bytes) + piece.len };
}

static void offer_literal(struct choices *choices, uint32_t rule, const struct literal *literal)
{
	struct span bytes = { literal->bytes, literal->len };
	size_t width = anchored_width(bytes.len), len = min_u64(bytes.len, MAX_PATTERN);
	if (literal->last >= literal->first && literal->last - literal->first <= MAX_ANCHORED_SLACK &&
	    literal->last <= MAX_ANCHORED_OFFSET - width) {
		/* The start is probed anyway. Further in, any piece costs the same. */
		size_t skip = literal->last && literal->last + bytes.len <= MAX_ANCHORED_OFFSET
				      ? rarity_best_piece(bytes, width)
				      : 0;
		offer(choices, rule, literal, (struct span){ bytes.data + skip, width },
		      (struct trigger){ .kind = TRIGGER_ANCHORED,
					.first = (uint16_t)(literal->first + skip),
					.last = (uint16_t)(literal->last + skip) });
	}
	if (literal->at_end && !is_streamed(literal->buffer))
		offer(choices, rule, literal, (struct span){ bytes.data + bytes.len - width, width },
		      (struct trigger){
			      .kind = TRIGGER_ANCHORED, .first = ANCHORED_AT_END, .last = ANCHORED_AT_END });
	const struct span rarest = { bytes.data + rarity_best_piece(bytes, len), len };
	offer(choices, rule, literal, rarest, (struct trigger){ .kind = TRIGGER_FLOATING });
	if (!mspm_takes_for_padding(rarest))
		return;
	for (size_t at = 0; at + len <= bytes.len; at++)
		if (!mspm_takes_for_padding((struct span){ bytes.data + at, len }))
			offer(choices, rule, literal, (struct span){ bytes.data + at, len },
			      (struct trigger){ .kind = TRIGGER_FLOATING });
}

static bool is_raw_in_message(const struct rule *rule, const struct literal *literal)
{
	return literal->buffer->source == SOURCE_PAYLOAD && rule->flags & RULE_FIELDS;
}

static bool may_be_datagram(const struct rule *rule)
{
	return rule->ip_proto != IPPROTO_TCP && protocol_transports(rule->services) & ON_UDP;
}

static bool can_trigger(const struct rule *rule, const struct literal *literal)
{
	/* Only a stream can keep a raw hit until the message that the rule also reads has come. */
	if (is_raw_in_message(rule, literal) && may_be_datagram(rule))
		return false;
	return literal->len && !(literal->buffer->transforms && is_streamed(literal->buffer));
}

/* Without a literal, a rule is tried whenever one of its buffers comes; a whole one comes least often. */
static struct trigger plain_trigger(const struct rule *rule, bool gated)
{
	struct trigger trigger = { .kind = gated ? TRIGGER_FLOWBIT : TRIGGER_ALWAYS, .weak = true };
	for (size_t i = 0; i < rule->buffer_count; i++)
		if (rule->buffers[i]->source == SOURCE_FIELD &&
		    (!trigger.buffer || buffer_is_stream(trigger.buffer)))
			trigger.buffer = rule->buffers[i];
	/* A whole field comes only once, so its rule must be there to wait for a later flowbit. */
	if (trigger.buffer && !buffer_is_stream(trigger.buffer))
		trigger.kind = TRIGGER_ALWAYS;
	return trigger;
}

static const struct buffer *body_of(const struct rule *rule)
{
	for (size_t i = 0; i < rule->buffer_count; i++)
		if (buffer_is_stream(rule->buffers[i]))
			return rule->buffers[i];
	return NULL;
}

static struct trigger settle(const struct rule *rule, const struct choice *best)
{
	struct trigger trigger = best->trigger;
	if (!trigger.buffer && rule->flags & RULE_FIELDS && best->score < 0)
		return plain_trigger(rule, rule->needs_bit);
	bool scans_much =
		trigger.kind == TRIGGER_FLOATING && (!trigger.buffer || buffer_is_stream(trigger.buffer));
	trigger.weak =
		trigger.kind == TRIGGER_ANCHORED || best->score < WEAK_BELOW || trigger.pattern.len < 7;
	if (!trigger.buffer && rule->flags & RULE_FIELDS)
		return trigger;
	if (scans_much && (trigger.buffer ? best->score < WEAK_BELOW : trigger.weak) && rule->needs_bit)
		return (struct trigger){ .kind = TRIGGER_FLOWBIT, .buffer = trigger.buffer, .weak = true };
	/* A common header would keep the rule waiting through every body for a flowbit that few flows have.
	 */
	const struct buffer *body = body_of(rule);
	if (best->score < WEAK_BELOW && rule->needs_bit && body && trigger.buffer &&
	    !buffer_is_stream(trigger.buffer))
		return (struct trigger){ .kind = TRIGGER_FLOWBIT, .buffer = body, .weak = true };
	if (scans_much && trigger.pattern.len <= 2 &&
	    rarity_bits((struct span){ trigger.pattern.bytes, trigger.pattern.len }) < USELESS_BELOW)
		return (struct trigger){ .kind = TRIGGER_ALWAYS, .buffer = trigger.buffer, .weak = true };
	return trigger;
}

/* Whether each occurrence of the literal sets the trigger off as it ends. */
static bool ends_in_trigger(const struct literal *literal, const struct trigger *trigger)
{
	struct span pattern = { trigger->pattern.bytes, trigger->pattern.len };
	if (trigger->kind != TRIGGER_FLOATING || trigger->companion.pattern.len ||
	    literal->len < pattern.len ||
	    (trigger->buffer ? literal->buffer != trigger->buffer
			     : literal->buffer->source != SOURCE_PAYLOAD || literal->buffer->transforms))
		return false;
	struct span end = { literal->bytes + literal->len - pattern.len, pattern.len };
	return trigger->pattern.nocase ? span_equal_nocase(end, pattern)
				       : !literal->nocase && span_equal(end, pattern);
}

uint32_t trigger_quiet_literals(const struct trigger *trigger, const struct rule *rule)
{
	uint32_t quiet = 0;
	for (size_t i = 0; i < min_u64(rule->literal_count, MAX_QUIET_LITERALS); i++) {
		bool is_followed = i + 1 < rule->literal_count && rule->literals[i + 1].follows;
		quiet |= is_followed || ends_in_trigger(&rule->literals[i], trigger) ? BIT(i) : 0;
	}
	return quiet;
}

struct trigger *triggers_choose(const struct rule_list *list, bool unfiltered)
{
	struct trigger *triggers = heap_zalloc(list->count, sizeof *triggers);
	struct choices choices = { .popularity =
					   heap_zalloc(BIT(POPULARITY_LOG2), sizeof *choices.popularity) };
	for (uint32_t id = 0; id < list->count; id++) {
		const struct rule *rule = &list->rules[id];
		triggers[id] = plain_trigger(rule, rule->needs_bit && !unfiltered);
		for (size_t i = 0; i < rule->literal_count && !unfiltered; i++)
			if (can_trigger(rule, &rule->literals[i]))
				offer_literal(&choices, id, &rule->literals[i]);
	}
	for (size_t i = 0; i < choices.count;) {
		const struct choice *best = &choices.items[i];
		for (; i < choices.count && choices.items[i].rule == best->rule; i++) {
			struct choice *choice = &choices.items[i];
			choice->score -= 1.5F * log2f(choices.popularity[choice->popularity_slot]);
			best = choice->score > best->score ? choice : best;
		}
		const struct rule *rule = &list->rules[best->rule];
		struct trigger *trigger = &triggers[best->rule];
		*trigger = settle(rule, best);
		if (trigger->kind == TRIGGER_FLOATING)
			trigger->companion = companion_choose(rule, best->literal, best->piece_end);
	}
	free(choices.items);
	free(choices.popularity);
	return triggers;
}
