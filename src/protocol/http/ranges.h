/*
 * Files that a client fetches in ranges, on any number of connections. Each range is inspected as it comes.
 * The worker also keeps it, so that the response which brings the last missing byte can offer the whole file.
 */
#pragma once

#include "protocol/file_parts.h"

struct http_message;

/* Of one response. */
struct http_range {
	uint64_t bounds[2]; /* its first and last offsets */
	uint64_t size;	    /* of the file */
	uint64_t next;	    /* the offset of its next byte */
	uint64_t key;	    /* of the file; 0 if that is not being put together */
};

/* NULL unless the response is a range. Free it with arena_free(). */
struct http_range *http_range_begin(struct parse *parse, const struct http_message *response);
/* Keeps the next bytes. If the file is then whole, it returns true, and the caller owns `whole`. */
bool http_range_add(struct parse *parse, struct http_range *range, struct span bytes,
		    struct file_parts *whole);
/* Frees the files that never became whole. */
void http_ranges_clear(struct parse *parse);
