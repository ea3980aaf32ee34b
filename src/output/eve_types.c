/* The event types that are no protocol's, and their options. */
#include "output/eve_log.h"

static const struct record_option log_options[] = {
	[LOG_COMMUNITY_ID] = { "community-id", "no", "events have `community_id`" },
	[LOG_COMMUNITY_SEED] = { "community-id-seed", "0", "its seed, which all tools must share" },
	[LOG_ETHERNET] = { "ethernet", "no", "events have `ether`, with MAC addresses" },
	[LOG_METADATA] = { "metadata", "yes",
			   "alerts and flows have `metadata`, with their flowbits and flowints" },
	[LOG_PREFIX] = { "prefix", "", "text before each event" },
	[LOG_XFF] = { "xff.enabled", "no", "take the client's address from a proxy's header" },
	[LOG_XFF_MODE] = { "xff.mode", "extra-data", "show it as `alert.xff`, or in place of the proxy's",
			   .choices = "extra-data,overwrite" },
	[LOG_XFF_DEPLOYMENT] = { "xff.deployment", "reverse",
				 "the header's last address counts, or its first",
				 .choices = "reverse,forward" },
	[LOG_XFF_HEADER] = { "xff.header", "X-Forwarded-For", "that header; the first log's holds for all" },
	[LOG_VERSION] = { "suricata-version", "no",
			  "events have `suricata_version`, the release whose format they follow" },
	[LOG_SHORT_IPV6] = { "ipv6-addr-shorten", "no", "IPv6 addresses are shortened, as in `2001:db8::1`",
			     .main_preset = "yes" },
	[LOG_NATIVE] = { "native", "no",
			 "events have weir's own fields, drop reasons and counter names, which Suricata's "
			 "schema lacks",
			 .main_preset = "yes" },
};

static const struct record_option alert_options[] = {
	[ALERT_PAYLOAD] = { "payload", "no", "`payload`, in base64" },
	[ALERT_PRINTABLE] = { "payload-printable", "no", "`payload_printable`, with dots for other bytes" },
	[ALERT_PAYLOAD_LENGTH] = { "payload-length", "no", "`payload_length`" },
	[ALERT_STREAM_BYTES] = { "payload-buffer-size", "4kb",
				 "the most bytes of a stream that these show; with 0 they show the packet's",
				 .main_preset = "0" },
	[ALERT_PACKET] = { "packet", "no", "`packet`, in base64" },
	[ALERT_TAGGED] = { "tagged-packets", "no",
			   "a `packet` event for each packet that a rule's `tag` adds",
			   .main_preset = "yes" },
	[ALERT_VERDICT] = { "verdict", "no", "`verdict`, with what became of the packet" },
	[ALERT_METADATA] = { "metadata", "yes",
			     "`no` turns off the transaction, the flow and the rule's metadata" },
	[ALERT_TRANSACTION] = { "metadata.app-layer", "yes",
				"the transaction, as its protocol's record has it" },
	[ALERT_FLOW] = { "metadata.flow", "yes", "`flow`" },
	[ALERT_RULE_METADATA] = { "metadata.rule.metadata", "yes", "`alert.metadata`" },
	[ALERT_RULE_TEXT] = { "metadata.rule.raw", "no", "`alert.rule`, the rule's text" },
};

static const struct record_option drop_options[] = {
	[DROP_ALERTS] = { "alerts", "no", "`alert`, if a rule dropped it", .main_preset = "yes" },
	[DROP_FLOWS] = { "flows", "start", "only the first drop of each flow and direction, or all",
			 .choices = "start,all", .main_preset = "all" },
	[DROP_VERDICT] = { "verdict", "no", "`verdict`" },
};

static const struct record_option anomaly_options[] = {
	[ANOMALY_OF_PARSERS] = { "types.applayer", "yes", "those of application protocols" },
	[ANOMALY_OF_DECODER] = { "types.decode", "no", "those of packet headers" },
	[ANOMALY_OF_STREAMS] = { "types.stream", "no", "those of TCP connections" },
	[ANOMALY_PACKET_HEADER] = { "packethdr", "no",
				    "decode and stream anomalies have the packet's first 32 bytes" },
};

static const struct record_option file_options[] = {
	[FILES_MAGIC] = { "force-magic", "no", "`magic`, libmagic's description of each file; this is slow" },
	[FILES_DIGESTS] = { "force-hash", "", "the digests of whole files to show",
			    .choices = "md5,sha1,sha256" },
};

static const struct record_option stats_options[] = {
	[STATS_NULL_VALUES] = { "null-values", "yes", "counters at zero are shown" },
};

#define OPTIONS(table) .options = (table), .option_count = COUNT_OF(table)

static const struct record_type types[EVE_RECORDS] = {
	[EVE_LOG] = { "", OPTIONS(log_options) },
	[EVE_ALERT] = { "alert", .help = "a rule fires", OPTIONS(alert_options) },
	[EVE_DROP] = { "drop", .help = "a packet is dropped inline", OPTIONS(drop_options) },
	[EVE_LIMIT] = { "limit", .help = "a flow meets a limit" },
	[EVE_ANOMALY] = { "anomaly", .help = "a parser or the decoder meets an oddity",
			  OPTIONS(anomaly_options) },
	[EVE_FILES] = { "files", "fileinfo", "a file that has a name ends", OPTIONS(file_options) },
	[EVE_FLOW] = { "flow", .help = "a flow ends" },
	[EVE_NETFLOW] = { "netflow", .help = "a flow ends, once for each direction" },
	[EVE_STATS] = { "stats", .help = "every `output.stats-interval` seconds, and at exit",
			OPTIONS(stats_options) },
};

const struct record_type *eve_type_of(enum eve_type type)
{
	const unsigned service = type - EVE_RECORDS;
	if (type < EVE_RECORDS)
		return &types[type];
	return service && service < protocol_count ? protocols[service]->record : NULL;
}
