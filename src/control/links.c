/* Only a change from up to down is passed on. Otherwise two ports could hold each other down for ever. */
#include "control/links.h"

#include "base/log.h"

void links_init(struct links *links, const struct team_config *team, const char *const *names,
		struct counters *counters)
{
	*links = (struct links){ .team = team, .names = names, .counters = counters };
	for (unsigned i = 0; i < team->port_count; i++)
		links->state[i] = port_has_link(team->ports[i]) ? LINK_UP : LINK_DOWN;
}

static void hold(struct links *links, unsigned port)
{
	if (links->team->port_count < PAIR_PORTS || !links->team->settings->port_pass_link ||
	    links->state[port] != LINK_UP)
		return;
	if (port_set_link(links->team->ports[port], false)) {
		links->state[port] = LINK_HELD;
		log_line("port %s is held down until then", links->names[port]);
	} else {
		log_line("port %s cannot be taken down with it", links->names[port]);
	}
}

static void release(struct links *links, unsigned port)
{
	if (links->state[port] != LINK_HELD)
		return;
	links->state[port] = LINK_DOWN;
	if (!port_set_link(links->team->ports[port], true))
		log_line("port %s cannot be brought up again", links->names[port]);
}

void links_check(struct links *links)
{
	for (unsigned i = 0; i < links->team->port_count; i++) {
		if (links->state[i] == LINK_HELD)
			continue;
		enum link_state state = port_has_link(links->team->ports[i]) ? LINK_UP : LINK_DOWN;
		if (state == links->state[i])
			continue;
		links->state[i] = state;
		if (state == LINK_UP) {
			log_line("port %s has a link", links->names[i]);
			release(links, port_peer(i, links->team->port_count));
		} else {
			log_line("port %s has lost its link; nothing crosses until it is back",
				 links->names[i]);
			COUNT(links->counters, port_links_down);
			hold(links, port_peer(i, links->team->port_count));
		}
	}
}

void links_fini(struct links *links)
{
	for (unsigned i = 0; i < MAX_PORTS; i++)
		release(links, i);
}
