/* Chooses each rule's fast pattern: of all its literals and ways to look for them, the one least often met.
 */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/heap.h"
#include "compile/compiler.h"

/* Scores are bits: each one halves how often a buffer is expected to set the fast pattern off. */
enum {
	RARE_ENOUGH = 26,  /* beyond this, the cheaper lookup matters more than the rarer literal */
	HINT_BONUS = 6,	   /* the rule's author has seen traffic that the model has not */
	HINT_TIE = 2,	   /* which counts even among literals that all are rare enough */
	ANCHORED_BIAS = 4, /* the edges of a buffer are more predictable than the model knows */
	WEAK_BELOW =
		16, /* such a fast pattern is kept to the ports, services or flowbit that the rule needs */
	USELESS_BELOW = 12, /* scanning for it would cost more than trying the rule */
	WORD_BITS =
		10, /* and one for each letter: no word of a language is rarer, though the model knows few */
	LAST_RESORT = 12, /* the most for bytes that are met far more often than the model knows */
	SIGNATURE_REACH = 8,
	MAX_ANCHORED_SLACK = 4,
	POPULARITY_LOG2 = 18,
};

struct choice {
	struct fast_pattern fast_pattern;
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
		  struct fast_pattern fast_pattern)
{
	static const struct hash_key key = { { 0x243f6a8885a308d3, 0x13198a2e03707344, 0xa4093822299f31d0,
					       0x082efa98ec4e6c89, 0x452821e638d01377, 0xbe5466cf34e90c6c } };
	fast_pattern.buffer = literal->buffer->source == SOURCE_PAYLOAD ? NULL : literal->buffer;
	fast_pattern.pattern = (struct pattern){ .len = (uint8_t)piece.len, .nocase = literal->nocase };
	for (size_t i = 0; i < piece.len; i++)
		fast_pattern.pattern.bytes[i] = literal->nocase ? ascii_lower(piece.data[i]) : piece.data[i];

	float score = (is_plain_word(piece) ? fminf(rarity_bits(piece), WORD_BITS + piece.len)
					    : rarity_bits(piece)) +
		      (literal->fast_pattern ? HINT_BONUS : 0);
	if (fast_pattern.kind == FAST_PATTERN_FLOATING) {
		score = fminf(score - log2_places(literal), RARE_ENOUGH) - scan_burden(literal);
		if (mspm_takes_for_padding(piece))
			score = fminf(score, LAST_RESORT);
	} else {
		/* Each new offset is another probe for every buffer; the start and the end are probed anyway.
		 */
		bool at_edge = fast_pattern.last == 0 || fast_pattern.last == ANCHORED_AT_END;
		score = fminf(score - ANCHORED_BIAS -
				      log2f((float)(fast_pattern.last - fast_pattern.first + 1)),
			      RARE_ENOUGH + (at_edge ? 1 : -6));
	}
	if (is_file_signature(literal) && !literal->fast_pattern)
		score = fminf(score, LAST_RESORT);
	score += literal->fast_pattern ? HINT_TIE : 0;
	uint64_t hash = hash_bytes(&key, fast_pattern.pattern.bytes, piece.len) +
			(uint64_t)fast_pattern.kind + 4ULL * literal->buffer->id;
	uint32_t slot = hash % BIT(POPULARITY_LOG2);
	choices->popularity[slot] += choices->popularity[slot] < UINT16_MAX;
	*APPEND(choices->items, choices->count) =
		(struct choice){ fast_pattern, score,	rule,
				 slot,	       literal, (size_t)(piece.data - literal->bytes) + piece.len };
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
		      (struct fast_pattern){ .kind = FAST_PATTERN_ANCHORED,
					     .first = (uint16_t)(literal->first + skip),
					     .last = (uint16_t)(literal->last + skip) });
	}
	if (literal->at_end && !is_streamed(literal->buffer))
		offer(choices, rule, literal, (struct span){ bytes.data + bytes.len - width, width },
		      (struct fast_pattern){ .kind = FAST_PATTERN_ANCHORED,
					     .first = ANCHORED_AT_END,
					     .last = ANCHORED_AT_END });
	const struct span rarest = { bytes.data + rarity_best_piece(bytes, len), len };
	offer(choices, rule, literal, rarest, (struct fast_pattern){ .kind = FAST_PATTERN_FLOATING });
	if (!mspm_takes_for_padding(rarest))
		return;
	for (size_t at = 0; at + len <= bytes.len; at++)
		if (!mspm_takes_for_padding((struct span){ bytes.data + at, len }))
			offer(choices, rule, literal, (struct span){ bytes.data + at, len },
			      (struct fast_pattern){ .kind = FAST_PATTERN_FLOATING });
}

