/* The event types that are no protocol's, and their options. */
#include "output/eve_log.h"

static const struct record_option log_options[] = {
	[LOG_COMMUNITY_ID] = { "community-id", "no", "events carry the community flow id" },
	[LOG_COMMUNITY_SEED] = { "community-id-seed", "0", "the seed that all tools must share" },
};

static const struct record_option alert_options[] = {
	[ALERT_PAYLOAD] = { "payload", "no", "the payload, in base64" },
	[ALERT_PACKET] = { "packet", "no", "the packet, in base64" },
	[ALERT_TAGGED] = { "tagged-packets", "no",
			   "a `packet` event for each packet that a rule's `tag` adds",
			   .main_preset = "yes" },
	[ALERT_RULE_TEXT] = { "metadata.rule.raw", "no", "the rule's text" },
};

#define OPTIONS(table) .options = (table), .option_count = COUNT_OF(table)

static const struct record_type types[EVE_RECORDS] = {
	[EVE_LOG] = { "", OPTIONS(log_options) },
	[EVE_ALERT] = { "alert", .help = "a rule fires", OPTIONS(alert_options) },
	[EVE_DROP] = { "drop", .help = "a packet is dropped inline" },
	[EVE_LIMIT] = { "limit", .help = "a flow meets a limit" },
	[EVE_ANOMALY] = { "anomaly", .help = "a parser meets an oddity" },
	[EVE_FLOW] = { "flow", .help = "a flow ends" },
	[EVE_NETFLOW] = { "netflow", .help = "a flow ends, once for each direction" },
	[EVE_STATS] = { "stats", .help = "every `output.stats-interval` seconds, and at exit" },
};

const struct record_type *eve_type_of(enum eve_type type)
{
	const unsigned service = type - EVE_RECORDS;
	if (type < EVE_RECORDS)
		return &types[type];
	return service && service < protocol_count ? protocols[service]->record : NULL;
}
