/* What one worker's parsers share. */
#pragma once

#include "base/hash.h"
#include "protocol/choice.h"

struct protocol_worker {
	struct hash_key key;
	size_t inflaters; /* bodies that keep their decoders between packets */
	struct quic_ciphers *quic_ciphers;
	void *record_room; /* for record_save() */
	struct protocol_choice choice;
	struct magic_set *magic; /* libmagic's, or NULL */
	struct ranged_file *ranged_files;
	size_t part_bytes; /* that all `file_parts` hold */
};

/* Frees what parsers keep beyond their flows. */
void protocol_worker_flush(struct parse *parse);

/* Arena memory for a parser. NULL is counted, and marked in parse->limit. */
void *parse_alloc(struct parse *parse, size_t size);
void *parse_zalloc(struct parse *parse, size_t size);
