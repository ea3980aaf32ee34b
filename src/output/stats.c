#include "output/stats.h"

#include <netinet/in.h>
#include <stdlib.h>

#include "base/heap.h"
#include "base/json.h"

enum { MAX_NAME_BYTES = 96, MAX_ADDENDS = 12 };

/* Suricata's counters that mean the same as one of weir's, or as the sum of several. */
#define C(id) (COUNTER_##id + 1)
static const struct {
	const char *name;
	uint16_t addends[MAX_ADDENDS]; /* each a counter plus one */
} suricata_counters[] = {
	{ "capture.kernel_packets", { C(received), C(port_missed) } },
	{ "capture.kernel_drops", { C(port_missed) } },
	{ "decoder.pkts", { C(received) } },
	{ "decoder.bytes", { C(received_bytes) } },
	{ "decoder.ipv4", { C(decode_ipv4) } },
	{ "decoder.ipv6", { C(decode_ipv6) } },
	{ "decoder.invalid",
	  { C(malformed_link), C(malformed_tunnel), C(malformed_ip_header), C(malformed_ip_length),
	    C(malformed_ip_option), C(malformed_ip_extension), C(malformed_tcp), C(malformed_udp),
	    C(malformed_sctp), C(malformed_icmp) } },
	{ "decoder.too_many_layers", { C(decode_too_deep) } },
	{ "defrag.max_frags_reached", { C(defrag_no_room) } },
	{ "defrag.wrk.tracker_timeout", { C(defrag_timeout) } },
	{ "detect.alert", { C(detect_alert) } },
	{ "detect.alerts_suppressed", { C(detect_suppressed) } },
	{ "detect.alert_queue_overflow", { C(detect_alert_overflow) } },
	{ "flow.total", { C(flow_opened) } },
	{ "flow.active", { C(flow_active) } },
	{ "flow.memcap", { C(flow_no_room) } },
	{ "flow.tcp_reuse", { C(flow_reused) } },
	{ "flow.get_used", { C(flow_evicted) } },
	{ "flow.mgr.flows_timeout", { C(flow_expired) } },
	{ "flow_bypassed.pkts", { C(offload_packets) } },
	{ "flow_bypassed.bytes", { C(offload_bytes) } },
	{ "ips.accepted", { C(forwarded) } },
	{ "ips.rejected", { C(rejects) } },
	{ "ips.drop_reason.rules", { C(drop_rule) } },
	{ "ips.drop_reason.flow_drop", { C(drop_blocked_flow) } },
	{ "ips.drop_reason.stream_error", { C(drop_stream_conflict), C(drop_stream_ambiguous) } },
	{ "ips.drop_reason.stream_memcap", { C(drop_stream_no_room) } },
	{ "ips.drop_reason.defrag_error", { C(drop_fragment_conflict) } },
	{ "ips.drop_reason.defrag_memcap", { C(drop_fragment_no_room) } },
	{ "tcp.invalid_checksum", { C(checksum_bad) } },
	{ "tcp.midstream_pickups", { C(stream_midstream) } },
	{ "tcp.overlap", { C(stream_resent) } },
	{ "tcp.overlap_diff_data", { C(stream_conflict) } },
	{ "tcp.reassembly_gap", { C(stream_gap) } },
	{ "tcp.segment_memcap_drop", { C(stream_no_room) } },
	{ "tcp.urg", { C(stream_urgent) } },
};

struct named_count {
	char name[MAX_NAME_BYTES];
	uint64_t value;
};

struct list {
	struct named_count *items;
	size_t count;
};

void event_counts_add(struct event_counts *counts, const struct queued *event)
{
	const bool is_udp = event->ip_proto == IPPROTO_UDP;
	if (event->type == EVENT_RECORD)
		counts->transactions[event->transaction.service][is_udp]++;
	if (event->type != EVENT_FLOW)
		return;
	counts->flows[event->service][is_udp] += event->service || event->is_unrecognised;
	counts->by_ip_proto[event->ip_proto]++;
	counts->by_state[event->flow_state]++;
	counts->by_tcp_state[event->tcp_state] += event->ip_proto == IPPROTO_TCP;
}

static void add(struct list *list, const char *prefix, const char *name, const char *suffix, uint64_t value)
{
	struct named_count *item = APPEND(list->items, list->count);
	snprintf(item->name, sizeof item->name, "%s%s%s", prefix, name, suffix);
	item->value = value;
}

