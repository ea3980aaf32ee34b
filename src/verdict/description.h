/*
 * What a packet's alerts show of their transactions. An alert is logged when its packet has been inspected,
 * and by then its message may be gone, so the record is copied while the parser can still give it.
 */
#pragma once

#include "keywords/match.h"
#include "verdict/event.h"

enum { MAX_DESCRIPTIONS = 256 };

struct descriptions;

struct descriptions *descriptions_create(void);
void descriptions_destroy(struct descriptions *descriptions);

/*
 * For a new alert. `message` set it off, or is NULL if raw bytes in `direction` did. The result may improve
 * until descriptions_clear(), and is NULL past MAX_DESCRIPTIONS.
 */
const struct transaction *descriptions_add(struct descriptions *descriptions, struct parse *parse,
					   struct message *message, enum direction direction);
/* Straight after descriptions_add() gave a result: adds what the rule's match found in datasets. */
void descriptions_add_context(struct descriptions *descriptions, const struct rule *rule,
			      const struct match *match);
/* Describes the message afresh for the alerts that it set off, or that raw bytes of its direction did. */
void descriptions_update(struct descriptions *descriptions, struct parse *parse, struct message *message,
			 bool is_ending);
void descriptions_clear(struct descriptions *descriptions);
