#include "output/ipfix.h"

#include <endian.h>
#include <fixbuf/public.h>
#include <stdlib.h>

#include "base/heap.h"
#include "base/log.h"

/* A message fits an Ethernet frame. Over UDP, templates must be sent again and again: RFC 7011, section 8.4.
 */
enum { MESSAGE_BYTES = 1400, TEMPLATE_INTERVAL_S = 10, US_PER_MS = 1000 };
enum { TEMPLATE_BOTH = 256, TEMPLATE_V4, TEMPLATE_V6 };
enum { IN_V4 = 1, IN_V6 = 2 };
enum { STATUS_FORWARDED = 64, STATUS_DROPPED = 128 }; /* RFC 7270, section 4.12 */

/* What libfixbuf reads: `elements` in order, with no padding. */
struct uniflow {
	uint64_t start_ms, end_ms, octets, packets, id;
	uint64_t source_v6[2], destination_v6[2];
	uint32_t source_v4, destination_v4;
	uint16_t source_port, destination_port, vlan;
	uint8_t protocol, status;
};

static fbInfoElementSpec_t elements[] = {
	{ "flowStartMilliseconds", 8, 0 },
	{ "flowEndMilliseconds", 8, 0 },
	{ "octetDeltaCount", 8, 0 },
	{ "packetDeltaCount", 8, 0 },
	{ "flowId", 8, 0 },
	{ "sourceIPv6Address", 16, IN_V6 },
	{ "destinationIPv6Address", 16, IN_V6 },
	{ "sourceIPv4Address", 4, IN_V4 },
	{ "destinationIPv4Address", 4, IN_V4 },
	{ "sourceTransportPort", 2, 0 },
	{ "destinationTransportPort", 2, 0 },
	{ "vlanId", 2, 0 },
	{ "protocolIdentifier", 1, 0 },
	{ "forwardingStatus", 1, 0 },
	FB_IESPEC_NULL,
};

struct ipfix {
	struct outlet *outlet;
	fbInfoModel_t *model;
	fbSession_t *session;
	fbExporter_t *exporter;
	fBuf_t *buffer;
	time_t templates_sent_at;
	bool is_filling;
	uint8_t message[MESSAGE_BYTES];
};

/* Nothing here depends on input or on I/O, so a failure is a fault in this file. */
static void require(bool done, GError *const *failure)
{
	if (done)
		return;
	log_line("IPFIX: %s", (*failure)->message);
	abort();
}

static void add_template(struct ipfix *ipfix, uint16_t id, uint32_t versions)
{
	GError *failure = NULL;
	fbTemplate_t *template = fbTemplateAlloc(ipfix->model);
	require(fbTemplateAppendSpecArray(template, elements, versions, &failure) &&
			fbSessionAddTemplate(ipfix->session, id == TEMPLATE_BOTH, id, template, &failure),
		&failure);
}

static void add_templates_to_message(struct ipfix *ipfix)
{
	GError *failure = NULL;
	/* libfixbuf takes templates only in this mode. The message is empty, so it emits none by itself. */
	fBufSetAutomaticMode(ipfix->buffer, true);
	require(fbSessionExportTemplates(ipfix->session, &failure), &failure);
	fBufSetAutomaticMode(ipfix->buffer, false);
}

static void emit_message(struct ipfix *ipfix, struct text *text)
{
	GError *failure = NULL;
	require(fBufEmit(ipfix->buffer, &failure), &failure);
	text_add(text, ipfix->message, fbExporterGetMsgLen(ipfix->exporter));
}

