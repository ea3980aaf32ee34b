/* Ports are worked out as 128-bit ranges too, so that one evaluator serves both kinds of list. */
#include "rules/sets.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "base/heap.h"
#include "base/syntax.h"

enum { MAX_NESTING = 32, MAX_ITEMS = 1 << 20, MAX_ITEM_BYTES = 128 };
enum set_kind { ADDRESSES, PORTS };

#define ADDRESS_LAST (~(address_t)0)

struct variable {
	const char *value, *origin;
};

struct evaluation {
	const struct sets *sets;
	enum set_kind kind;
	address_t last; /* of `any` */
	unsigned depth, items;
	struct error *error;
};

static const char *const presets[][2] = {
	{ "HOME_NET", "[192.168.0.0/16,10.0.0.0/8,172.16.0.0/12]" },
	{ "EXTERNAL_NET", "any" },
	{ "AIM_SERVERS", "$EXTERNAL_NET" },
	{ "HTTP_SERVERS SMTP_SERVERS SQL_SERVERS DNS_SERVERS FTP_SERVERS SIP_SERVERS SSH_SERVERS "
	  "SNMP_SERVERS "
	  "TELNET_SERVERS DC_SERVERS DNP3_SERVER DNP3_CLIENT MODBUS_CLIENT MODBUS_SERVER ENIP_CLIENT "
	  "ENIP_SERVER",
	  "$HOME_NET" },
	{ "HTTP_PORTS", "[80,81,3128,8000,8008,8080,8888]" },
	{ "SHELLCODE_PORTS", "!80" },
	{ "ORACLE_PORTS", "1521" },
	{ "SSH_PORTS", "22" },
	{ "FTP_PORTS", "[21,2100,3535]" },
	{ "SIP_PORTS", "[5060,5061,5600]" },
	{ "MAIL_PORTS", "[110,143]" },
	{ "FILE_DATA_PORTS", "[$HTTP_PORTS,110,143]" },
	{ "DNP3_PORTS", "20000" },
	{ "MODBUS_PORTS", "502" },
	{ "GTP_PORTS", "[2123,2152,3386]" },
	{ "GENEVE_PORTS", "6081" },
	{ "VXLAN_PORTS", "4789" },
	{ "TEREDO_PORTS", "3544" },
};

static void texts_forget(struct sets *sets)
{
	dictionary_clear(&sets->by_text[ADDRESSES]);
	dictionary_clear(&sets->by_text[PORTS]);
}

static const struct variable *variable_get(const struct sets *sets, struct span name)
{
	const struct variable *variable = dictionary_get(&sets->scoped, name);
	return variable ? variable : dictionary_get(&sets->variables, name);
}

static void variable_set(struct sets *sets, struct span name, const char *value, const char *origin)
{
	struct variable *variable = POOL_NEW(sets->pool, struct variable);
	variable->value = syntax_unquote(syntax_trim(pool_string(sets->pool, value)));
	variable->origin = pool_string(sets->pool, origin);
	*dictionary_slot(sets->has_scope ? &sets->scoped : &sets->variables, name) = variable;
	texts_forget(sets);
}

void sets_begin_scope(struct sets *sets)
{
	sets->has_scope = true;
	dictionary_clear(&sets->scoped);
	texts_forget(sets);
}

void sets_variable(struct sets *sets, const char *name, const char *value, const char *origin)
{
	variable_set(sets, span_of(name), value, origin);
}

const char *sets_variable_value(const struct sets *sets, struct span name)
{
	const struct variable *variable = variable_get(sets, name);
	return variable ? variable->value : NULL;
}

void sets_init(struct sets *sets, struct pool *pool)
{
	*sets = (struct sets){ .pool = pool };
	for (size_t i = 0; i < COUNT_OF(presets); i++)
		for (struct span names = span_of(presets[i][0]); names.len;)
			variable_set(sets, span_word(&names), presets[i][1], "weir's presets");
}

void sets_each_preset(void (*visit)(void *user, const char *name, const char *value), void *user)
{
	for (size_t i = 0; i < COUNT_OF(presets); i++) {
		char *names = heap_string(presets[i][0]), *rest = names;
		while (rest)
			visit(user, strsep(&rest, " "), presets[i][1]);
		free(names);
	}
}

void sets_fini(struct sets *sets)
{
	dictionary_clear(&sets->variables);
	dictionary_clear(&sets->scoped);
	for (int kind = ADDRESSES; kind <= PORTS; kind++) {
		dictionary_clear(&sets->by_text[kind]);
		dictionary_clear(&sets->by_ranges[kind]);
	}
}

static void set_add(struct address_set *set, address_t first, address_t last)
{
	*APPEND(set->ranges, set->count) = (struct address_range){ first, last };
}

/* Empties `from`. */
static void set_move(struct address_set *set, struct address_set *from)
{
	for (size_t i = 0; i < from->count; i++)
		set_add(set, from->ranges[i].first, from->ranges[i].last);
	free(from->ranges);
	*from = (struct address_set){ 0 };
}

static int range_order(const void *left, const void *right)
{
	const struct address_range *a = left, *b = right;
	return (a->first > b->first) - (a->first < b->first);
}

