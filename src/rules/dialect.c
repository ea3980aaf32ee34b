#include "rules/dialect.h"

#include "keywords/table.h"
#include "rules/header.h"
#include "rules/statement.h"

enum { EVIDENCE_ENOUGH = 100 };

#define BUFFER_READERS "content pcre isdataat byte_test byte_jump byte_extract byte_math base64_decode"

/* Talos and the Snort community rules carry these; Suricata's rule sets do not. */
static bool has_snort_metadata(struct span value)
{
	while (value.len) {
		struct span key = span_word(&value);
		if (span_equal(key, SPAN("service")) || span_equal(key, SPAN("policy")) ||
		    span_equal(key, SPAN("ruleset")))
			return true;
		const uint8_t *comma = memchr(value.data, ',', value.len);
		span_take(&value, comma ? (size_t)(comma + 1 - value.data) : value.len);
	}
	return false;
}

static bool has_suboptions(struct span content)
{
	const uint8_t *quote = memrchr(content.data, '"', content.len);
	return quote && memchr(quote, ',', content.data + content.len - quote);
}

/* The IN_ bits of the dialects that a rule could be in. */
static unsigned rule_dialects(const struct dictionary *index, const struct statement *statement)
{
	struct span words[HEADER_WORDS] = { 0 };
	if (header_words(statement->header, words) < HEADER_WORDS)
		return IN_SNORT3;
	if (span_equal(words[WORD_ARROW], SPAN("=>")))
		return IN_SURICATA;

	unsigned dialects = header_is_classic(words[1]) ? IN_ALL : IN_SURICATA | IN_SNORT3;
	bool has_content = false;
	bool ends_in_modifier = false; /* in Snort 3, that would be a buffer which nothing reads */
	for (size_t i = 0; i < statement->option_count; i++) {
		const struct statement_option *option = &statement->options[i];
		const struct meaning *meaning = keywords_find(index, option->name);
		if (!meaning)
			continue;
		dialects &= meaning->dialects;
		if (span_equal_nocase(option->name, SPAN("content"))) {
			has_content = true;
			if (has_suboptions(option->value))
				return IN_SNORT3;
		}
		if (meaning->modifier[DIALECT_SURICATA] && (!has_content || option->value.len))
			dialects &= IN_SNORT3;
		ends_in_modifier = meaning->modifier[DIALECT_SURICATA] ||
				   (ends_in_modifier && !span_is_among(option->name, BUFFER_READERS));
	}
	return ends_in_modifier && dialects != IN_SNORT3 ? dialects & ~IN_SNORT3 : dialects;
}

enum dialect dialect_recognise(const struct dictionary *index, struct span text)
{
	size_t suricata = 0, snort2 = 0, snort3 = 0, not_snort2 = 0, not_snort3 = 0;
	struct reader *reader = reader_create(text);
	const struct statement *statement;
	while (suricata + snort3 < EVIDENCE_ENOUGH && (statement = reader_next(reader))) {
		if (statement->fault || !statement->has_options)
			continue;
		unsigned dialects = rule_dialects(index, statement);
		bool is_snort = !(dialects & IN_SURICATA) ||
				has_snort_metadata(statement_value(statement, "metadata"));
		suricata += dialects == IN_SURICATA;
		snort3 += dialects == IN_SNORT3;
		snort2 += dialects & IN_SNORT2 && is_snort;
		not_snort2 += dialects && !(dialects & IN_SNORT2);
		not_snort3 += dialects && !(dialects & IN_SNORT3);
	}
	reader_destroy(reader);
	/* One slip, such as a comma for a semicolon, must not change how the other rules are read. */
	if (snort3 > not_snort3)
		return DIALECT_SNORT3;
	return snort2 && not_snort2 <= min_u64(snort3, snort2 - 1) ? DIALECT_SNORT2 : DIALECT_SURICATA;
}
