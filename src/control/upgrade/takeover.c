#include "control/upgrade/takeover.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/log.h"
#include "control/state_file.h"

bool takeover_is_asked(void)
{
	return getenv(UPGRADE_VARIABLE);
}

static bool expect(enum message_kind kind, struct upgrade_message *message, struct error *error)
{
	return upgrade_receive(UPGRADE_DESCRIPTOR, message) == kind ||
	       error_set(error, "the old weir has given up the upgrade");
}

bool takeover_begin(struct run *run, struct error *error)
{
	struct takeover *takeover = &run->takeover;
	if (!expect(UPGRADE_PORTS, &takeover->claims, error) ||
	    !expect(UPGRADE_QUEUES, &takeover->queues, error))
		return false;
	takeover->sharing = (enum port_sharing)takeover->claims.text[0];
	char *ports = state_describe_ports(run->options);
	const char *old_ports = takeover->claims.text + 1;
	bool good = strncmp(ports, old_ports, MAX_UPGRADE_TEXT - 2) == 0 ||
		    error_set(error, "the ports have changed from `%s` to `%s`, which needs a restart",
			      old_ports, ports);
	free(ports);
	return good;
}

/* The old weir has inspected these frames, or lost them. A queue's packets go to one reader only, so they
 * stay.
 */
static void discard_backlog(struct port *port, const struct settings *settings)
{
	struct rte_mbuf *frames[MAX_BURST];
	for (unsigned queue = 0; queue < port->rx_queues && !port->queue_sockets; queue++) {
		unsigned count = MAX_BURST;
		/* Bounded, since under a flood the queue is never empty. */
		for (uint64_t left = settings->port_descriptors; left && count == MAX_BURST; left--) {
			count = port->ops->receive(port, queue, frames, MAX_BURST);
			frames_free(frames, count);
		}
	}
}

bool takeover_take(struct run *run, struct error *error)
{
	struct takeover *takeover = &run->takeover;
	struct upgrade_message message;
	snprintf(message.text, sizeof message.text, "%d", (int)getpid());
	upgrade_send(UPGRADE_DESCRIPTOR, UPGRADE_READY, message.text, NULL, 0);
	if (!expect(UPGRADE_STOPPED, &message, error))
		return false;
	for (unsigned i = 0; i < run->team.port_count; i++)
		discard_backlog(run->team.ports[i], run->team.settings);
	takeover->has_taken_over = true;
	ports_adopt(&run->claims, takeover->claims.descriptors, &takeover->claims.count);

	/* Should the old weir die now, the wire still needs one. */
	struct error flaw;
	if (!(expect(UPGRADE_STATE, &message, &flaw) &&
	      (message.count ? state_read(run, message.descriptors[0], &flaw)
			     : error_set(&flaw, "it has saved none"))))
		log_line("upgrade: ignoring the old weir's state: %s", flaw.text);
	upgrade_message_close(&message);
	return true;
}

void takeover_report_running(struct run *run)
{
	struct counters total = { 0 };
	team_add_counters(run->workers, &total);
	struct error report;
	error_set(&report,
		  "weir " WEIR_VERSION " has taken over as process %d, with %zu rules and %" PRIu64 " flows",
		  (int)getpid(), ruleset_rules(run->ruleset)->count, total.value[COUNTER_flow_restored]);
	log_line("upgrade: %s", report.text);
	upgrade_send(UPGRADE_DESCRIPTOR, UPGRADE_RUNNING, report.text, NULL, 0);
}

void takeover_report_failure(const struct error *error)
{
	if (takeover_is_asked())
		upgrade_send(UPGRADE_DESCRIPTOR, UPGRADE_FAILED, error->text, NULL, 0);
}

void takeover_fini(struct run *run)
{
	upgrade_message_close(&run->takeover.claims);
	upgrade_message_close(&run->takeover.queues);
}
