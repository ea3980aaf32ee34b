/* The targets that send traffic. The engines outlive an input, but are drained after each. */
#include <openssl/evp.h>

#include "fuzz/script.h"
#include "fuzz/targets.h"
#include "rules/load.h"

enum { ENGINES = 4, ENGINE_IS_PASSIVE = 1, ENGINE_IS_TINY = 2, FLOWS = 64, MAX_RULE_BYTES = 256 };
enum { CLIENT_PORT = 49152, HTTP_PORT = 80, LINK_TYPES = LINK_CISCO_HDLC + 1 };
enum { MAX_TRICKLE_BYTES = 256 };

/* NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-identifier-naming) */
/* Linked in the place of the real one: no mutated QUIC packet would get past its tag to the frame parser. */
int __wrap_EVP_DecryptFinal_ex(EVP_CIPHER_CTX *context, unsigned char *out, int *len);
int __wrap_EVP_DecryptFinal_ex(EVP_CIPHER_CTX *context, unsigned char *out, int *len)
{
	*len = 0;
	return 1;
}
/* NOLINTEND(*-reserved-identifier,cert-dcl*,readability-identifier-naming) */

/* A parser makes a field only if a rule reads it. A keyword that needs an argument is refused, and skipped.
 */
static void load_field_rules(struct rule_loader *loader)
{
	unsigned sid = 1000;
	for (unsigned id = 0; id < field_count(); id++) {
		const struct field *field = field_row(id);
		for (enum dialect dialect = 0; dialect < DIALECTS && field->kind != FIELD_TEST; dialect++) {
			const char *names = field->keywords[dialect];
			char rule[MAX_RULE_BYTES];
			if (!names)
				names = dialect == DIALECT_SURICATA ? field->name : "";
			int len = snprintf(rule, sizeof rule, "alert ip any any -> any any (%.*s%s; sid:%u;)",
					   (int)strcspn(names, " "), names,
					   field->kind == FIELD_NUMBER ? ":>1"
								       : "; content:\"zq\"; content:\"e\"",
					   ++sid);
			rule_loader_dialect(loader, dialect);
			if (*names)
				rule_loader_text(loader, "fields",
						 (struct span){ (const uint8_t *)rule, (size_t)len });
		}
	}
}

static void on_refusal(void *user, const char *text)
{
	fprintf(stderr, "refused: %s\n", text);
}

static const struct ruleset *shared_rules(void)
{
	static struct ruleset *ruleset;
	struct error error;
	if (ruleset)
		return ruleset;
	struct rule_loader *loader = rule_loader_create(on_refusal, NULL);
	REQUIRE(rule_loader_path(loader, FUZZ_RULES, &error));
	load_field_rules(loader);
	ruleset = ruleset_compile(rule_loader_finish(loader), &settings_default, &error);
	REQUIRE(ruleset && !ruleset_rules(ruleset)->refused);
	return ruleset;
}

static uint8_t take_byte(struct span *bytes)
{
	const uint8_t *byte = span_take(bytes, 1);
	return byte ? *byte : 0;
}

static uint16_t take_number(struct span *bytes)
{
	uint8_t high = take_byte(bytes);
	return (uint16_t)(high << 8 | take_byte(bytes));
}

static struct span take_step(struct span *input)
{
	const uint8_t *mark = memmem(input->data, input->len, SCRIPT_MARK, strlen(SCRIPT_MARK));
	size_t len = mark ? (size_t)(mark - input->data) : input->len;
	struct span step = { span_take(input, len), min_u64(len, MAX_FORGE_PAYLOAD) };
	span_take(input, strlen(SCRIPT_MARK));
	return step;
}

static struct gate *take_gate(struct span *input, unsigned checksums)
{
	static struct gate *gates[ENGINES];
	unsigned choice = take_byte(input) % ENGINES;
	if (!gates[choice]) {
		struct settings settings = choice & ENGINE_IS_TINY ? gate_tiny_settings() : settings_default;
		settings.flow_capacity = min_u64(settings.flow_capacity, FLOWS);
		settings.checksums = checksums;
		gates[choice] = gate_create_logging(shared_rules(), &settings, !(choice & ENGINE_IS_PASSIVE));
	}
	return gates[choice];
}

/* A step's first byte gives the link type, the port, and whether checksums count and time passes. */
void fuzz_packets(struct span input)
{
	enum { LINK_BITS = 0x0f, ODD_PORT = 0x10, VERIFIED = 0x20, LATE = 0x40, LATE_S = 40 };
	struct gate *gate = take_gate(&input, CHECKSUMS_NONE);
	while (input.len) {
		struct span step = take_step(&input);
		uint8_t how = take_byte(&step);
		gate->settings.checksums = how & VERIFIED ? CHECKSUMS_ALL : CHECKSUMS_NONE;
		gate->now_us += how & LATE ? LATE_S * US_PER_S : 1;
		if (step.len)
			gate_send(gate, gate_frame_create(step, (how & LINK_BITS) % LINK_TYPES,
							  !!(how & ODD_PORT)));
	}
	gate_drain(gate);
}

static void connect_anew(struct connection *connection, struct span step)
{
	uint8_t how = take_byte(&step);
	connection->is_udp = how & CONNECT_UDP;
	connection->is_ipv6 = how & CONNECT_IPV6;
	connection->port[TO_CLIENT] = take_number(&step);
	if (!(how & CONNECT_MIDSTREAM))
		forge_open(connection);
}

static void send_odd_segment(struct connection *connection, enum direction direction, struct span step)
{
	struct segment segment = forge_next(connection, direction, step);
	segment.flags ^= take_byte(&segment.payload);
	segment.ttl ^= take_byte(&segment.payload);
	segment.seq += (uint32_t)(int8_t)take_byte(&segment.payload);
	segment.ack += (uint32_t)(int8_t)take_byte(&segment.payload);
	forge_send(connection, &segment);
}

static void play_step(struct gate *gate, struct connection *connection, struct span step)
{
	uint8_t first = take_byte(&step);
	enum direction direction = first % 2;
	switch (first / 2 % SCRIPT_STEPS) {
	case STEP_SAY:
		forge_say(connection, direction, step, SIZE_MAX);
		break;
	case STEP_TRICKLE:
		forge_say(connection, direction, step,
			  1 + first / 2 / SCRIPT_STEPS + step.len / MAX_TRICKLE_BYTES);
		break;
	case STEP_CONNECT:
		connect_anew(connection, step);
		break;
	case STEP_LOSE:
		connection->seq[direction] += take_number(&step);
		forge_flags(connection, !direction, TCP_ACK);
		break;
	case STEP_FINISH:
		forge_flags(connection, direction, TCP_FIN | TCP_ACK);
		break;
	case STEP_WAIT:
		gate->now_us += (uint64_t)take_byte(&step) * US_PER_S;
		break;
	case STEP_SEGMENT:
		send_odd_segment(connection, direction, step);
		break;
	default:
		connection->seq[direction] += (uint32_t)(int8_t)take_byte(&step);
	}
}

void fuzz_conversation(struct span input)
{
	struct gate *gate = take_gate(&input, CHECKSUMS_NONE);
	/* The client's numbers wrap early on. */
	struct connection connection = { .port = { CLIENT_PORT, HTTP_PORT },
					 .seq = { UINT32_MAX - 40, 1 },
					 .send = forge_to_gate,
					 .user = gate };
	while (input.len) {
		struct span step = take_step(&input);
		if (step.len)
			play_step(gate, &connection, step);
	}
	gate_drain(gate);
}
