/* Loads rules from text and runs them on buffers and packets that a test makes up. */
#pragma once

#include "keywords/match.h"
#include "test.h"

#define ANY_TCP "alert tcp any any -> any any "

enum { RIG_DIALECT_RECOGNISED = DIALECTS, MAX_RIG_FIELDS = 4, RIG_BYTES = 4096 };

struct rig {
	struct match match;
	struct rule_list *list;
	char reports[RIG_BYTES]; /* one a line */
	struct view payload;
	struct rig_field {
		const char *name;
		struct span bytes;
	} fields[MAX_RIG_FIELDS]; /* rows with one name make a list */
	struct flow flow;
	struct flowvars *flowvars;
	struct packet packet;
	struct counters counters;
	struct arena *arena;
	struct match_shared *shared;
	uint8_t frame[RIG_BYTES], scratch[RIG_BYTES];
};

/* cmocka fixtures; the state is a `struct rig`. */
int rig_setup(void **state);
int rig_teardown(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

/* These two replace the rig's list. */
struct rule_loader *rig_loader(struct rig *rig);
void rig_load(struct rig *rig, int dialect, const char *text);
/* Loads one TCP rule with these options, which must not be refused. */
const struct rule *rig_rule(struct rig *rig, enum dialect dialect, const char *options);
/* Decodes a raw IP packet, given in hexadecimal, as the one to match. */
void rig_packet(struct rig *rig, const char *hex);
enum outcome rig_match(struct rig *rig, enum dialect dialect, const char *options);

struct rig_case {
	enum dialect dialect;
	const char *options;
	enum outcome outcome;
};

void rig_expect(struct rig *rig, const struct rig_case *cases, size_t count);
#define EXPECT(rig, ...)                                                                                     \
	do {                                                                                                 \
		const struct rig_case cases[] = { __VA_ARGS__ };                                             \
		rig_expect(rig, cases, COUNT_OF(cases));                                                     \
	} while (0)

#define SURICATA DIALECT_SURICATA
#define SNORT2 DIALECT_SNORT2
#define SNORT3 DIALECT_SNORT3
#define YES OUTCOME_MATCH
#define NO OUTCOME_NO
#define MORE OUTCOME_MORE
