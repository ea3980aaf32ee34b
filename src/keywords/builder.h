/* What a keyword's parser sees: the rule so far, and the calls that add to it. */
#pragma once

#include "base/dictionary.h"
#include "base/syntax.h"
#include "datasets/catalog.h"
#include "keywords/keyword.h"
#include "keywords/program.h"
#include "keywords/range.h"

#define REFUSE(builder, ...) error_set((builder)->error, __VA_ARGS__)
#define BUILDER_NEW(builder, type) POOL_NEW((builder)->pool, type)

enum option_trait {
	OPTION_RELATIVE = 1 << 0,      /* reads the cursor */
	OPTION_MOVES = 1 << 1,	       /* sets the cursor */
	OPTION_SEARCHES = 1 << 2,      /* can be resumed to find another place */
	OPTION_DEFINES = 1 << 3,       /* sets a variable, or decodes bytes */
	OPTION_FROM_START = 1 << 4,    /* counts from the buffer's start */
	OPTION_END_SENSITIVE = 1 << 5, /* more bytes can undo it */
	OPTION_LEAVES = 1 << 6,	       /* the options after it read decoded bytes */
	OPTION_REPEATS = 1 << 7,       /* it reads all of its extent, not only the end */
};

/* What is certain of a chain's buffer if the options so far have matched. */
struct survey {
	struct builder *builder;
	const struct source *source;
	int64_t least, most; /* where the cursor can be */
	uint64_t max_size;
	struct literal *behind; /* the literal that ends at the cursor, if any */
	bool cursor_is_read;	/* by an option after the one being surveyed */
	bool placed;		/* the option being surveyed has set `least`, `most` and `behind` itself */
	bool left;		/* see OPTION_LEAVES */
};

/* An option whose rule is still being read: later keywords may change it, or move it to another chain. */
struct draft {
	option_fn *test;
	void *data;
	unsigned traits;
	/* Optional. Runs once the rule is read: may add traits and literals, or refuse the rule. */
	bool (*survey)(struct draft *draft, struct survey *survey);
	struct span text;
	unsigned chain;
	int64_t extent; /* how far it says that it reads, from the cursor or from the start */
	uint32_t variables_read, variables_set; /* bits by slot */
};

/* What the rules of a list point into. */
struct rule_storage {
	struct pool pool;
	struct regex **regexes;
	size_t regex_count;
	struct catalog catalog;
};

/* What a `classtype` stands for. */
struct classification {
	const char *description;
	uint32_t priority;
};

/* What the rules of one load have in common. */
struct builder_shared {
	struct rule_storage *storage;
	uint16_t node;
	struct dictionary keywords, classes, sources, regexes, state_names, flowbit_groups;
};

enum { MAX_STATEMENT_BYTES = 256 * 1024, MAX_STATEMENT_OPTIONS = 512 };
enum { MAX_BUILDER_ITEMS = MAX_STATEMENT_OPTIONS + 1, MAX_LITERALS = 1024, MAX_METADATA = 256 };
enum { NO_CHAIN = -1 };

struct builder {
	struct builder_shared *shared;
	struct pool *pool;
	struct rule *rule;
	struct error *error;
	const struct keyword *keyword; /* the one being parsed */
	struct span text;	       /* and its source text */

	const struct source *selected; /* the sticky buffer */
	struct span selected_text;
	int chain;	       /* the one open on `selected`, or NO_CHAIN */
	struct draft *content; /* the last one, which modifiers change */
	uint64_t field_services, named_services;
	uint8_t field_direction;    /* the ON_ bit that the option being parsed names, or 0 */
	enum rule_part second_part; /* that the rule needs, if it is not PART_MAIN */
	uint32_t variables_read;
	unsigned decoding_count, decoding_chain;
	bool has_priority, has_service_check;
	bool reads_wire;	     /* with `raw_data` */
	bool clears_bits;	     /* with `unset` or `toggle` */
	unsigned steady_check_count; /* checks that give one answer for a whole flow */
	bool disabled, enabled;
	bool is_unsupported; /* refused for a keyword that is left out on purpose */
	struct rule_program program;
	unsigned draft_count, variable_count;

