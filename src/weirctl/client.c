#include "weirctl/client.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Takes the request. */
static json_t *exchange(struct client *client, json_t *request, struct error *error)
{
	char *text = json_dumps(request, JSON_COMPACT), *line = NULL;
	size_t room = 0;
	bool answered = text && dprintf(client->descriptor, "%s\n", text) > 0 &&
			getline(&line, &room, client->replies) > 0;
	json_t *reply = answered ? json_loads(line, JSON_ALLOW_NUL, NULL) : NULL;
	free(line);
	free(text);
	json_decref(request);

	const char *result = NULL;
	json_t *message = json_null();
	if (json_unpack(reply, "{ss s?o}", "return", &result, "message", &message) != 0) {
		message = NULL;
		error_set(error, "weir closed the connection without an answer");
	} else if (strcmp(result, "OK") != 0) {
		error_set(error, "%s",
			  json_is_string(message) ? json_string_value(message) : "the command failed");
		message = NULL;
	}
	json_incref(message);
	json_decref(client->report);
	client->report = json_incref(json_object_get(reply, "report"));
	json_decref(reply);
	return message;
}

bool client_open(struct client *client, const char *path, struct error *error)
{
	*client = (struct client){ .descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) };
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	if (snprintf(address.sun_path, sizeof address.sun_path, "%s", path) >= (int)sizeof address.sun_path)
		return error_set(error, "%s is too long for the name of a socket", path);
	if (client->descriptor < 0 ||
	    connect(client->descriptor, (struct sockaddr *)&address, sizeof address) != 0 ||
	    !(client->replies = fdopen(client->descriptor, "r")))
		return error_set(error, "cannot reach weir at %s: %m", path);
	json_t *greeting = exchange(client, json_pack("{ss}", "version", "0.2"), error);
	json_decref(greeting);
	return greeting != NULL;
}

json_t *client_ask(struct client *client, const char *command, char *const *words, struct error *error)
{
	json_t *list = json_array();
	bool is_text = true;
	for (; words && *words; words++)
		is_text &= json_array_append_new(list, json_string(*words)) == 0;
	json_t *request = json_pack("{ss s{so}}", "command", command, "arguments", "words", list);
	if (request && is_text)
		return exchange(client, request, error);
	json_decref(request);
	error_set(error, "a command must be UTF-8");
	return NULL;
}

void client_close(struct client *client)
{
	json_decref(client->report);
	if (client->replies)
		fclose(client->replies);
	else if (client->descriptor >= 0)
		close(client->descriptor);
}
