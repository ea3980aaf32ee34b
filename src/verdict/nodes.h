/* A packet's matches under a policy graph, where each node decides its own share. */
#pragma once

#include "verdict/verdict.h"

/* Returns the decisions on the node's share, together. */
unsigned nodes_decide(struct verdict *verdict, unsigned node);
/* Logs what was decided. If the graph has dropped the packet, each match acts as a drop rule's would. */
void nodes_conclude(struct verdict *verdict, bool is_dropped);
/* For matches that no packet carries through the graph, since their flow is ending. */
void nodes_decide_late(struct verdict *verdict);
