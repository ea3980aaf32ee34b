/* The control socket: Suricata's JSON protocol, for its owner and root. It never waits for a client. */
#pragma once

#include <poll.h>

#include "control/run_state.h"

enum { MAX_SERVER_CLIENTS = 16, SERVER_DESCRIPTORS = 1 + MAX_SERVER_CLIENTS };

struct server;

struct server *server_open(struct run *run, const char *path, struct error *error);
/* The rest take NULL, for a run without a socket. */
void server_prepare(const struct server *server, struct pollfd descriptors[SERVER_DESCRIPTORS]);
/* After each poll(), and after reload_step(). */
void server_serve(struct server *server, const struct pollfd descriptors[SERVER_DESCRIPTORS]);
void server_close(struct server *server);
/* In an upgrade: leaves the socket's name to the new weir, and then tells whoever asked how it went. */
void server_stop_listening(struct server *server);
void server_report_upgrade(struct server *server);
