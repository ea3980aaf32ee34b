/*
 * The `token` node, as in Streamline's token-based switch: one weir signs what it lets pass, and the next
 * takes that on trust.
 *
 * A match may span segments, so either the signer vouches for all that a side of a connection sends, or the
 * rules here see the connection from its start. The side's SYN settles which.
 */
#include "policy/token.h"

#include <limits.h>

#include "base/heap.h"
#include "policy/token_keys.h"

enum { USUAL_MTU = 1500, MIN_MTU = 616, MAX_MTU = 2000, USUAL_AGE_S = 5, MAX_AGE_S = 3600 };

struct token_node {
	bool signs;
	int64_t mtu, max_age_s;
	struct token_keys *keys;
};

static bool parse(struct node *node, struct document *document, yaml_node_t *value, yaml_node_t *variables)
{
	struct token_node *token = node->data = heap_zalloc(1, sizeof *token);
	*token = (struct token_node){ document_member(document, value, "sign"), USUAL_MTU, USUAL_AGE_S };
	const yaml_node_t *file = document_member(document, value, token->signs ? "sign" : "verify");
	if (!file)
		return document_refuse(document, value,
				       "expected {sign: FILE} or {verify: FILE}, with a file of keys");
	const char *name = document_text(document, file);
	if (!name || !document_has_only(document, value, token->signs ? "sign mtu" : "verify max-age") ||
	    !document_number(document, document_member(document, value, "mtu"), MIN_MTU, MAX_MTU,
			     &token->mtu) ||
	    !document_number(document, document_member(document, value, "max-age"), 1, MAX_AGE_S,
			     &token->max_age_s))
		return false;
	char path[PATH_MAX];
	document_path(document, name, path);
	token->keys = token_keys_read(path, document->error);
	return token->keys || document_refuse(document, value, "%s", document->error->text);
}

static void destroy(void *data)
{
	token_keys_destroy(((struct token_node *)data)->keys);
	free(data);
}

static bool has_files(const struct node *node)
{
	return true;
}

static bool files_differ(const struct node *old, const struct node *node, const char *name, FILE *report)
{
	const struct token_node *before = old->data, *now = node->data;
	if (token_keys_equal(before->keys, now->keys))
		return false;
	fprintf(report, "changed: the keys of %s\n", name);
	return true;
}

static bool resize(const struct walker *walker, struct packet *packet, int by)
{
	return packet->frame && walker->config.resize && walker->config.resize(packet, by);
}

static unsigned side_of(const struct ticket *ticket)
{
	return 1U << flow_direction(ticket->flow, &ticket->packet);
}

/* Strips a token of any kind, so that rules and receiver get the packet as it was sent. */
static bool take_token(const struct token_node *node, struct walker *walker, struct packet *packet)
{
	static const enum counter counters[] = { [TOKEN_GOOD] = COUNTER_token_verified,
						 [TOKEN_UNKNOWN_KEY] = COUNTER_token_unknown_key,
						 [TOKEN_STALE] = COUNTER_token_stale,
						 [TOKEN_FORGED] = COUNTER_token_forged };
	const uint8_t *token = token_find(packet);
	if (!token || !resize(walker, packet, -TOKEN_OPTION_BYTES)) {
		COUNT(walker->config.counters, token_missing);
		return false;
	}
	const enum token_state state =
		token_check(node->keys, walker->config.index, packet, token, (uint32_t)node->max_age_s);
	counter_add(walker->config.counters, counters[state], 1);
	token_remove(packet);
	return state == TOKEN_GOOD;
}

static bool verify(const struct token_node *node, struct walker *walker, struct ticket *ticket)
{
	const struct packet *packet = &ticket->packet;
	struct flow_policy *state = ticket->state;
	const bool is_good = take_token(node, walker, &ticket->packet);
	if (packet->ip_proto != IPPROTO_TCP)
		return is_good;
	if (!ticket->flow)
		return false;
	if (is_good && packet->tcp_flags & TCP_SYN) {
		state->signed_sides |= side_of(ticket);
		state->has_signed_end = false;
	}
	if (!(state->signed_sides & side_of(ticket)))
		return false;
	ticket->lacks_token |= !is_good;
	state->has_signed_end |= is_good && packet->tcp_flags & (TCP_FIN | TCP_RST);
	return is_good;
}

static bool pass(const struct node *node, struct walker *walker, struct ticket *ticket)
{
	const struct token_node *token = node->data;
	if (!token->signs)
		return verify(token, walker, ticket);
	const bool has_room = token_has_room(&ticket->packet, (unsigned)token->mtu);
	counter_add(walker->config.counters, COUNTER_token_unsigned, !has_room);
	if (has_room)
		ticket->signer = token;
	return has_room;
}

bool token_is_wanting(const struct ticket *ticket)
{
	return ticket->lacks_token && ticket->packet.payload_len && ticket->state->has_unseen_payload &&
	       ticket->is_examined;
}

void token_sign(struct walker *walker, struct ticket *ticket)
{
	struct packet *packet = &ticket->packet;
	uint8_t token[TOKEN_BYTES];
	if (packet->drop || !walker->config.is_inline)
		return;
	token_make(ticket->signer->keys, walker->config.index, packet, token);
	const bool is_signed = resize(walker, packet, TOKEN_OPTION_BYTES);
	counter_add(walker->config.counters, is_signed ? COUNTER_token_signed : COUNTER_token_unsigned, 1);
	if (is_signed)
		token_insert(packet, token);
}

bool policy_signs(const struct policy *policy)
{
	for (unsigned id = 1; id <= MAX_POLICY_NODES; id++) {
		const struct node *node = policy->nodes[id];
		if (node && node->kind == &token_kind && ((const struct token_node *)node->data)->signs)
			return true;
	}
	return false;
}

const struct node_kind token_kind = { .key = "token",
				      .parse = parse,
				      .destroy = destroy,
				      .pass = pass,
				      .has_files = has_files,
				      .files_differ = files_differ };
