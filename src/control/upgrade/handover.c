#include "control/upgrade/handover.h"

#include <poll.h>
#include <rte_eal.h>
#include <sys/mman.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/log.h"
#include "control/cards.h"
#include "control/feeds.h"
#include "control/state_file.h"

enum { PATIENCE_S = 600, MS_A_SECOND = 1000 };

static enum port_sharing sharing_of(const struct run *run)
{
	for (unsigned i = 0; i < run->team.port_count; i++)
		if (!run->team.ports[i]->is_shareable)
			return rte_eal_iova_mode() == RTE_IOVA_PA ? PORTS_PHYSICAL : PORTS_EXCLUSIVE;
	return PORTS_SHARED;
}

static void introduce(const struct run *run, int channel)
{
	const struct port *first = run->team.ports[0];
	char text[MAX_UPGRADE_TEXT], *ports = state_describe_ports(run->options);
	snprintf(text, sizeof text, "%c%s", sharing_of(run), ports);
	free(ports);
	/* If these fail, the new weir has gone, which handover_step() will find. */
	upgrade_send(channel, UPGRADE_PORTS, text, run->claims.descriptors, run->claims.count);
	upgrade_send(channel, UPGRADE_QUEUES, "", first->queue_sockets,
		     first->queue_sockets ? first->rx_queues : 0);
}

bool handover_request(struct run *run, struct error *error)
{
	struct handover *handover = &run->handover;
	if (handover->stage != HANDOVER_NONE)
		return error_set(error, "an upgrade is under way");
	if (getpid() == 1)
		return error_set(error,
				 "weir is process 1, whose end would end the container; restart it instead");
	/* The new weir reads its datasets with its rules. */
	if (!feeds_save(run, error))
		return false;
	if ((handover->channel = launcher_launch(&handover->launcher, error)) < 0)
		return false;
	introduce(run, handover->channel);
	handover->stage = HANDOVER_AWAITED;
	handover->deadline_s = run_seconds(run) + PATIENCE_S;
	log_line("upgrade: a new weir is compiling its rules");
	return true;
}

int handover_descriptor(const struct run *run)
{
	return run->handover.stage == HANDOVER_AWAITED ? run->handover.channel : -1;
}

/* False if none comes in time. */
static bool await_message(const struct handover *handover, int seconds, struct upgrade_message *message)
{
	if (poll(&(struct pollfd){ handover->channel, POLLIN }, 1, seconds * MS_A_SECOND) <= 0)
		return false;
	upgrade_receive(handover->channel, message);
	upgrade_message_close(message);
	return true;
}

static const char *failure_in(const struct upgrade_message *message)
{
	return message->kind == UPGRADE_FAILED ? message->text : "it ended without a word";
}

bool handover_step(struct run *run)
{
	struct handover *handover = &run->handover;
	struct upgrade_message message;
	/* A weir that has been told to stop must leave none running. */
	if (handover->stage != HANDOVER_AWAITED || run->is_stopping)
		return false;
	const bool has_answered = await_message(handover, 0, &message);
	if (has_answered && message.kind == UPGRADE_READY) {
		handover->successor = (pid_t)strtol(message.text, NULL, 10);
		handover->stage = HANDOVER_BEGUN;
		return true;
	}
	if (!has_answered && run_seconds(run) < handover->deadline_s)
		return false;
	error_set(&handover->outcome, "the old weir carries on, as the new one failed: %s",
		  has_answered ? failure_in(&message) : "it was not ready in time");
	log_line("upgrade: %s", handover->outcome.text);
	COUNT(&run->counters, upgrade_failed);
	close(handover->channel);
	handover->stage = HANDOVER_NONE;
	return false;
}

static void give_up_ports(struct run *run)
{
	team_release_ports(run->workers);
	cards_stop(run, &run->counters);
	run_close_ports(run, &(struct counters){ 0 });
}

/* Without the state, the new weir still runs. */
static void send_state(struct run *run)
{
	struct error error;
	int file = memfd_create("weir-state", MFD_CLOEXEC);
	bool has_state = file >= 0 ? state_write(run, file, &error) : error_set(&error, "%m");
	if (!has_state)
		log_line("upgrade: cannot save the flows: %s", error.text);
	if (sharing_of(run) != PORTS_SHARED)
		give_up_ports(run);
	upgrade_send(run->handover.channel, UPGRADE_STATE, "", &file, has_state);
	if (file >= 0)
		close(file);
}

void handover_finish(struct run *run)
{
	struct handover *handover = &run->handover;
	/* Setting a card up can take longer than the watchdog allows. */
	sd_notifyf(false, "MAINPID=%d\nEXTEND_TIMEOUT_USEC=%d000000", (int)handover->successor, PATIENCE_S);
	team_stop(run->workers);
	team_await_last_burst(run->workers);
	upgrade_send(handover->channel, UPGRADE_STOPPED, "", NULL, 0);
	send_state(run);

	struct upgrade_message message = { UPGRADE_GONE };
	handover->has_succeeded =
		await_message(handover, PATIENCE_S, &message) && message.kind == UPGRADE_RUNNING;
	if (handover->has_succeeded)
		error_set(&handover->outcome, "%s", message.text);
	else
		error_set(&handover->outcome,
			  "no weir is running, as the new one failed while it took over: %s",
			  failure_in(&message));
}

void handover_fini(struct run *run)
{
	if (run->handover.stage != HANDOVER_NONE)
		close(run->handover.channel);
	launcher_stop(&run->handover.launcher);
}
