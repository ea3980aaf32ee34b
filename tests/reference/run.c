#include "reference/run.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/heap.h"
#include "hostile/forge.h"
#include "rules/load.h"

enum { US_PER_SECOND = 1000000, FLOW_CAPACITY = 64, TABLE_ENTRIES = 4096 };

struct engines {
	struct ruleset *ruleset;
	struct gate *gates[2]; /* by `is_inline` */

	unsigned burst_size;

	const struct traffic *traffic;
	struct trace *trace;
	unsigned first, count; /* of the packets under way */
	struct gate_frame *burst[MAX_BURST];
};

static void on_refusal(void *user, const char *text)
{
	fail_msg("%s", text);
}

/* Some flows' numbers wrap. */
static uint32_t first_seq(unsigned flow, enum side side)
{
	return UINT32_MAX - 100 * side - 1000 * flow * flow;
}

static struct gate_frame *frame_of(const struct traffic *traffic, const struct ref_packet *packet)
{
	static const uint8_t flags[] = { [SYN] = TCP_SYN,
					 [SYN_ACK] = TCP_SYN | TCP_ACK,
					 [ACK] = TCP_ACK,
					 [DATA] = TCP_ACK,
					 [FIN] = TCP_FIN | TCP_ACK };
	const struct ref_flow *flow = &traffic->flows[packet->flow];
	struct connection connection = { flow->client,
					 { FIRST_CLIENT_PORT + packet->flow, flow->port },
					 .is_udp = flow->kind == UDP };
	struct segment segment = {
		.direction = packet->side == CLIENT ? TO_SERVER : TO_CLIENT,
		.seq = first_seq(packet->flow, packet->side) + packet->offset - (packet->kind <= SYN_ACK),
		.ack = packet->kind == SYN ? 0 : first_seq(packet->flow, !packet->side) + packet->acked,
		.flags = flags[packet->kind],
		.ttl = FORGE_TTL,
		.payload = { flow->sent[packet->side].data + packet->offset, packet->len },
	};
	return forge_frame(&connection, &segment);
}

static unsigned packet_number(const struct engines *engines, const void *frame)
{
	unsigned place = 0;
	while (place < engines->count && engines->burst[place] != frame)
		place++;
	REQUIRE(place < engines->count);
	return engines->first + place;
}

static void on_alert(void *user, const struct event *event)
{
	struct engines *engines = user;
	struct trace *trace = engines->trace;
	REQUIRE(event->flow && trace->alert_count < MAX_ALERTS);
	/* No flow lasts long enough to time out, so only a pause ends one without a packet. */
	REQUIRE(event->packet || !engines->count);
	trace->alerts[trace->alert_count++] = (struct seen_alert){
		.packet = event->packet ? packet_number(engines, event->packet->frame) : engines->first,
		.flow = event->flow->port[TO_SERVER] - FIRST_CLIENT_PORT,
		.sid = event->rule->sid,
		.blocks = event->verdict != EVENT_ALLOWED,
	};
}

static void on_forward(void *user, const struct gate_frame *frame)
{
	struct engines *engines = user;
	unsigned packet = packet_number(engines, frame);
	struct gate_frame *sent = frame_of(engines->traffic, &engines->traffic->packets[packet]);
	engines->trace->is_forwarded[packet] =
		frame->len == sent->len && !memcmp(frame->data, sent->data, sent->len);
	gate_frame_release(sent);
}

static void load_thresholds(struct rule_loader *loader, const struct ref_rules *rules,
			    struct settings settings)
{
	struct error error;
	char path[32];
	FILE *file = fdopen(memfd_create("threshold.config", 0), "w");
	REQUIRE(file);
	print_threshold_config(file, rules);
	fflush(file);
	sprintf(path, "/proc/self/fd/%d", fileno(file));
	settings.threshold_file = path;
	if (!rule_loader_tuning(loader, &settings, &error))
		fail_msg("%s", error.text);
	fclose(file);
}

static struct ruleset *compile(const struct ref_rules *rules, const struct settings *settings)
{
	static const enum dialect dialects[] = {
		[SURICATA] = DIALECT_SURICATA, [SNORT2] = DIALECT_SNORT2, [SNORT3] = DIALECT_SNORT3
	};
	struct error error;
	struct rule_loader *loader = rule_loader_create(on_refusal, NULL);
	load_thresholds(loader, rules, *settings);
	for (enum ref_dialect dialect = 0; dialect < REF_DIALECTS; dialect++) {
		char *text;
		size_t len;
		FILE *out = heap_stream(&text, &len);
		print_rules(out, rules, dialect);
		fclose(out);
		rule_loader_text_in(loader, dialects[dialect], "generated.rules",
				    (struct span){ (uint8_t *)text, len });
		free(text);
	}
	struct ruleset *ruleset = ruleset_compile(rule_loader_finish(loader), settings, &error);
	REQUIRE(ruleset);
	return ruleset;
}

struct engines *engines_create(const struct ref_rules *rules, uint64_t seed)
{
	struct engines *engines = heap_zalloc(1, sizeof *engines);
	struct settings settings = settings_default;
	settings.flow_capacity = FLOW_CAPACITY;
	settings.match_table_entries = TABLE_ENTRIES;
	settings.stream_window = rules->stream_window;
	settings.body_window = rules->body_window;
	if (one_in(&seed, 3))
		settings.stream_frames = random_below(&seed, 8);
	engines->burst_size = PICK(&seed, 1, 5, MAX_BURST);
	engines->ruleset = compile(rules, &settings);
	for (unsigned is_inline = 0; is_inline < 2; is_inline++) {
		struct gate *gate = engines->gates[is_inline] =
			gate_create(engines->ruleset, &settings, is_inline);
		gate->forward = on_forward;
		gate->alert = on_alert;
		gate->user = engines;
	}
	return engines;
}

void engines_destroy(struct engines *engines)
{
	gate_destroy(engines->gates[false]);
	gate_destroy(engines->gates[true]);
	ruleset_destroy(engines->ruleset);
	free(engines);
}

static void send_burst(struct engines *engines, struct gate *gate)
{
	const struct ref_packet *packets = engines->traffic->packets + engines->first;
	for (; engines->count < engines->burst_size && packets[engines->count].kind != PAUSE;
	     engines->count++)
		engines->burst[engines->count] = frame_of(engines->traffic, &packets[engines->count]);
	gate_send_burst(gate, engines->burst, engines->count);
	gate->now_us++;
}

void engines_run(struct engines *engines, const struct traffic *traffic, bool is_inline, struct trace *trace)
{
	struct gate *gate = engines->gates[is_inline];
	engines->traffic = traffic;
	engines->trace = trace;
	trace->alert_count = 0;
	memset(trace->is_forwarded, 0, traffic->packet_count);
	/* No threshold remembers an earlier case. */
	gate->now_us += UINT64_C(2) * LONG_SECONDS * US_PER_SECOND;
	for (engines->first = 0; engines->first < traffic->packet_count;
	     engines->first += max_u64(engines->count, 1)) {
		engines->count = 0;
		if (traffic->packets[engines->first].kind != PAUSE) {
			send_burst(engines, gate);
			continue;
		}
		gate_drain(gate);
		gate->now_us += (uint64_t)PAUSE_SECONDS * US_PER_SECOND;
		trace->is_forwarded[engines->first] = true;
	}
}