/* Suricata counts each transport apart for most protocols that have two. */
static void add_protocol(struct list *list, const char *prefix, unsigned service, const uint64_t counts[2])
{
	const char *name = service ? protocols[service]->name : "failed";
	if (!service ||
	    (protocols[service]->transports == (ON_TCP | ON_UDP) && !protocols[service]->has_one_counter)) {
		add(list, prefix, name, "_tcp", counts[0]);
		add(list, prefix, name, "_udp", counts[1]);
	} else {
		add(list, prefix, name, "", counts[0] + counts[1]);
	}
}

static void add_event_counts(struct list *list, const struct event_counts *counts)
{
	for (unsigned service = 0; service < protocol_count; service++) {
		add_protocol(list, "app_layer.flow.", service, counts->flows[service]);
		if (service)
			add_protocol(list, "app_layer.tx.", service, counts->transactions[service]);
	}
	add(list, "flow.", "tcp", "", counts->by_ip_proto[IPPROTO_TCP]);
	add(list, "flow.", "udp", "", counts->by_ip_proto[IPPROTO_UDP]);
	add(list, "flow.", "icmpv4", "", counts->by_ip_proto[IPPROTO_ICMP]);
	add(list, "flow.", "icmpv6", "", counts->by_ip_proto[IPPROTO_ICMPV6]);
	add(list, "tcp.", "sessions", "",
	    counts->by_ip_proto[IPPROTO_TCP] - counts->by_tcp_state[TCP_STATE_NONE]);
	for (size_t i = 0; i < FLOW_STATES; i++)
		add(list, "flow.end.state.", flow_state_names[i], "", counts->by_state[i]);
	for (size_t i = 0; i < TCP_STATES; i++)
		add(list, "flow.end.tcp_state.", tcp_state_names[i], "", counts->by_tcp_state[i]);
}

static bool is_packet_event(const struct counter_info *counter)
{
	return span_starts(span_of(counter->name), SPAN("decoder.event.")) ||
	       (span_starts(span_of(counter->name), SPAN("stream.")) && !strcmp(counter->unit, "events"));
}

static void add_suricata(struct list *list, const struct stats *stats)
{
	const uint64_t *values = stats->counters.value;
	uint64_t blocked = 0;

	for (size_t i = 0; i < COUNT_OF(suricata_counters); i++) {
		uint64_t sum = 0;
		for (size_t j = 0; j < MAX_ADDENDS && suricata_counters[i].addends[j]; j++)
			sum += values[suricata_counters[i].addends[j] - 1];
		if (stats->is_inline || strncmp(suricata_counters[i].name, "ips.", strlen("ips.")) != 0)
			add(list, "", suricata_counters[i].name, "", sum);
	}
	/* Decoder and stream events have Suricata's names, and are counted only on request. */
	for (enum counter id = 0; id < COUNTERS; id++)
		if (values[id] && is_packet_event(&counter_table[id]))
			add(list, "", counter_table[id].name, "", values[id]);
#define DROP(id, help) blocked += values[COUNTER_drop_##id];
#include "base/drops.def"
#undef DROP
	if (stats->is_inline)
		add(list, "ips.", "blocked", "", blocked);
	add(list, "decoder.", "avg_pkt_size", "",
	    values[COUNTER_received_bytes] / max_u64(values[COUNTER_received], 1));
	add_event_counts(list, stats->counts);
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct named_count *)a)->name, ((const struct named_count *)b)->name);
}

void stats_format(struct text *text, const struct stats *stats, unsigned form)
{
	struct list list = { 0 };
	for (enum counter id = 0; id < COUNTERS && form & STATS_NATIVE; id++)
		if (stats->counters.value[id] || !is_packet_event(&counter_table[id]))
			add(&list, "", counter_table[id].name, "", stats->counters.value[id]);
	if (form & STATS_SURICATA)
		add_suricata(&list, stats);
	/* Sorting brings together the members of one object. */
	if (list.count)
		qsort(list.items, list.count, sizeof *list.items, compare_names);

	struct record record = { heap_zalloc(1, MAX_RECORD_BYTES), .room = MAX_RECORD_BYTES };
	record_open(&record, "stats");
	record_number(&record, "uptime", stats->uptime_s);
	for (size_t i = 0; i < list.count; i++)
		if ((list.items[i].value || form & STATS_ZEROS) &&
		    (!i || compare_names(&list.items[i - 1], &list.items[i])))
			record_number(&record, list.items[i].name, list.items[i].value);
	record_write(text, record_span(&record), NULL);
	free(record.data);
	free(list.items);
}
