/* What precedes a rule's options: action, protocol, addresses and ports. */
#pragma once

#include "keywords/rule.h"

enum {
	WORD_ACTION,
	WORD_PROTOCOL,
	WORD_SOURCE,
	WORD_SOURCE_PORTS,
	WORD_ARROW,
	WORD_DESTINATION,
	WORD_DESTINATION_PORTS,
	HEADER_WORDS
};
enum { ACTION_FLAGS = RULE_REJECT_SENDER | RULE_REJECT_RECEIVER };

struct builder;
struct sets;

struct action_name {
	const char *name;
	enum action action;
	uint32_t flags;
};

const struct action_name *action_named(struct span word);
/* Splits a header at blanks outside brackets. Returns the count of words, of which it keeps the first seven.
 */
size_t header_words(struct span header, struct span words[HEADER_WORDS]);
/* Whether the word names an IP protocol that both Snorts know. */
bool header_is_classic(struct span protocol);
bool header_parse(struct builder *builder, struct sets *sets, struct span header);
