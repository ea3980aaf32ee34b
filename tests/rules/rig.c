#include "rules/rig.h"

#include "base/heap.h"
#include "base/syntax.h"
#include "decode/decode.h"
#include "rules/load.h"

static bool rig_view(struct match *match, const struct buffer *buffer, unsigned index, struct view *view)
{
	struct rig *rig = CONTAINER_OF(match, struct rig, match);
	if (buffer->source == SOURCE_PAYLOAD) {
		*view = rig->payload;
		return true;
	}
	for (const struct rig_field *field = rig->fields; field < rig->fields + MAX_RIG_FIELDS; field++) {
		if (field->name && !strcmp(field->name, buffer->name) && !index--) {
			*view = (struct view){ transform_apply(buffer, match->worker, field->bytes,
							       rig->scratch) };
			assert_true(!buffer->transforms ||
				    view->bytes.len <= transform_room(buffer, field->bytes.len));
			return true;
		}
	}
	return false;
}

int rig_setup(void **state)
{
	struct rig *rig = heap_zalloc(1, sizeof *rig);
	rig->arena = arena_create(4 * MIB);
	rig->shared = match_shared_create(&settings_default);
	rig->match = (struct match){ match_worker_create(&settings_default, rig->shared, rig->arena,
							 &rig->counters),
				     .flow = &rig->flow,
				     .flowvars = &rig->flowvars,
				     .source = 1,
				     .destination = 2,
				     .view = rig_view };
	*state = rig;
	return 0;
}

int rig_teardown(void **state)
{
	struct rig *rig = *state;
	rule_list_destroy(rig->list);
	flowvars_free(rig->arena, rig->flowvars);
	assert_int_equal(arena_used(rig->arena), 0);
	match_worker_destroy(rig->match.worker);
	match_shared_destroy(rig->shared);
	arena_destroy(rig->arena);
	free(rig);
	return 0;
}

static void rig_report(void *user, const char *text)
{
	struct rig *rig = user;
	size_t used = strlen(rig->reports);
	snprintf(rig->reports + used, sizeof rig->reports - used, "%s\n", text);
}

struct rule_loader *rig_loader(struct rig *rig)
{
	rule_list_destroy(rig->list);
	rig->list = NULL;
	rig->reports[0] = '\0';
	return rule_loader_create(rig_report, rig);
}

void rig_load(struct rig *rig, int dialect, const char *text)
{
	struct rule_loader *loader = rig_loader(rig);
	if (dialect != RIG_DIALECT_RECOGNISED)
		rule_loader_dialect(loader, dialect);
	rule_loader_text(loader, "a.rules", span_of(text));
	rig->list = rule_loader_finish(loader);
}

const struct rule *rig_rule(struct rig *rig, enum dialect dialect, const char *options)
{
	char text[RIG_BYTES];
	snprintf(text, sizeof text, ANY_TCP "(%s sid:1;)", options);
	rig_load(rig, dialect, text);
	if (rig->list->count != 1)
		fail_msg("%s: %s", options, rig->reports);
	return rig->list->rules;
}

void rig_packet(struct rig *rig, const char *hex)
{
	rig->packet = (struct packet){ .data = rig->frame, .link = LINK_RAW };
	for (; *(hex += strspn(hex, " ")); hex += 2)
		rig->frame[rig->packet.len++] = hex_value(hex[0]) * 16 + hex_value(hex[1]);
	decode_packet(&(struct decoder){ &settings_default, &rig->counters }, &rig->packet);
	assert_false(rig->packet.flags & PACKET_MALFORMED);
	rig->match.packet = &rig->packet;
	rig->match.source = packet_source(&rig->packet);
	rig->match.destination = packet_destination(&rig->packet);
	rig->payload = (struct view){ packet_payload(&rig->packet) };
}

enum outcome rig_match(struct rig *rig, enum dialect dialect, const char *options)
{
	return match_rule(rig_rule(rig, dialect, options), &rig->match);
}

void rig_expect(struct rig *rig, const struct rig_case *cases, size_t count)
{
	for (const struct rig_case *at = cases; at < cases + count; at++) {
		enum outcome outcome = rig_match(rig, at->dialect, at->options);
		if (outcome != at->outcome)
			fail_msg("%s gave outcome %d, not %d", at->options, outcome, at->outcome);
	}
}