static bool is_raw_in_message(const struct rule *rule, const struct literal *literal)
{
	return literal->buffer->source == SOURCE_PAYLOAD && rule->flags & RULE_FIELDS;
}

static bool may_be_datagram(const struct rule *rule)
{
	return rule->ip_proto != IPPROTO_TCP && protocol_transports(rule->services) & ON_UDP;
}

static bool can_be_fast_pattern(const struct rule *rule, const struct literal *literal)
{
	/* Only a stream can keep a raw hit until the message that the rule also reads has come. */
	if (is_raw_in_message(rule, literal) && may_be_datagram(rule))
		return false;
	return literal->len && !(literal->buffer->transforms && is_streamed(literal->buffer));
}

/* Without a literal, a rule is tried whenever one of its buffers comes; a whole one comes least often. */
static struct fast_pattern no_fast_pattern(const struct rule *rule, bool by_flowbit)
{
	struct fast_pattern fast_pattern = { .kind = by_flowbit ? FAST_PATTERN_FLOWBIT : FAST_PATTERN_NONE,
					     .weak = true };
	for (size_t i = 0; i < rule->buffer_count; i++)
		if (rule->buffers[i]->source == SOURCE_FIELD &&
		    (!fast_pattern.buffer || buffer_is_stream(fast_pattern.buffer)))
			fast_pattern.buffer = rule->buffers[i];
	/* A whole field comes only once, so its rule must be there to wait for a later flowbit. */
	if (fast_pattern.buffer && !buffer_is_stream(fast_pattern.buffer))
		fast_pattern.kind = FAST_PATTERN_NONE;
	return fast_pattern;
}

static const struct buffer *body_of(const struct rule *rule)
{
	for (size_t i = 0; i < rule->buffer_count; i++)
		if (buffer_is_stream(rule->buffers[i]))
			return rule->buffers[i];
	return NULL;
}

static struct fast_pattern settle(const struct rule *rule, const struct choice *best)
{
	struct fast_pattern fast_pattern = best->fast_pattern;
	if (!fast_pattern.buffer && rule->flags & RULE_FIELDS && best->score < 0)
		return no_fast_pattern(rule, rule->needs_bit);
	bool scans_much = fast_pattern.kind == FAST_PATTERN_FLOATING &&
			  (!fast_pattern.buffer || buffer_is_stream(fast_pattern.buffer));
	fast_pattern.weak = fast_pattern.kind == FAST_PATTERN_ANCHORED || best->score < WEAK_BELOW ||
			    fast_pattern.pattern.len < 7;
	if (!fast_pattern.buffer && rule->flags & RULE_FIELDS)
		return fast_pattern;
	if (scans_much && (fast_pattern.buffer ? best->score < WEAK_BELOW : fast_pattern.weak) &&
	    rule->needs_bit)
		return (struct fast_pattern){ .kind = FAST_PATTERN_FLOWBIT,
					      .buffer = fast_pattern.buffer,
					      .weak = true };
	/* A common header would keep the rule waiting through every body for a flowbit that few flows have.
	 */
	const struct buffer *body = body_of(rule);
	if (best->score < WEAK_BELOW && rule->needs_bit && body && fast_pattern.buffer &&
	    !buffer_is_stream(fast_pattern.buffer))
		return (struct fast_pattern){ .kind = FAST_PATTERN_FLOWBIT, .buffer = body, .weak = true };
	if (scans_much && fast_pattern.pattern.len <= 2 &&
	    rarity_bits((struct span){ fast_pattern.pattern.bytes, fast_pattern.pattern.len }) <
		    USELESS_BELOW)
		return (struct fast_pattern){ .kind = FAST_PATTERN_NONE,
					      .buffer = fast_pattern.buffer,
					      .weak = true };
	return fast_pattern;
}

