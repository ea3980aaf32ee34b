/* Chooses the back end, says so, and runs the control thread. */
#define ALLOW_EXPERIMENTAL_API /* aging and hairpins, in DPDK 22.11 */

#include "offload/control.h"

#include <pthread.h>
#include <rte_ethdev.h>
#include <unistd.h>

#include "base/heap.h"
#include "offload/installer.h"
#include "offload/pigasus.h"

/* Workers cannot make the system call that would wake the thread, so it looks this often. */
enum { STEP_NAP_US = 500 };

struct offload {
	struct installer installer;
	uint64_t (*clock_us)(void);
	pthread_t thread;
	pthread_mutex_t lock; /* of the installer; no worker takes it */
	atomic_bool stopping;
};

static const struct flow_calls dpdk_calls = {
	.validate = rte_flow_validate,
	.create = rte_flow_create,
	.destroy = rte_flow_destroy,
	.flush = rte_flow_flush,
	.query = rte_flow_query,
	.get_aged_flows = rte_flow_get_aged_flows,
	.pick_transfer_proxy = rte_flow_pick_transfer_proxy,
	.hairpin_bind = rte_eth_hairpin_bind,
	.hairpin_unbind = rte_eth_hairpin_unbind,
};

static void probe_ports(const struct offload_config *config, bool is_inline, struct card *cards)
{
	for (unsigned i = 0; i < config->port_count; i++) {
		cards[i] = (struct card){ .calls = config->calls ? config->calls : &dpdk_calls,
					  .settings = config->settings,
					  .port = config->ports[i],
					  .peer = config->ports[port_peer(i, config->port_count)] };
		card_probe(&cards[i], is_inline);
	}
}

static void release_cards(struct card *cards, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		card_release(&cards[i]);
}

static void print_port(const struct offload_config *config, const struct card *cards, unsigned index,
		       FILE *out)
{
	fprintf(out, "%s (%s) ", config->port_names[index], config->ports[index]->driver);
	card_print_brief(&cards[index], out);
}

static bool is_pigasus(const struct offload_config *config)
{
	return strcmp(config->ports[0]->driver, PIGASUS_PORT_NAME) == 0;
}

/* Writes what was found. Returns whether rte_flow can be used. */
static bool examine(const struct offload_config *config, struct card *cards, FILE *out)
{
	if (config->has_bpf_filter) {
		fputs("a card would also drop frames that the BPF filter leaves alone", out);
		return false;
	}
	probe_ports(config, config->port_count >= PAIR_PORTS, cards);
	bool usable = true;
	for (unsigned i = 0; i < config->port_count; i++) {
		fputs(i ? "; " : "", out);
		print_port(config, cards, i, out);
		usable &= cards[i].abilities != 0;
	}
	if (pigasus_is_present())
		fputs("; a Pigasus card is present, but can only alert, with -i " PIGASUS_PORT_NAME, out);
	return usable;
}

static void *control_main(void *argument)
{
	struct offload *offload = argument;
	while (!offload->stopping) {
		uint64_t now_us = offload->clock_us();
		pthread_mutex_lock(&offload->lock);
		installer_step(&offload->installer, now_us);
		pthread_mutex_unlock(&offload->lock);
		usleep(STEP_NAP_US);
	}
	return NULL;
}

static void launch(struct offload *offload, const struct offload_config *config)
{
	offload->clock_us = config->clock_us ? config->clock_us : port_clock_us;
	installer_init(&offload->installer, config->workers);
	pthread_mutex_init(&offload->lock, NULL);
	if (pthread_create(&offload->thread, NULL, control_main, offload) != 0)
		heap_exhausted();
	pthread_setname_np(offload->thread, "weir-offload");
}

static bool start_rte_flow(const struct offload_config *config, FILE *out, struct offload **started,
			   struct error *error)
{
	struct offload *offload = heap_zalloc(1, sizeof *offload);
	offload->installer.settings = config->settings;
	offload->installer.card_count = config->port_count;
	char *findings;
	size_t len;
	FILE *stream = heap_stream(&findings, &len);
	bool usable = examine(config, offload->installer.cards, stream);
	fclose(stream);
	bool good = usable || config->settings->offload_backend == OFFLOAD_AUTO ||
		    error_set(error, "offload.backend is rte_flow, but %s", findings);
	if (good)
		fprintf(out, "offload: %s: %s\n", usable ? "rte_flow" : "none, so software does it all",
			findings);
	free(findings);
	if (usable) {
		launch(offload, config);
		*started = offload;
	} else {
		release_cards(offload->installer.cards, config->port_count);
		free(offload);
	}
	return good;
}

bool offload_start(const struct offload_config *config, FILE *out, struct offload **offload,
		   struct error *error)
{
	const struct settings *settings = config->settings;
	*offload = NULL;
	if (is_pigasus(config))
		fprintf(out,
			"offload: pigasus%s: alerts only, on the frames that the card's own rules pick\n",
			*settings->pigasus_model ? " (a model)" : "");
	else if (settings->offload_backend == OFFLOAD_NONE)
		fputs("offload: none, as offload.backend asks\n", out);
	else
		return start_rte_flow(config, out, offload, error);
	return true;
}

struct offload_lane *offload_lane(struct offload *offload, unsigned worker)
{
	return offload ? offload->installer.lanes[worker] : NULL;
}

void offload_reset(struct offload *offload, const struct offload_plan *plan)
{
	if (!offload)
		return;
	pthread_mutex_lock(&offload->lock);
	installer_reset(&offload->installer, plan);
	pthread_mutex_unlock(&offload->lock);
}

void offload_add_counters(const struct offload *offload, struct counters *sum)
{
	for (enum counter id = 0; offload && id < COUNTERS; id++) {
		counter_add(sum, id, counter_read(&offload->installer.counters, id));
		for (unsigned i = 0; i < offload->installer.lane_count; i++)
			counter_add(sum, id, counter_read(lane_counters(offload->installer.lanes[i]), id));
	}
}

void offload_stop(struct offload *offload)
{
	if (!offload)
		return;
	offload->stopping = true;
	pthread_join(offload->thread, NULL);
	installer_fini(&offload->installer);
	release_cards(offload->installer.cards, offload->installer.card_count);
	pthread_mutex_destroy(&offload->lock);
	free(offload);
}

void offload_print_probe(const struct offload_config *config, FILE *out)
{
	if (is_pigasus(config)) {
		fputs(PIGASUS_PORT_NAME " has its registers and rings mapped; it can only alert\n", out);
		return;
	}
	/* A lone port is asked to forward to itself. */
	struct card cards[MAX_PORTS];
	probe_ports(config, true, cards);
	for (unsigned i = 0; i < config->port_count; i++) {
		print_port(config, cards, i, out);
		fputs("\n", out);
		card_print_table(&cards[i], out);
	}
	release_cards(cards, config->port_count);
	fprintf(out, "Pigasus card: %s\n", pigasus_is_present() ? "present" : "none");
}
