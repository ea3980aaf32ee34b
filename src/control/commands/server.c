/*
 * A client sends {"version": "0.2"}, and then {"command": NAME, "arguments": {...}} as often as it likes.
 * Each gets one line, {"return": "OK" or "NOK", "message": ...}. Its next request is not read until that is
 * sent. The answer to a reload also has a "report".
 */
#include "control/commands/server.h"

#include <errno.h>
#include <libgen.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/heap.h"
#include "control/commands/table.h"
#include "control/reload.h"

enum { MAX_REQUEST_BYTES = 1 * MIB, SOCKET_MODE = 0600, FOLDER_MODE = 0755 };

struct client {
	int descriptor; /* -1 for a free place */
	char *request, *reply;
	size_t request_len, reply_len, reply_sent;
	unsigned long awaited_load;
	bool awaits_upgrade;
	bool is_leaving; /* once its reply is sent */
};

struct server {
	struct run *run;
	struct sockaddr_un address;
	int listener;
	struct client clients[MAX_SERVER_CLIENTS];
};

static void dismiss(struct client *client)
{
	if (client->descriptor >= 0)
		close(client->descriptor);
	free(client->request);
	free(client->reply);
	*client = (struct client){ .descriptor = -1 };
}

/* Takes the message, which may be NULL, as may the report. */
static void reply_with_report(struct client *client, bool good, json_t *message, const char *report)
{
	json_t *root = json_pack("{ss so* so*}", "return", good ? "OK" : "NOK", "message", message, "report",
				 report && *report ? command_text(report) : NULL);
	FILE *out = heap_stream(&client->reply, &client->reply_len);
	json_dumpf(root, out, JSON_COMPACT);
	fputc('\n', out);
	fclose(out);
	json_decref(root);
	client->reply_sent = 0;
}

static void reply(struct client *client, bool good, json_t *message)
{
	reply_with_report(client, good, message, NULL);
}

/* Suricata's clients name their arguments, and weirctl gives a list. Either way they are words, in order. */
static void gather_words(json_t *value, struct call *call)
{
	size_t index;
	const char *key;
	json_t *item;
	if (json_is_string(value))
		*APPEND(call->argv, call->argc) = json_string_value(value);
	json_array_foreach(value, index, item) gather_words(item, call);
	/* A client may sort an object's keys. */
	static const char *const in_order[] = { "setname", "settype", "datavalue", "datajson" };
	for (size_t i = 0; i < COUNT_OF(in_order) && json_object_get(value, in_order[i]); i++)
		gather_words(json_object_get(value, in_order[i]), call);
	if (!json_object_get(value, in_order[0]))
		json_object_foreach(value, key, item) gather_words(item, call);
}

static void perform(struct server *server, struct client *client, const char *name, json_t *arguments)
{
	struct error error;
	char *text;
	size_t len;
	struct call call = { .run = server->run, .out = heap_stream(&text, &len), .error = &error };
	gather_words(arguments, &call);
	const char **words = call.argv;
	bool good = command_run(name, &call);
	fclose(call.out);
	if (!good)
		reply(client, false, command_text(error.text));
	else if (call.awaits_upgrade)
		client->awaits_upgrade = true;
	else if (!(client->awaited_load = call.awaited_load))
		reply(client, true, call.result ? call.result : command_text(text));
	free(text);
	free(words);
}

static void answer(struct server *server, struct client *client, const json_t *request)
{
	const char *name = json_string_value(json_object_get(request, "command"));
	const char *version = json_string_value(json_object_get(request, "version"));
	if (name)
		perform(server, client, name, json_object_get(request, "arguments"));
	else if (version && (strcmp(version, "0.1") == 0 || strcmp(version, "0.2") == 0))
		reply(client, true, NULL);
	else
		reply(client, false, json_string("expected a command, or version 0.2"));
}

/* Returns whether a request was there. Some clients end theirs with no newline, so the JSON itself decides.
 */
static bool take_request(struct server *server, struct client *client)
{
	if (!client->request_len || client->is_leaving)
		return false;
	json_error_t problem;
	json_t *request = json_loadb(client->request, client->request_len, JSON_DISABLE_EOF_CHECK, &problem);
	bool may_go_on = !request && (size_t)problem.position == client->request_len &&
			 !memchr(client->request + 1, '\n', client->request_len - 1);
	if (!request && (may_go_on || json_error_code(&problem) == json_error_premature_end_of_input) &&
	    client->request_len < MAX_REQUEST_BYTES)
		return false;
	if (!request) {
		reply(client, false, json_string("the request is not JSON of at most 1 MiB"));
		client->is_leaving = true;
		return true;
	}
	client->request_len -= (size_t)problem.position;
	memmove(client->request, client->request + problem.position, client->request_len);
	answer(server, client, request);
	json_decref(request);
	return true;
}

static bool would_block(void)
{
	return errno == EAGAIN || errno == EINTR;
}

/* Each of these returns false when the client is gone. */
static bool receive(struct client *client)
{
	ssize_t got = recv(client->descriptor, client->request + client->request_len,
			   MAX_REQUEST_BYTES - client->request_len, 0);
	if (got > 0)
		client->request_len += (size_t)got;
	return got > 0 || (got < 0 && would_block());
}

static bool send_reply(struct client *client)
{
	ssize_t sent = send(client->descriptor, client->reply + client->reply_sent,
			    client->reply_len - client->reply_sent, MSG_NOSIGNAL);
	if (sent < 0)
		return would_block();
	client->reply_sent += (size_t)sent;
	if (client->reply_sent < client->reply_len)
		return true;
	free(client->reply);
	client->reply = NULL;
	return !client->is_leaving;
}