static void set_normalise(struct address_set *set)
{
	if (!set->count)
		return;
	qsort(set->ranges, set->count, sizeof *set->ranges, range_order);
	struct address_range *kept = set->ranges;
	for (size_t i = 1; i < set->count; i++) {
		const struct address_range *next = &set->ranges[i];
		if (next->first > kept->last && next->first - kept->last > 1)
			*++kept = *next;
		else if (next->last > kept->last)
			kept->last = next->last;
	}
	set->count = kept - set->ranges + 1;
}

static void set_invert(struct address_set *set, address_t last)
{
	struct address_set gaps = { 0 };
	address_t next = 0;
	set_normalise(set);
	for (size_t i = 0; i < set->count; i++) {
		if (set->ranges[i].first > next)
			set_add(&gaps, next, set->ranges[i].first - 1);
		next = set->ranges[i].last + 1;
	}
	if (!set->count || set->ranges[set->count - 1].last < last)
		set_add(&gaps, next, last);
	free(set->ranges);
	*set = gaps;
}

static bool set_is_full(struct address_set *set, address_t last)
{
	set_normalise(set);
	return set->count == 1 && set->ranges[0].first == 0 && set->ranges[0].last == last;
}

/* Returns the address's width in bits, or 0 if it is none. */
static unsigned address_read(const char *text, address_t *address)
{
	uint8_t bytes[16];
	bool is_v6 = strchr(text, ':');
	if (inet_pton(is_v6 ? AF_INET6 : AF_INET, text, bytes) != 1)
		return 0;
	*address = address_load(bytes, is_v6 ? 6 : 4);
	return is_v6 ? 128 : 32;
}

/* The host bits that "/24" or "/255.255.255.0" leaves. */
static bool host_bits_read(const char *text, unsigned width, address_t *host, struct error *error)
{
	int64_t prefix;
	if (width == 32 && address_read(text, host) == 32) {
		*host = (uint32_t) ~*host;
		return !(*host & (*host + 1));
	}
	if (!syntax_number(text, 0, width, &prefix, error))
		return false;
	*host = prefix == width ? 0 : ADDRESS_LAST >> (128 - width + prefix);
	return true;
}

static bool address_item(char *text, struct address_set *set, struct error *error)
{
	bool is_range = strchr(text, '-');
	address_t first, last, host = 0;
	unsigned width = address_read(strsep(&text, is_range ? "-" : "/"), &first);
	if (!width)
		return false;
	if (is_range) {
		if (address_read(text, &last) != width || last < first)
			return false;
	} else {
		if (text && !host_bits_read(text, width, &host, error))
			return false;
		first &= ~host;
		last = first | host;
	}
	/* IPv4 is kept inside the IPv6 space, but ::/0 does not mean it. */
	if (first < ADDRESS_V4_BASE && last > (ADDRESS_V4_BASE | UINT32_MAX)) {
		set_add(set, first, ADDRESS_V4_BASE - 1);
		first = (ADDRESS_V4_BASE | UINT32_MAX) + 1;
	}
	set_add(set, first, last);
	return true;
}

static bool port_item(char *text, struct address_set *set, struct error *error)
{
	const char *from = strsep(&text, ":");
	const char *to = text ? text : from;
	int64_t first = 0, last = UINT16_MAX;
	if ((!*from && !*to) || (*from && !syntax_number(from, 0, UINT16_MAX, &first, error)) ||
	    (*to && !syntax_number(to, first, UINT16_MAX, &last, error)))
		return false;
	set_add(set, first, last);
	return true;
}

static bool list_read(struct evaluation *evaluation, struct span *text, bool bracketed,
		      struct address_set *set);

static const struct variable *variable_find(const struct sets *sets, struct span word)
{
	return span_starts(word, SPAN("$")) && span_take(&word, 1) ? variable_get(sets, word) : NULL;
}

