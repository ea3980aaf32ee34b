/* Outlets that are sockets. syslog(3) is not used, because it waits for its reader without limit. */
#include <netdb.h>
#include <stdio.h>
#include <sys/un.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "output/outlet.h"

static bool parse_unix(struct outlet *outlet, int type, const char *path, struct error *error)
{
	struct sockaddr_un *address = (struct sockaddr_un *)&outlet->address;
	if (!*path || strlen(path) >= sizeof address->sun_path)
		return error_set(error, "%s: a socket's path has 1 to %zu bytes", outlet->name,
				 sizeof address->sun_path - 1);
	address->sun_family = AF_UNIX;
	memcpy(address->sun_path, path, strlen(path));
	outlet->address_len = sizeof *address;
	outlet->kind = OUTLET_SOCKET;
	outlet->socket_type = type;
	return true;
}

static bool parse_syslog(struct outlet *outlet, const char *path, struct error *error)
{
	snprintf(outlet->prefix, sizeof outlet->prefix, "<%d>weir[%d]: ", LOG_LOCAL5 | LOG_INFO,
		 (int)getpid());
	return parse_unix(outlet, SOCK_DGRAM, path, error);
}

/* HOST:PORT, with an IPv6 address in brackets. */
static bool parse_udp(struct outlet *outlet, const char *text, struct error *error)
{
	const char *colon = strrchr(text, ':');
	if (!colon || !colon[1])
		return error_set(error, "%s: expected udp:HOST:PORT", outlet->name);
	int brackets = *text == '[' && colon[-1] == ']';
	char host[NI_MAXHOST];
	snprintf(host, sizeof host, "%.*s", (int)(colon - text) - 2 * brackets, text + brackets);
	struct addrinfo *found;
	int failure = getaddrinfo(host, colon + 1, &(struct addrinfo){ .ai_socktype = SOCK_DGRAM }, &found);
	if (failure)
		return error_set(error, "%s: %s", outlet->name, gai_strerror(failure));
	memcpy(&outlet->address, found->ai_addr, found->ai_addrlen);
	outlet->address_len = found->ai_addrlen;
	outlet->kind = OUTLET_SOCKET;
	outlet->socket_type = SOCK_DGRAM;
	freeaddrinfo(found);
	return true;
}

static bool take_scheme(const char **place, const char *scheme)
{
	bool has_it = strncmp(*place, scheme, strlen(scheme)) == 0;
	*place += has_it ? strlen(scheme) : 0;
	return has_it;
}

bool socket_parse(struct outlet *outlet, const char *place, struct error *error)
{
	if (strcmp(place, "syslog") == 0)
		return parse_syslog(outlet, _PATH_LOG, error);
	if (take_scheme(&place, "syslog:"))
		return parse_syslog(outlet, place, error);
	if (take_scheme(&place, "unix:"))
		return parse_unix(outlet, SOCK_STREAM, place, error);
	if (take_scheme(&place, "unix-dgram:"))
		return parse_unix(outlet, SOCK_DGRAM, place, error);
	return !take_scheme(&place, "udp:") || parse_udp(outlet, place, error);
}

void socket_connect(struct outlet *outlet)
{
	time_t now = time(NULL);
	if (outlet->descriptor >= 0 || outlet->tried_at == now)
		return;
	outlet->tried_at = now;
	outlet->descriptor =
		socket(outlet->address.ss_family, outlet->socket_type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (outlet->descriptor >= 0 &&
	    connect(outlet->descriptor, (struct sockaddr *)&outlet->address, outlet->address_len) != 0)
		outlet_disconnect(outlet);
}

ssize_t socket_send(const struct outlet *outlet, const char *bytes, size_t len)
{
	size_t prefix_len = strlen(outlet->prefix);
	struct iovec parts[] = { { (void *)outlet->prefix, prefix_len }, { (void *)bytes, len } };
	const struct msghdr message = { .msg_iov = parts, .msg_iovlen = COUNT_OF(parts) };
	ssize_t sent = sendmsg(outlet->descriptor, &message, MSG_NOSIGNAL);
	return sent < 0 ? sent : sent - (ssize_t)prefix_len;
}
