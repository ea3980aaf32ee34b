/*
 * Learns what a card can do. Only a rule that was made counts: net_tap validates rules that it cannot make,
 * and ntnic makes rules that it cannot validate. Drivers do not promise combinations either, so each feature
 * is tried together with those kept before it.
 */
#include <netinet/in.h>

#include "offload/card.h"

enum { NOT_TRIED = -1, DISCARD_PORT = 9 };

static const struct {
	const char *name;
	unsigned setting;
} forwards[FORWARDS] = {
	[FATE_HAIRPIN] = { "hairpin", FORWARD_HAIRPIN },
	[FATE_PORT] = { "port action", FORWARD_PORT },
	[FATE_SWITCH] = { "switch", FORWARD_SWITCH },
	[FATE_OLD_SWITCH] = { "switch (PORT_ID)", FORWARD_SWITCH },
};

/* Between addresses kept for documentation (RFC 5737 and 3849), so that no real frame matches. */
static struct offload_match sample(uint8_t ip_version, uint16_t vlan)
{
	address_t network = ip_version == 4 ? ADDRESS_V4_BASE | 0xc0000200 : (address_t)0x20010db8 << 96;
	return (struct offload_match){ .address = { network + 1, network + 2 },
				       .address_mask = { ~(address_t)0, ~(address_t)0 },
				       .port = { DISCARD_PORT, DISCARD_PORT },
				       .port_mask = { UINT16_MAX, UINT16_MAX },
				       .vlan = { vlan },
				       .ip_version = ip_version,
				       .ip_proto = IPPROTO_TCP };
}

static int try_rule(struct card *card, const struct recipe *recipe, struct offload_match match)
{
	struct card_rule rule;
	uint64_t packets, bytes;
	void *aged;
	int error = card_add_flow(card, recipe, &match, card, &rule);
	if (!error) {
		bool answers = (!recipe->counts || card_count(card, &rule, &packets, &bytes)) &&
			       (!recipe->ages || card_aged(card, &aged, 1) >= 0);
		error = card_remove(card, &rule);
		if (!error && !answers)
			error = ENOTSUP;
	}
	card_close_groups(card);
	return error;
}

/* Turns on one of the recipe's features, if the card then still takes the rule. */
static void try_feature(struct card *card, struct recipe *recipe, bool *feature)
{
	*feature = true;
	*feature = try_rule(card, recipe, sample(4, 0)) == 0;
}

static void refine(struct card *card, struct recipe *recipe)
{
	try_feature(card, recipe, &recipe->skips_control);
	/* A miss in a group of the switch has no portable way back to the workers. */
	bool is_switched = recipe->fate == FATE_SWITCH || recipe->fate == FATE_OLD_SWITCH;
	if (!is_switched)
		try_feature(card, recipe, &recipe->is_grouped);
	try_feature(card, recipe, &recipe->counts);
	if (!recipe->counts && !is_switched)
		try_feature(card, recipe, &recipe->ages);
}

static void probe_drop(struct card *card)
{
	struct recipe *recipe = &card->recipes[CARD_DROP];
	*recipe = (struct recipe){ FATE_DROP };
	card->validate_error =
		pattern_validate(card, &(struct rule_plan){ sample(4, 0), SCOPE_FLOW, *recipe });
	recipe->works = try_rule(card, recipe, sample(4, 0)) == 0;
	if (!recipe->works)
		return;
	/* A drop rule needs to skip nothing, but shares its group with rules that do. */
	try_feature(card, recipe, &recipe->skips_fragments);
	refine(card, recipe);
}

static int prepare_forward(struct card *card, enum fate fate)
{
	const struct ethdev *own = card->port->ethdev, *peer = card->peer->ethdev;
	struct rte_flow_error error;
	if (fate == FATE_PORT)
		return 0;
	if (fate == FATE_HAIRPIN) {
		if (!own->has_hairpin || !peer->has_hairpin || card->port->rx_queues != card->peer->rx_queues)
			return ENOTSUP;
		int result = card->calls->hairpin_bind(peer->id, own->id);
		card->has_bound_hairpin = result == 0;
		return -result;
	}
	/* Its switch takes such a rule, but cannot send from one wire to the other. */
	if (strncmp(card->port->driver, "mlx5", strlen("mlx5")) == 0)
		return ENOTSUP;
	return -card->calls->pick_transfer_proxy(own->id, &card->proxy_id, &error);
}

static void probe_forward(struct card *card, enum fate fate)
{
	struct recipe recipe = { fate, .works = true, .skips_fragments = true };
	int error = prepare_forward(card, fate);
	card->forward_errors[fate] = error ? error : try_rule(card, &recipe, sample(4, 0));
	if (card->forward_errors[fate] || card->recipes[CARD_BYPASS].works)
		return;
	refine(card, &recipe);
	card->recipes[CARD_BYPASS] = recipe;
}

