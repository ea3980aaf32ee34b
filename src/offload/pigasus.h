/*
 * The host's side of the Pigasus FPGA card (Zhao et al., OSDI 2020). The card writes each suspicious frame
 * into a ring of 64-byte flits, as one record: a header flit, the frame, and lines of rule ids.
 */
#pragma once

#include "base/error.h"
#include "keywords/rule.h"

enum { FLIT_BYTES = 64, MAX_PIGASUS_RINGS = 16, PIGASUS_SPARE_BYTES = 4096, PIGASUS_REGISTER_BYTES = 4096 };
enum { MIN_PIGASUS_FRAME = 14, MAX_PIGASUS_FRAME = 2048, MAX_PIGASUS_RULE_ID = 8191 };
enum { IDS_A_LINE = FLIT_BYTES / sizeof(uint16_t) };
enum { PIGASUS_ACTION_CHECK = 3, PIGASUS_UNPARSED = 255 };

/* Little-endian throughout, as the host is. */
struct pigasus_header {
	uint32_t id;
	uint16_t destination_port, source_port;
	uint32_t destination, source;
	uint32_t protocol;
	uint32_t id_lines, frame_len, flits;
	uint32_t action;
	uint8_t zero[28];
};

static_assert(sizeof(struct pigasus_header) == FLIT_BYTES, "a header is one flit");
static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the card's integers are used as they are");

/* One ring's part of BAR2. Positions count flits. */
struct pigasus_registers {
	uint32_t tail, head;
	uint32_t address_low, address_high; /* the kernel driver's */
};

/* A ring's memory. */
struct pigasus_memory {
	uint32_t tail; /* a copy, written after the records */
	uint8_t unused[FLIT_BYTES - sizeof(uint32_t)];
	uint8_t slots[][FLIT_BYTES];
};

/* In whole pages: the card's kernel module refuses a mapping that is longer than the allocation. */
static inline size_t pigasus_memory_bytes(uint32_t flits)
{
	enum { PAGE = 4096 };
	size_t bytes = ((size_t)flits + 1) * FLIT_BYTES + PIGASUS_SPARE_BYTES;
	return (bytes + PAGE - 1) / PAGE * PAGE;
}

static inline uint32_t flits_for(uint32_t bytes)
{
	return (bytes + FLIT_BYTES - 1) / FLIT_BYTES;
}

/* pigasus_ring.c. Each ring has one reader. */

struct pigasus_ring {
	struct pigasus_registers *registers;
	struct pigasus_memory *memory;
	uint32_t flits, head;
	uint64_t rejected; /* records, or runs of them that could not be told apart */
	bool has_bad_tail;
};

struct pigasus_record {
	struct pigasus_header header;
	uint8_t frame[MAX_PIGASUS_FRAME];
	uint16_t ids[IDS_A_LINE]; /* the first distinct ones */
	unsigned id_count;
};

/* Starts where the card stands. The link must be idle. */
bool pigasus_ring_attach(struct pigasus_ring *ring, struct error *error);
/* Copies out the next sound record. False if there is none. */
bool pigasus_ring_read(struct pigasus_ring *ring, struct pigasus_record *record);
/* Tells the card how far the ring has been read. */
void pigasus_ring_release(struct pigasus_ring *ring);

/* pigasus_device.c: all that differs between a card and its model. */

struct pigasus_device {
	struct pigasus_registers *registers;
	struct pigasus_ring rings[MAX_PIGASUS_RINGS];
	unsigned ring_count;
	int control; /* the card's control node, or -1 */
};

#define PIGASUS_MODEL_REGISTERS "%s/registers"
#define PIGASUS_MODEL_RING "%s/ring%u"

bool pigasus_is_present(void);
/* Maps and attaches every ring. Call pigasus_device_close() even if it fails. */
bool pigasus_device_open(struct pigasus_device *device, const struct settings *settings, struct error *error);
void pigasus_device_close(struct pigasus_device *device);

/* pigasus_hints.c */

/* By the card's rule id: the directions, as ON_ bits, of weir's rule with that sid; 0 if there is none. */
struct pigasus_hints {
	uint8_t directions[MAX_PIGASUS_RULE_ID + 1];
};

bool pigasus_hints_load(struct pigasus_hints *hints, const char *path, const struct rule_list *rules,
			struct error *error);
/* The card seldom hands over a handshake, so which end sent a frame has to be inferred. */
bool pigasus_is_from_server(const struct pigasus_hints *hints, const struct pigasus_record *record);
