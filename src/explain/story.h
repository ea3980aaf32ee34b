/* What is known of the rule on one flow. Of all its chances there, the one that got furthest is kept. */
#pragma once

#include "base/dictionary.h"
#include "compile/compiler.h"
#include "detect/detect.h"
#include "explain/explain.h"
#include "verdict/verdict.h"

/* From the furthest from an alert to the nearest. */
enum stop {
	STOP_HEADER,
	STOP_BUFFER,
	STOP_FAST_PATTERN,
	STOP_ENCRYPTED,
	STOP_RETIRED, /* another rule passed or blocked the flow */
	STOP_OPTION,
	STOP_STATE,
	STOP_UNTRIED, /* the options hold when tried again, but not as the engine met them */
	STOP_PASS,
	STOP_THRESHOLD,
	STOP_FIRED,
	STOPS
};

enum misfit {
	MISFIT_PROTOCOL = 1 << 0,
	MISFIT_SOURCE = 1 << 1,
	MISFIT_DESTINATION = 1 << 2,
	MISFIT_SOURCE_PORT = 1 << 3,
	MISFIT_DESTINATION_PORT = 1 << 4,
	MISFIT_SERVICE = 1 << 5,
	MISFIT_DIRECTION = 1 << 6,
	MISFIT_STATE = 1 << 7,
	MISFIT_OTHER = 1 << 8,
};

enum { MISFITS = 9 };

struct moment {
	uint64_t time_us;
	uint32_t packet; /* its number within the flow; 0 as the flow ends, or without one */
	enum direction direction;
};

struct finding {
	enum stop stop;
	int64_t score; /* among findings with the same stop */
	unsigned misfits;
	struct moment moment;
	char *detail; /* indented lines */
};

struct story {
	size_t number;
	address_t address[2];
	uint16_t port[2];
	uint8_t ip_version, ip_proto, service;

	struct finding best;
	bool saw_fast_pattern;
	unsigned alerts, withheld, bad_checksums, uninspected;
	struct span tuned_by;	     /* the threshold or rate filter that last had a say */
	uint32_t encrypted_from;     /* a packet's number, or 0 */
	const struct rule *silencer; /* the latest other rule that passed or blocked */
	uint32_t retired_at;
	bool is_blocked;
};

/* A flow must have each of these, at either end. */
struct flow_filter {
	address_t addresses[2];
	uint16_t ports[2];
	unsigned address_count, port_count;
};

struct explanation {
	const struct rule_list *list;
	const struct rule *rule;
	struct fast_pattern fast_pattern;
	bool lists_flows;
	struct flow_filter filter;
	struct dictionary by_flow;
	struct story **stories;
	size_t story_count;
	struct tracer tracer;
	struct detect *detect;
	const struct verdict *verdict;
};

/* flow_filter.c */

bool flow_filter_parse(const char *text, struct flow_filter *filter, struct error *error);
bool flow_filter_takes(const struct flow_filter *filter, const struct story *story);

/* header.c */

unsigned header_misfits(const struct detect *detect, const struct rule *rule);
/* Higher is nearer to fitting. */
int64_t header_score(unsigned misfits);
void header_describe(const struct detect *detect, const struct rule *rule, unsigned misfits, FILE *out);

/* options.c */

struct attempt {
	enum stop stop; /* STOP_BUFFER, STOP_OPTION, STOP_STATE, or STOP_UNTRIED if everything holds */
	int64_t score;
};

/* Tries every option on the detect's current views. With `out`, lists each with its result.
 * `has_matched` means just now, so that its checks held before its own flowbits changed them. */
struct attempt try_rule(struct detect *detect, const struct rule *rule, bool has_matched, FILE *out);
bool buffers_have_fast_pattern(struct detect *detect, const struct fast_pattern *fast_pattern);

/* show.c. Bytes from the wire or from a rule are always shown as plain ASCII. */

void show_text(struct span text, FILE *out);
/* In the notation of `content`. */
void show_content(struct span bytes, FILE *out);
/* A few rows of a hex dump, around an offset in the buffer. */
void show_bytes(const struct view *view, uint64_t offset, FILE *out);
void show_address(address_t address, unsigned ip_version, FILE *out);
void show_protocol(uint8_t ip_proto, FILE *out);
const char *show_buffer_name(const struct buffer *buffer);
