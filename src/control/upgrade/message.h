/*
 * What two weirs say to each other during an upgrade. They may be of different versions, so the letters stay.
 *
 *     old                                      new
 *     PORTS, with its claims     ------>
 *     QUEUES, with their sockets ------>       compiles its rules, and opens the ports that two may have open
 *                                <------       READY, or FAILED: the old one carries on
 *     STOPPED reading            ------>       throws away the frames that the old one has seen
 *     STATE, with a memory file  ------>       opens any other ports, restores the flows, and forwards
 *                                <------       RUNNING
 */
#pragma once

#include "port/spread.h"

enum message_kind {
	UPGRADE_GONE = 0,     /* the other end has closed the channel */
	UPGRADE_LAUNCH = 'L', /* to the launcher, with the new weir's first four descriptors */
	UPGRADE_PORTS = 'P',
	UPGRADE_QUEUES = 'Q',
	UPGRADE_READY = 'R',
	UPGRADE_FAILED = 'F',
	UPGRADE_STOPPED = 'T',
	UPGRADE_STATE = 'S',
	UPGRADE_RUNNING = 'U',
};

/* The text of UPGRADE_PORTS begins with one of these, and goes on with state_describe_ports(). */
enum port_sharing {
	PORTS_SHARED = 's',
	PORTS_EXCLUSIVE = 'x',
	PORTS_PHYSICAL = 'p' /* and DMA needs physical addresses */
};

enum { MAX_UPGRADE_TEXT = 8192, MAX_UPGRADE_DESCRIPTORS = MAX_WORKERS };

struct upgrade_message {
	char kind;
	char text[MAX_UPGRADE_TEXT];
	int descriptors[MAX_UPGRADE_DESCRIPTORS];
	unsigned count;
};

/* A SOCK_SEQPACKET pair. */
bool upgrade_channel_open(int ends[2]);
bool upgrade_send(int channel, enum message_kind kind, const char *text, const int *descriptors,
		  unsigned count);
/* Waits for one, and returns its kind. The caller owns its descriptors. */
enum message_kind upgrade_receive(int channel, struct upgrade_message *message);
void upgrade_message_close(struct upgrade_message *message);
