#include "protocol/worker.h"

#include <magic.h>
#include <stdlib.h>

#include "base/heap.h"
#include "base/log.h"
#include "protocol/quic/initial.h"
#include "protocol/record/record.h"

static magic_t open_magic(const char *path)
{
	magic_t magic = magic_open(MAGIC_NO_CHECK_COMPRESS | MAGIC_NO_CHECK_APPTYPE);
	if (!magic)
		heap_exhausted();
	if (magic_load(magic, *path ? path : NULL) == 0)
		return magic;
	log_line("magic-file: %s; no `file.magic` rule can match", magic_error(magic));
	magic_close(magic);
	return NULL;
}

struct protocol_worker *protocol_worker_create(const struct settings *settings)
{
	struct protocol_worker *worker = heap_zalloc(1, sizeof *worker);
	hash_key_init(&worker->key);
	worker->quic_ciphers = quic_ciphers_create();
	worker->record_room = heap_zalloc(1, MAX_RECORD_BYTES);
	protocol_choice_read(&worker->choice, settings,
			     &(struct error){ 0 }); /* checked as the rules loaded */
	worker->magic = open_magic(settings->magic_file);
	return worker;
}

void protocol_worker_destroy(struct protocol_worker *worker)
{
	if (!worker)
		return;
	quic_ciphers_destroy(worker->quic_ciphers);
	free(worker->record_room);
	if (worker->magic)
		magic_close(worker->magic);
	free(worker);
}

void *parse_alloc(struct parse *parse, size_t size)
{
	void *block = arena_alloc(parse->arena, size);
	if (UNLIKELY(!block)) {
		parse_meet_limit(parse, LIMIT_parser_memory);
	}
	return block;
}

void *parse_zalloc(struct parse *parse, size_t size)
{
	void *block = parse_alloc(parse, size);
	return block ? memset(block, 0, size) : NULL;
}

void protocol_worker_flush(struct parse *parse)
{
	for (unsigned service = 1; service < protocol_count; service++)
		if (protocols[service]->flush)
			protocols[service]->flush(parse);
}