/* Whether each occurrence of the literal sets the fast pattern off as it ends. */
static bool ends_in_fast_pattern(const struct literal *literal, const struct fast_pattern *fast_pattern)
{
	struct span pattern = { fast_pattern->pattern.bytes, fast_pattern->pattern.len };
	if (fast_pattern->kind != FAST_PATTERN_FLOATING || fast_pattern->secondary.pattern.len ||
	    literal->len < pattern.len ||
	    (fast_pattern->buffer ? literal->buffer != fast_pattern->buffer
				  : literal->buffer->source != SOURCE_PAYLOAD || literal->buffer->transforms))
		return false;
	struct span end = { literal->bytes + literal->len - pattern.len, pattern.len };
	return fast_pattern->pattern.nocase ? span_equal_nocase(end, pattern)
					    : !literal->nocase && span_equal(end, pattern);
}

uint32_t quiet_literals_of(const struct fast_pattern *fast_pattern, const struct rule *rule)
{
	uint32_t quiet = 0;
	for (size_t i = 0; i < min_u64(rule->literal_count, MAX_QUIET_LITERALS); i++) {
		bool is_followed = i + 1 < rule->literal_count && rule->literals[i + 1].follows;
		quiet |= is_followed || ends_in_fast_pattern(&rule->literals[i], fast_pattern) ? BIT(i) : 0;
	}
	return quiet;
}

/* Of one rule's choices. */
static const struct choice *choose(struct choice *first, size_t count, const uint16_t *popularity,
				   struct chosen *chosen)
{
	if (chosen->number && chosen->number <= count) {
		first[chosen->number - 1].score = chosen->score;
		return &first[chosen->number - 1];
	}
	const struct choice *best = first;
	for (struct choice *choice = first; choice < first + count; choice++) {
		choice->score -= 1.5F * log2f(popularity[choice->popularity_slot]);
		best = choice->score > best->score ? choice : best;
	}
	*chosen = (struct chosen){ (uint32_t)(best - first) + 1, best->score };
	return best;
}

struct fast_pattern *fast_patterns_choose(const struct rule_list *list, bool unfiltered,
					  struct chosen *chosen)
{
	struct fast_pattern *fast_patterns = heap_zalloc(list->count, sizeof *fast_patterns);
	struct choices choices = { .popularity =
					   heap_zalloc(BIT(POPULARITY_LOG2), sizeof *choices.popularity) };
	for (uint32_t id = 0; id < list->count; id++) {
		const struct rule *rule = &list->rules[id];
		fast_patterns[id] = no_fast_pattern(rule, rule->needs_bit && !unfiltered);
		for (size_t i = 0; i < rule->literal_count && !unfiltered; i++)
			if (can_be_fast_pattern(rule, &rule->literals[i]))
				offer_literal(&choices, id, &rule->literals[i]);
	}
	for (size_t start = 0, end = 0; start < choices.count; start = end) {
		const uint32_t id = choices.items[start].rule;
		while (end < choices.count && choices.items[end].rule == id)
			end++;
		const struct choice *best =
			choose(&choices.items[start], end - start, choices.popularity, &chosen[id]);
		const struct rule *rule = &list->rules[id];
		struct fast_pattern *fast_pattern = &fast_patterns[id];
		*fast_pattern = settle(rule, best);
		if (fast_pattern->kind == FAST_PATTERN_FLOATING)
			fast_pattern->secondary = secondary_choose(rule, best->literal, best->piece_end);
	}
	free(choices.items);
	free(choices.popularity);
	return fast_patterns;
}