	/* Only the counted part of each array is valid, so none of them is cleared between rules. */
	struct draft drafts[MAX_BUILDER_ITEMS];
	struct chain chains[2 * MAX_BUILDER_ITEMS];
	struct check checks[MAX_BUILDER_ITEMS];
	struct effect effects[MAX_BUILDER_ITEMS + MAX_SET_USES];
	struct state_use state_uses[MAX_BUILDER_ITEMS];
	struct span replacements[MAX_REPLACEMENTS];
	const char *variable_names[MAX_VARIABLES];
	struct literal literals[MAX_LITERALS];
	struct rule_metadata metadata[MAX_METADATA];
	char scratch[MAX_STATEMENT_BYTES + 1];
};

/* builder.c */

/* Begins on `rule`, whose dialect, file and line are set. `text` is all of it, and is copied. */
void builder_begin(struct builder *builder, struct rule *rule, struct span text, struct error *error);
/* Call it after the last option, and before builder_compile(). */
bool builder_finish(struct builder *builder);
/* A copy to cut up, which lasts until the next call. */
char *builder_scratch(struct builder *builder, struct span text);

/* The one object that equals `model`, whose `key` tells buffers apart. */
const struct source *builder_source(struct builder *builder, const struct source *model);
const struct source *builder_payload(struct builder *builder);
/* Makes it the sticky buffer. */
void builder_select(struct builder *builder, const struct source *source);
/* The chain that options on this buffer join when no sticky keyword sent them there. */
unsigned builder_chain(struct builder *builder, const struct source *source);

/* Adds an option on the sticky buffer, or to a given chain. */
struct draft *builder_option(struct builder *builder, option_fn *test, void *data, unsigned traits);
struct draft *builder_option_in(struct builder *builder, unsigned chain, option_fn *test, void *data,
				unsigned traits);
/* As builder_option(), but a relative option follows a content that a modifier moved to another buffer. */
struct draft *builder_follower(struct builder *builder, option_fn *test, void *data, unsigned traits);
struct check *builder_check(struct builder *builder, check_fn *test, const void *data);
struct effect *builder_effect(struct builder *builder, effect_fn *apply, const void *data);

/* Reads a number or the name of a variable. */
bool builder_operand(struct builder *builder, const char *text, int64_t least, int64_t most,
		     struct operand *operand);
/* Gives the variable that `draft` sets a slot. */
bool builder_variable(struct builder *builder, struct draft *draft, const char *name, uint8_t *slot);
/* The id of a flowbit, flowint or xbit. `kind` keeps their names apart. */
bool builder_state(struct builder *builder, char kind, const char *name, bool writes, uint32_t *id);

/* compile.c */

/* Turns the drafts into the rule's program, literals and flags. */
bool builder_compile(struct builder *builder);
/* Lists bytes that the buffer must hold. NULL if the filter cannot use them. */
struct literal *survey_literal(struct survey *survey, struct span bytes, bool nocase);

/* fields.c */

/* Bits of the protocols with this name, in any letter case. */
uint64_t services_named(char *name);
/* A field's buffer. It narrows the rule to the services and directions that have it. NULL after refusing. */
const struct source *field_source(struct builder *builder, unsigned id, const char *parameter);
const struct source *field_source_named(struct builder *builder, const char *name);
bool field_select_named(struct builder *builder, const char *name);
/* The URI that `uricontent` and `urilen` mean in this dialect. */
const struct source *field_uri(struct builder *builder, bool is_raw);
/* For the spellings of file.data that mean an HTTP response's body alone. */
void field_narrow_to_response(struct builder *builder);
void field_directions_settle(struct rule *rule);
void field_repeats_settle(struct rule *rule);
/* In a Snort 3 rule that reads an HTTP buffer, `pkt_data` is the message's body. */
void field_payload_settle(struct builder *builder);
/* The field that a pcre flag stands for in this dialect, or -1. */
int field_of_pcre_flag(enum dialect dialect, char flag);
/* Parses a keyword that selects or tests a field, or one that moves a content to it. */
bool field_keyword_parse(struct builder *builder, unsigned id, char *value);
bool field_modifier_parse(struct builder *builder, unsigned id);
