/*
 * The encoding of state that outlives the process. A record is a kind, a length and fields; a field is a
 * number (LEB128) or counted bytes. Fields are only ever added at a record's end, and kinds at the end of
 * their list: a reader passes over what it does not know, and reads what is missing as zero. Any other
 * change, or one to the hashes that name flowbits and thresholds, needs a new SAVED_VERSION.
 */
#pragma once

#include "base/bytes.h"

enum { SAVED_VERSION = 1 };
enum saved_kind {
	SAVED_PORTS = 1,
	SAVED_WORKER,
	SAVED_FLOW,
	SAVED_THRESHOLD_SECRET,
	SAVED_THRESHOLD,
	SAVED_RULE_FILE,
	SAVED_PROMOTION,
	SAVED_EXEMPTION
};

/* All zero is empty. It grows on the heap, so it is not for the packet path. The owner frees `bytes`. */
struct saver {
	uint8_t *bytes;
	size_t len, capacity, record_start;
};

void save_begin(struct saver *saver, enum saved_kind kind);
void save_number(struct saver *saver, uint64_t value);
void save_bytes(struct saver *saver, struct span bytes);
void save_end(struct saver *saver);

/* Each takes from the front of what it is given, and is safe on any bytes. */
bool saved_record(struct span *records, uint64_t *kind, struct span *fields);
uint64_t saved_number(struct span *fields);
struct span saved_bytes(struct span *fields);