struct ipfix *ipfix_create(struct outlet *outlet, uint32_t domain)
{
	struct ipfix *ipfix = heap_zalloc(1, sizeof *ipfix);
	GError *failure = NULL;
	ipfix->outlet = outlet;
	ipfix->model = fbInfoModelAlloc();
	ipfix->session = fbSessionAlloc(ipfix->model);
	fbSessionSetDomain(ipfix->session, domain);
	add_template(ipfix, TEMPLATE_BOTH, IN_V4 | IN_V6);
	add_template(ipfix, TEMPLATE_V4, IN_V4);
	add_template(ipfix, TEMPLATE_V6, IN_V6);
	ipfix->exporter = fbExporterAllocBuffer(ipfix->message, sizeof ipfix->message);
	ipfix->buffer = fBufAllocForExport(ipfix->session, ipfix->exporter);
	fBufSetAutomaticMode(ipfix->buffer, false);
	require(fBufSetInternalTemplate(ipfix->buffer, TEMPLATE_BOTH, &failure), &failure);
	/* A file that is begun anew cannot be read without them. */
	add_templates_to_message(ipfix);
	emit_message(ipfix, &outlet->preamble);
	return ipfix;
}

void ipfix_flush(struct ipfix *ipfix)
{
	if (!ipfix->is_filling)
		return;
	emit_message(ipfix, &ipfix->outlet->pending);
	outlet_end_entry(ipfix->outlet);
	ipfix->is_filling = false;
}

/* They make a message of their own. While the collector is away, they go before each batch. */
static void send_templates_if_due(struct ipfix *ipfix)
{
	time_t now = time(NULL);
	bool is_due = labs(now - ipfix->templates_sent_at) >= TEMPLATE_INTERVAL_S || ipfix->outlet->failing;
	if (!is_due || ipfix->is_filling)
		return;
	ipfix->templates_sent_at = now;
	add_templates_to_message(ipfix);
	ipfix->is_filling = true;
}

static bool try_append(struct ipfix *ipfix, struct uniflow *flow, uint16_t template, GError **failure)
{
	bool is_added = fBufSetExportTemplate(ipfix->buffer, template, failure) &&
			fBufAppend(ipfix->buffer, (uint8_t *)flow, sizeof *flow, failure);
	ipfix->is_filling |= is_added;
	return is_added;
}

static struct uniflow uniflow_of(const struct queued *event, enum direction direction)
{
	const address_t addresses[] = { event->source, event->destination };
	const uint16_t ports[] = { event->source_port, event->destination_port };
	address_t source = addresses[direction], destination = addresses[!direction];
	return (struct uniflow){
		.start_ms = event->flow_start_us / US_PER_MS,
		.end_ms = event->time_us / US_PER_MS,
		.octets = event->flow_bytes[direction],
		.packets = event->flow_packets[direction],
		.id = event->flow_id,
		.source_v6 = { htobe64((uint64_t)(source >> 64)), htobe64((uint64_t)source) },
		.destination_v6 = { htobe64((uint64_t)(destination >> 64)), htobe64((uint64_t)destination) },
		.source_v4 = (uint32_t)source,
		.destination_v4 = (uint32_t)destination,
		.source_port = event->has_ports ? ports[direction] : 0,
		.destination_port = event->has_ports ? ports[!direction] : 0,
		.vlan = event->vlan[0],
		.protocol = event->ip_proto,
		.status = event->verdict == EVENT_BLOCKED ? STATUS_DROPPED : STATUS_FORWARDED,
	};
}

void ipfix_add(struct ipfix *ipfix, const struct queued *event)
{
	uint16_t template = event->ip_version == 4 ? TEMPLATE_V4 : TEMPLATE_V6;
	send_templates_if_due(ipfix);
	for (enum direction direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
		struct uniflow flow = uniflow_of(event, direction);
		GError *failure = NULL;
		if (!flow.packets || try_append(ipfix, &flow, template, &failure))
			continue;
		require(g_error_matches(failure, FB_ERROR_DOMAIN, FB_ERROR_EOM), &failure);
		g_clear_error(&failure);
		ipfix_flush(ipfix);
		require(try_append(ipfix, &flow, template, &failure), &failure);
	}
}

void ipfix_destroy(struct ipfix *ipfix)
{
	if (!ipfix)
		return;
	fBufFree(ipfix->buffer); /* and its session and exporter */
	fbInfoModelFree(ipfix->model);
	free(ipfix);
}
