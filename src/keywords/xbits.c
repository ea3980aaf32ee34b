/* `xbits` and `hostbits`: named bits on a host or a pair of hosts, which expire. */
#include "keywords/builder.h"
#include "keywords/threshold_table.h"
#include "keywords/tx_bits.h"

#define XBIT_COMMANDS "set unset toggle isset isnotset"
enum xbit_command { XBIT_SET, XBIT_UNSET, XBIT_TOGGLE, XBIT_IS_SET, XBIT_IS_NOT_SET };
enum xbit_track { XBIT_SOURCE, XBIT_DESTINATION, XBIT_PAIR, XBIT_TRANSACTION };

enum { KIND_XBIT = 'x', XBIT_SECONDS = 30, HOSTBIT_SECONDS = 300, MS_PER_SECOND = 1000 };

struct xbit {
	int command, track;
	uint32_t id;
	int64_t seconds;
};

static struct threshold_key xbit_key(const struct xbit *xbit, const struct match *match)
{
	struct threshold_key key = { { xbit->track == XBIT_SOURCE ? match->source : match->destination } };
	if (xbit->track == XBIT_PAIR)
		key = threshold_key_of_pair(match);
	key.name = xbit->id;
	key.detail = xbit->track == XBIT_PAIR;
	return key;
}

static bool xbit_test(const void *data, const struct match *match)
{
	const struct xbit *xbit = data;
	struct threshold_key key = xbit_key(xbit, match);
	return threshold_table_read(match, TABLE_XBITS, &key).count == (xbit->command == XBIT_IS_SET);
}

static struct threshold_entry xbit_next(struct threshold_entry entry, const void *argument, uint64_t now_ms)
{
	const struct xbit *xbit = argument;
	if (xbit->command == XBIT_UNSET || (xbit->command == XBIT_TOGGLE && entry.count))
		return (struct threshold_entry){ 0 };
	return (struct threshold_entry){ now_ms + xbit->seconds * MS_PER_SECOND, 1 };
}

/* Counts as a change to the flow's variables, so that its rules that wait on the bit are tried again. */
static bool xbit_apply(const void *data, struct match *match)
{
	struct threshold_key key = xbit_key(data, match);
	uint32_t before = threshold_table_read(match, TABLE_XBITS, &key).count;
	return threshold_table_update(match, TABLE_XBITS, &key, xbit_next, data).count != before;
}

static bool word_parse(struct builder *builder, struct xbit *xbit, char *word)
{
	char *colon = strchr(word, ':'); /* published rules have `expire: 10` */

	if (colon)
		*colon = ' ';

	const char *argument = syntax_argument(word);
	if (syntax_is(word, "expire"))
		return syntax_number(argument, 1, UINT32_MAX, &xbit->seconds, builder->error);
	xbit->track = syntax_is(word, "track") ? syntax_choice(argument, "ip_src ip_dst ip_pair tx")
					       : syntax_choice(word, "src dst");
	return xbit->track >= 0 ||
	       REFUSE(builder, "it tracks ip_src, ip_dst, ip_pair or tx; hostbits takes src or dst");
}

static bool xbit_parse(struct builder *builder, char *value)
{
	struct xbit *xbit = BUILDER_NEW(builder, struct xbit);
	const char *command = syntax_trim(strsep(&value, ","));
	if (syntax_is(command, "noalert")) {
		builder->rule->flags |= RULE_NO_ALERT;
		return true;
	}
	xbit->seconds = *(const int *)builder->keyword->data;
	xbit->command = syntax_choice(command, XBIT_COMMANDS);
	if (xbit->command < 0)
		return REFUSE(builder, "it must begin with noalert or one of " XBIT_COMMANDS);

	const char *name = syntax_next(&value, ",");

	for (char *word; (word = syntax_next(&value, ","));)
		if (!word_parse(builder, xbit, word))
			return false;
	if (xbit->track == XBIT_TRANSACTION)
		return xbit->command == XBIT_SET || xbit->command == XBIT_IS_SET
			       ? tx_bit_add(builder, KIND_XBIT, name, xbit->command == XBIT_SET)
			       : REFUSE(builder, "`track tx` goes only with set and isset");
	if (!builder_state(builder, KIND_XBIT, name, xbit->command < XBIT_IS_SET, &xbit->id))
		return false;
	builder->rule->flags |= xbit->command >= XBIT_IS_SET ? RULE_READS_XBITS : 0;
	if (xbit->command < XBIT_IS_SET)
		builder_effect(builder, xbit_apply, xbit)->writes_state = true;
	else
		builder_check(builder, xbit_test, xbit)->reads_state = true;
	return true;
}

const struct keyword xbit_keywords[] = {
	{ "xbits", IN_SURICATA, TAKES_VALUE, xbit_parse,
	  "a bit on a host or a pair, lasting 30 s or as `expire` says; or with `track tx`, on a transaction",
	  &(const int){ XBIT_SECONDS } },
	{ "hostbits", IN_SURICATA, TAKES_VALUE, xbit_parse, "a bit on a host, lasting 300 s",
	  &(const int){ HOSTBIT_SECONDS } },
	{ 0 },
};