static struct span word_take(struct span *text)
{
	struct span word = { text->data, 0 };
	while (word.len < text->len && !strchr(",[]" BLANKS, word.data[word.len]))
		word.len++;
	span_take(text, word.len);
	return word;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING
static bool word_read(struct evaluation *evaluation, struct span word, struct address_set *set)
{
	struct error *error = evaluation->error;
	if (span_equal_nocase(word, SPAN("any"))) {
		set_add(set, 0, evaluation->last);
		return true;
	}
	if (span_starts(word, SPAN("$"))) {
		const struct variable *variable = variable_find(evaluation->sets, word);
		if (!variable)
			return error_set(error, "the variable %.*s is not set", SPAN_ARGS(word));
		struct span value = span_of(variable->value);
		if (list_read(evaluation, &value, false, set))
			return true;
		if (evaluation->depth > 1)
			return false;
		return error_prefix(error, "in %.*s, set in %s: ", SPAN_ARGS(word), variable->origin);
	}
	char item[MAX_ITEM_BYTES] = "";
	bool is_port = evaluation->kind == PORTS;
	if (word.len && word.len < sizeof item) {
		memcpy(item, word.data, word.len);
		if (is_port ? port_item(item, set, error) : address_item(item, set, error))
			return true;
	}
	return error_set(error, "`%.*s` is not %s", SPAN_ARGS(word), is_port ? "a port" : "an address");
}

/* Names the variable at the end of a chain of them, which is the one to change. */
static bool negated_any_refuse(const struct evaluation *evaluation, struct span word)
{
	const struct variable *variable = variable_find(evaluation->sets, word), *next;
	if (!variable)
		return error_set(evaluation->error, "`!any` matches nothing");
	struct span name = word;
	while ((next = variable_find(evaluation->sets, span_of(variable->value)))) {
		name = span_of(variable->value);
		variable = next;
	}
	return error_set(evaluation->error, "!%.*s matches nothing, because %.*s is `%.60s`, set in %s",
			 SPAN_ARGS(word), SPAN_ARGS(name), variable->value, variable->origin);
}

/* Adds the next item of a list to `sides[0]`, or to `sides[1]` if it is negated. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING
static bool item_read(struct evaluation *evaluation, struct span *text, struct address_set sides[2])
{
	struct address_set item = { 0 };
	struct span word = { 0 };
	bool negated = false, ok;
	if (++evaluation->items > MAX_ITEMS)
		return error_set(evaluation->error, "the list has more than %d items", MAX_ITEMS);
	for (; span_starts(*text, SPAN("!")); *text = span_trim(*text)) {
		negated = !negated;
		span_take(text, 1);
	}
	if (span_starts(*text, SPAN("["))) {
		span_take(text, 1);
		ok = list_read(evaluation, text, true, &item);
	} else {
		word = word_take(text);
		ok = word_read(evaluation, word, &item);
	}
	if (ok && negated && set_is_full(&item, evaluation->last))
		ok = negated_any_refuse(evaluation, word);
	set_move(&sides[negated], &item);
	return ok;
}

/* A list is its plain items, or everything if it has none, less its negated items. */
// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_NESTING
static bool list_read(struct evaluation *evaluation, struct span *text, bool bracketed,
		      struct address_set *set)
{
	struct address_set sides[2] = { 0 };
	bool ok = ++evaluation->depth <= MAX_NESTING ||
		  error_set(evaluation->error, "lists or variables nest more than %d deep, or in a circle",
			    MAX_NESTING);
	while (ok && (*text = span_trim(*text)).len && text->data[0] != ']') {
		if (text->data[0] == ',')
			span_take(text, 1);
		else
			ok = item_read(evaluation, text, sides);
	}
	evaluation->depth--;
	if (ok && bracketed != (span_take(text, 1) != NULL))
		ok = error_set(evaluation->error, "the brackets of a list do not pair up");
	if (sides[1].count) {
		if (sides[0].count)
			set_invert(&sides[0], evaluation->last);
		set_move(&sides[0], &sides[1]);
		set_invert(&sides[0], evaluation->last);
	}
	if (ok && !sides[0].count)
		ok = error_set(evaluation->error, "a list is empty, or takes away all that it names");
	set_move(set, &sides[0]);
	return ok;
}

static void *set_store(struct pool *pool, enum set_kind kind, const struct address_set *set)
{
	if (kind == ADDRESSES) {
		struct address_set stored = { set->count, POOL_COPY(pool, set->ranges, set->count) };
		return POOL_COPY(pool, &stored, 1);
	}
	struct port_set stored = { set->count, pool_alloc(pool, set->count * sizeof(struct port_range)) };
	for (size_t i = 0; i < set->count; i++)
		stored.ranges[i] = (struct port_range){ set->ranges[i].first, set->ranges[i].last };
	return POOL_COPY(pool, &stored, 1);
}

static bool set_get(struct sets *sets, enum set_kind kind, struct span text, void **result,
		    struct error *error)
{
	static char any; /* stands for NULL in the dictionary */
	void **known = dictionary_slot(&sets->by_text[kind], text);
	if (!*known) {
		struct evaluation evaluation = { sets, kind, kind == PORTS ? UINT16_MAX : ADDRESS_LAST,
						 .error = error };
		struct address_set set = { 0 };
		bool ok = list_read(&evaluation, &text, false, &set);
		if (ok && set_is_full(&set, evaluation.last)) {
			*known = &any;
		} else if (ok) {
			struct span ranges = { (const uint8_t *)set.ranges, set.count * sizeof *set.ranges };
			void **stored = dictionary_slot(&sets->by_ranges[kind], ranges);
			if (!*stored)
				*stored = set_store(sets->pool, kind, &set);
			*known = *stored;
		}
		free(set.ranges);
	}
	*result = *known == &any ? NULL : *known;
	return *known;
}

bool sets_addresses(struct sets *sets, struct span text, const struct address_set **set, struct error *error)
{
	void *result;
	bool ok = set_get(sets, ADDRESSES, text, &result, error);
	*set = result;
	return ok;
}

bool sets_ports(struct sets *sets, struct span text, const struct port_set **set, struct error *error)
{
	void *result;
	bool ok = set_get(sets, PORTS, text, &result, error);
	*set = result;
	return ok;
}
