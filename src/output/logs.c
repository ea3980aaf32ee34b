#include "output/logs.h"

#include <stdlib.h>

#include "base/heap.h"
#include "protocol/file_contents.h"

static bool open_outlets(struct logs *logs, struct outlet_config config, struct error *error)
{
	const struct settings *settings = logs->settings;
	const char *const places[LOG_FIRST_EVE] = {
		[LOG_FAST] = settings->output_fast ? settings->output_fast_to : "",
		[LOG_STATS] = settings->output_stats_interval ? settings->output_stats_log : "",
		[LOG_PCAP] = settings->output_pcap,
		[LOG_IPFIX] = settings->output_ipfix,
	};
	config.folder = settings->log_folder;
	for (size_t log = 0; log < LOG_FIRST_EVE + logs->eve.count; log++) {
		const char *place =
			log < LOG_FIRST_EVE ? places[log] : logs->eve.items[log - LOG_FIRST_EVE].place;
		config.loss = log == LOG_IPFIX ? COUNTER_output_ipfix_lost : COUNTER_output_lines_lost;
		if (*place && !(logs->outlets[log] =
					outlet_open(config.discards ? "/dev/null" : place, &config, error)))
			return false;
	}
	if (logs->outlets[LOG_IPFIX])
		logs->ipfix = ipfix_create(logs->outlets[LOG_IPFIX], (uint32_t)settings->output_ipfix_domain);
	return true;
}

struct logs *logs_open(const struct settings *settings, const struct outlet_config *model,
		       struct error *error)
{
	struct logs *logs = heap_zalloc(1, sizeof *logs);
	logs->settings = settings;
	const bool is_understood = eve_logs_read(&logs->eve, settings, error);
	logs->outlets = heap_zalloc(LOG_FIRST_EVE + logs->eve.count, sizeof(struct outlet *));
	if (is_understood && open_outlets(logs, *model, error))
		return logs;
	logs_close(logs);
	return NULL;
}

void logs_close(struct logs *logs)
{
	if (!logs)
		return;
	ipfix_destroy(logs->ipfix);
	logs_each(logs, outlet_close);
	eve_logs_fini(&logs->eve);
	free(logs->outlets);
	free(logs);
}

void logs_each(struct logs *logs, void (*visit)(struct outlet *outlet))
{
	for (size_t log = 0; log < LOG_FIRST_EVE + logs->eve.count; log++)
		if (logs->outlets[log])
			visit(logs->outlets[log]);
}

void logs_flush(struct logs *logs)
{
	if (logs->ipfix)
		ipfix_flush(logs->ipfix);
	logs_each(logs, outlet_flush);
}

struct queued_needs logs_needs(const struct logs *logs)
{
	const struct eve_logs *eve = &logs->eve;
	struct queued_needs needs = {
		.payload = eve_logs_have(eve, EVE_ALERT, ALERT_PAYLOAD) ||
			   eve_logs_have(eve, EVE_ALERT, ALERT_PRINTABLE) ||
			   eve_logs_have(eve, EVE_ALERT, ALERT_PAYLOAD_LENGTH),
		.packet = eve_logs_have(eve, EVE_ALERT, ALERT_PACKET) || *logs->settings->output_pcap,
		.anomaly_packet = eve_logs_have(eve, EVE_ANOMALY, ANOMALY_PACKET_HEADER),
		.macs = eve_logs_have(eve, EVE_LOG, LOG_ETHERNET),
	};
	for (size_t i = 0; needs.payload && i < eve->count; i++)
		needs.stream_bytes =
			(uint16_t)max_u64(needs.stream_bytes, eve_log_stream_bytes(&eve->items[i]));
	return needs;
}

void logs_plan_sink(const struct logs *logs, bool is_inline, struct event_sink *sink)
{
	const struct settings *settings = logs->settings;
	const struct eve_logs *eve = &logs->eve;
	const struct record_plan before = sink->records;
	const bool logs_flows = eve_logs_write(eve, EVE_FLOW) || eve_logs_write(eve, EVE_NETFLOW);
	sink->records = eve_logs_plan(eve);
	sink->records.file_sink = before.file_sink;
	sink->records.file_contents |= before.file_contents & CONTENTS_STORE;
	sink->wants_flows = logs_flows || *settings->output_ipfix;
	sink->wants_history = logs_flows || eve_logs_have(eve, EVE_LOG, LOG_ETHERNET);
	sink->drops_a_second =
		is_inline && eve_logs_write(eve, EVE_DROP) ? (uint32_t)settings->output_drop_rate : 0;
	sink->limits_a_second = (uint32_t)settings->output_limit_rate;
	sink->anomalies = 0;
	for (size_t i = 0; i < eve->count; i++)
		sink->anomalies |= eve_log_anomalies(&eve->items[i]);
}
