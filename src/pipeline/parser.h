/* Calls into the current flow's parser, for the current direction. */
#pragma once

#include "pipeline/stages.h"

/* Sets up one call. */
struct parse *parser_prepare(struct engine *engine);

/* The protocol that the bytes begin, if any. One that wants the flow turned round waits in
 * `reversed_service`. */
unsigned parser_probe(struct engine *engine, struct span bytes, bool may_grow);
void parser_start(struct engine *engine, unsigned service);
/* Returns what is left when the parser hands over without naming the next. */
struct span parser_feed(struct engine *engine, struct span bytes);
/* The same for a stream, following hand-overs to whatever protocol comes next. It need have no parser. */
void parser_feed_stream(struct engine *engine, struct span bytes);
void parser_gap(struct engine *engine, uint64_t len);
void parser_close(struct engine *engine);
void parser_finish(struct engine *engine);

/* The message that the parser is in the middle of, or NULL. */
struct message *parser_open_message(struct engine *engine);
/* Alerts on raw bytes, or on a head that came in pieces, show that message. */
void parser_describe_alerts(struct engine *engine);
/* Reports a direction whose first bytes are not in the protocol that the other direction gave the flow. */
void parser_check_second_side(struct engine *engine, struct span bytes);
