/*
 * The input of the traffic targets: one byte that picks the engine, then steps, each after a mark. Marks
 * survive insertions and deletions, as lengths would not.
 */
#pragma once

#define SCRIPT_MARK "\xf5\xf5"

/* A conversation's step begins with twice its kind, plus its direction. */
enum script_step {
	STEP_SAY,     /* the bytes to send */
	STEP_TRICKLE, /* the same, a few at a time */
	STEP_CONNECT, /* a byte of CONNECT_ bits, and the server's port */
	STEP_LOSE,    /* how many bytes the sensor misses, as two bytes */
	STEP_FINISH,  /* nothing */
	STEP_WAIT,    /* a byte of seconds */
	STEP_SEGMENT, /* flags, TTL, and signed bytes to add to the two numbers; then the payload */
	STEP_SKIP,    /* a signed byte to add to the sender's number */
	SCRIPT_STEPS
};

enum { CONNECT_UDP = 1, CONNECT_MIDSTREAM = 2, CONNECT_IPV6 = 4 };