static void probe_bypass(struct card *card, bool is_inline)
{
	unsigned wanted = card->settings->offload_forward;
	if (wanted == FORWARD_NONE || !card->peer->ethdev)
		return;
	/* A passive sensor has only to be spared the frames. */
	if (!is_inline && card->recipes[CARD_DROP].skips_fragments)
		card->recipes[CARD_BYPASS] = card->recipes[CARD_DROP];
	for (enum fate fate = 0; is_inline && fate < (enum fate)FORWARDS; fate++)
		if (wanted == FORWARD_AUTO || wanted == forwards[fate].setting)
			probe_forward(card, fate);
}

static bool takes_all(struct card *card, struct offload_match match)
{
	for (enum card_verdict verdict = CARD_DROP; verdict <= CARD_BYPASS; verdict++)
		if (card->recipes[verdict].works && try_rule(card, &card->recipes[verdict], match))
			return false;
	return true;
}

void card_probe(struct card *card, bool is_inline)
{
	for (unsigned i = 0; i < FORWARDS; i++)
		card->forward_errors[i] = NOT_TRIED;
	if (!card->port->ethdev)
		return;
	card->proxy_id = card->port->ethdev->id;
	card_receive_misses(card);
	probe_drop(card);
	if (!card->recipes[CARD_DROP].works)
		return;
	probe_bypass(card, is_inline);
	const struct recipe *bypass = &card->recipes[CARD_BYPASS];
	card->abilities = CARD_DROPS | (bypass->works ? CARD_BYPASSES : 0) |
			  (bypass->skips_control ? CARD_TCP_FLAGS : 0) |
			  (takes_all(card, sample(6, 0)) ? CARD_IPV6 : 0) |
			  (takes_all(card, sample(4, 1)) ? CARD_VLAN : 0);
}

void card_release(struct card *card)
{
	if (card->has_bound_hairpin)
		card->calls->hairpin_unbind(card->peer->ethdev->id, card->port->ethdev->id);
	card->has_bound_hairpin = false;
}

static void print_obstacle(const struct card *card, FILE *out)
{
	if (!card->port->ethdev)
		fputs("is not a DPDK device", out);
	else if (card->validate_error == ENOSYS && strcmp(card->refusal.text, rte_strerror(ENOSYS)) == 0)
		fputs("has no rte_flow", out);
	else
		fprintf(out, "%s a drop rule: %s",
			card->validate_error ? "refuses" : "validates but cannot create", card->refusal.text);
}

void card_print_brief(const struct card *card, FILE *out)
{
	const struct recipe *bypass = &card->recipes[CARD_BYPASS];
	if (!card->abilities)
		print_obstacle(card, out);
	else if (!bypass->works)
		fputs("drops blocked flows, and forwards none", out);
	else if (bypass->fate == FATE_DROP)
		fprintf(out, "discards blocked flows and passed %s", bypass->skips_control ? "ones" : "UDP");
	else
		fprintf(out, "drops blocked flows, and forwards passed %s by %s",
			bypass->skips_control ? "ones" : "UDP", forwards[bypass->fate].name);
}

static void print_row(const char *question, const char *answer, FILE *out)
{
	fprintf(out, "  %-28s %s\n", question, answer);
}

static void print_yes_no(const char *question, bool yes, FILE *out)
{
	print_row(question, yes ? "yes" : "no", out);
}

static void print_recipe(const char *title, const struct recipe *recipe, FILE *out)
{
	print_yes_no(title, recipe->works, out);
	if (!recipe->works)
		return;
	print_yes_no("  match TCP flags", recipe->skips_control, out);
	print_yes_no("  tell fragments apart", recipe->skips_fragments, out);
	print_yes_no("  jump to a group", recipe->is_grouped, out);
	print_yes_no("  count", recipe->counts, out);
	print_row("  leave the card",
		  recipe->counts ? "when the count stands still"
		  : recipe->ages ? "when the card ages them"
				 : "after a fixed time",
		  out);
}

void card_print_table(const struct card *card, FILE *out)
{
	if (!card->port->ethdev)
		return;
	print_row("validate a rule", card->validate_error ? rte_strerror(card->validate_error) : "yes", out);
	print_recipe("drop blocked flows", &card->recipes[CARD_DROP], out);
	print_recipe("bypass passed flows", &card->recipes[CARD_BYPASS], out);
	for (unsigned i = 0; i < FORWARDS; i++) {
		int error = card->forward_errors[i];
		if (error != NOT_TRIED)
			print_row(forwards[i].name, error ? rte_strerror(error) : "accepted", out);
	}
	print_yes_no("IPv6", card->abilities & CARD_IPV6, out);
	print_yes_no("VLAN tags", card->abilities & CARD_VLAN, out);
}