static bool is_idle(const struct client *client)
{
	return !client->reply && !client->awaited_load && !client->awaits_upgrade;
}

static void reply_on_upgrade(const struct server *server, struct client *client)
{
	const struct handover *handover = &server->run->handover;
	client->awaits_upgrade = false;
	reply(client, handover->has_succeeded, command_text(handover->outcome.text));
}

static bool attend(struct server *server, struct client *client, short events)
{
	const struct reload_state *load = reload_state(server->run->reload);
	if (events && is_idle(client) ? !receive(client) : events & (POLLHUP | POLLERR))
		return false;
	if (client->awaited_load && load->finished >= client->awaited_load) {
		client->awaited_load = 0;
		reply_with_report(client, !load->has_failed,
				  command_text(load->has_failed ? load->failure.text : "done"), load->report);
	}
	if (client->awaits_upgrade && server->run->handover.stage == HANDOVER_NONE)
		reply_on_upgrade(server, client);
	do {
		if (client->reply && !send_reply(client))
			return false;
	} while (is_idle(client) && take_request(server, client));
	return true;
}

static bool is_owner(int descriptor)
{
	struct ucred peer;
	socklen_t len = sizeof peer;
	return getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &len) == 0 &&
	       (peer.uid == geteuid() || peer.uid == 0);
}

static void admit(struct server *server)
{
	int descriptor = accept4(server->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (descriptor < 0)
		return;
	for (size_t i = 0; i < MAX_SERVER_CLIENTS; i++) {
		if (server->clients[i].descriptor < 0 && is_owner(descriptor)) {
			server->clients[i] = (struct client){ descriptor, heap_zalloc(1, MAX_REQUEST_BYTES) };
			return;
		}
	}
	close(descriptor);
}

void server_prepare(const struct server *server, struct pollfd descriptors[SERVER_DESCRIPTORS])
{
	for (size_t i = 0; i < MAX_SERVER_CLIENTS; i++) {
		const struct client *client =
			server ? &server->clients[i] : &(struct client){ .descriptor = -1 };
		descriptors[i] = (struct pollfd){ client->descriptor, client->reply	? POLLOUT
								      : is_idle(client) ? POLLIN
											: 0 };
	}
	descriptors[MAX_SERVER_CLIENTS] = (struct pollfd){ server ? server->listener : -1, POLLIN };
}

void server_serve(struct server *server, const struct pollfd descriptors[SERVER_DESCRIPTORS])
{
	if (!server)
		return;
	for (size_t i = 0; i < MAX_SERVER_CLIENTS; i++) {
		struct client *client = &server->clients[i];
		if (client->descriptor >= 0 && !attend(server, client, descriptors[i].revents))
			dismiss(client);
	}
	if (descriptors[MAX_SERVER_CLIENTS].revents)
		admit(server);
}

/* A socket that nobody listens on was left by a run that was killed. */
static void remove_stale(const struct sockaddr_un *address)
{
	struct stat status;
	if (lstat(address->sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
		return;
	int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (probe < 0)
		return;
	if (connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 && errno == ECONNREFUSED)
		unlink(address->sun_path);
	close(probe);
}

static int listen_at(const struct sockaddr_un *address, struct error *error)
{
	/* Suricata's socket lies in a folder of /run, which is gone after a reboot. */
	struct sockaddr_un folder = *address;
	mkdir(dirname(folder.sun_path), FOLDER_MODE);
	remove_stale(address);
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	/* On Linux the file takes its mode from the socket, so it is never open to others. */
	if (listener >= 0 && fchmod(listener, SOCKET_MODE) == 0 &&
	    bind(listener, (const struct sockaddr *)address, sizeof *address) == 0 &&
	    listen(listener, MAX_SERVER_CLIENTS) == 0)
		return listener;
	error_set(error, "control.socket: cannot listen at %s: %m", address->sun_path);
	if (listener >= 0)
		close(listener);
	return -1;
}

struct server *server_open(struct run *run, const char *path, struct error *error)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	if (snprintf(address.sun_path, sizeof address.sun_path, "%s", path) >= (int)sizeof address.sun_path) {
		error_set(error, "control.socket: %s is longer than a socket's %zu bytes", path,
			  sizeof address.sun_path - 1);
		return NULL;
	}
	int listener = listen_at(&address, error);
	if (listener < 0)
		return NULL;
	struct server *server = heap_zalloc(1, sizeof *server);
	*server = (struct server){ run, address, listener };
	for (size_t i = 0; i < MAX_SERVER_CLIENTS; i++)
		server->clients[i].descriptor = -1;
	return server;
}

void server_stop_listening(struct server *server)
{
	if (server->listener < 0)
		return;
	close(server->listener);
	unlink(server->address.sun_path);
	server->listener = -1;
}

void server_report_upgrade(struct server *server)
{
	for (struct client *client = server->clients; client < server->clients + MAX_SERVER_CLIENTS;
	     client++) {
		if (client->awaits_upgrade) {
			reply_on_upgrade(server, client);
			send_reply(client);
		}
	}
}

void server_close(struct server *server)
{
	if (!server)
		return;
	for (size_t i = 0; i < MAX_SERVER_CLIENTS; i++)
		dismiss(&server->clients[i]);
	server_stop_listening(server);
	free(server);
}
