/*
 * Keeps weir off ports where it would say "ready" and protect nothing.
 *
 * An inline run listens on an abstract socket named after each port. Such a name belongs to the network
 * namespace, as an interface does, needs no writable folder, and goes with the process however that ends.
 */
#include "port/claim.h"

#include <rte_pci.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "port/membership.h"
#include "port/name.h"

/* The same however the port is spelt. */
struct identity {
	struct sockaddr_un address;
	unsigned interface; /* the index of the kernel interface behind it, or 0 */
	bool is_shared;	    /* other processes can reach it too */
};

/* DPDK's af_packet, af_xdp and pcap devices name theirs in an argument. */
static unsigned interface_behind(const char *name)
{
	static const char *const keys[] = { ",iface=", ",rx_iface=", ",rx_iface_in=" };
	if (port_is_interface(name))
		return if_nametoindex(name);
	for (size_t i = 0; i < COUNT_OF(keys) && port_is_virtual(name); i++) {
		const char *value = strstr(name, keys[i]);
		if (!value)
			continue;
		char interface[IFNAMSIZ];
		value += strlen(keys[i]);
		snprintf(interface, sizeof interface, "%.*s", (int)strcspn(value, ","), value);
		return if_nametoindex(interface);
	}
	return 0;
}

static struct identity identify(const char *name)
{
	struct identity identity = { { AF_UNIX }, interface_behind(name), true };
	char device[sizeof identity.address.sun_path / 2];
	snprintf(device, sizeof device, "%.*s", (int)strcspn(name, ","), name);
	struct rte_pci_addr address;
	if (identity.interface)
		snprintf(device, sizeof device, "%u", identity.interface);
	else if (rte_pci_addr_parse(device, &address) == 0)
		rte_pci_device_name(&address, device, sizeof device);
	else
		identity.is_shared = false;
	snprintf(identity.address.sun_path + 1, sizeof identity.address.sun_path - 1, "weir/port/%s", device);
	return identity;
}

static int claim_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* Anyone can take an abstract name, so only root and this user are believed. */
static bool is_held(const char *name, const struct identity *identity, struct conflict *conflict)
{
	struct ucred holder;
	int probe = claim_socket();
	bool answers =
		connect(probe, (const struct sockaddr *)&identity->address, sizeof identity->address) == 0 &&
		getsockopt(probe, SOL_SOCKET, SO_PEERCRED, &holder, &(socklen_t){ sizeof holder }) == 0;
	close(probe);
	if (!answers || (holder.uid && holder.uid != geteuid()))
		return false;
	error_set(&conflict->cause, "another weir is inline on %s, and must stop first", name);
	if (holder.pid)
		error_set(&conflict->remedy, "kill %d", (int)holder.pid);
	else /* it is in another container */
		error_set(&conflict->remedy, "ss -xlp src @%s*", identity->address.sun_path + 1);
	return true;
}

static bool is_bypassed(const struct identity *identity, struct conflict *conflict)
{
	struct membership membership;
	if (!interface_membership(identity->interface, &membership, &conflict->cause)) {
		error_set(&conflict->remedy, "ip link");
		return true;
	}
	if (!*membership.master)
		return false;
	error_set(&conflict->cause, "%s belongs to %s, which would carry traffic around weir",
		  membership.member, membership.master);
	error_set(&conflict->remedy,
		  strcmp(membership.master, "ovs-system") == 0 ? "ovs-vsctl del-port %s"
							       : "ip link set %s nomaster",
		  membership.member);
	return true;
}

static bool repeats_earlier(const char *const *names, size_t index, struct conflict *conflict)
{
	const struct identity identity = identify(names[index]);
	for (size_t i = 0; i < index; i++) {
		if (strcmp(identify(names[i]).address.sun_path + 1, identity.address.sun_path + 1) != 0)
			continue;
		error_set(&conflict->cause, "%s and %s are the same port; inline needs two different ports",
			  names[i], names[index]);
		error_set(&conflict->remedy, "weir -i %s -i OTHER", names[i]);
		return true;
	}
	return false;
}

bool port_has_conflict(const char *const *names, size_t count, size_t index, struct conflict *conflict)
{
	const struct identity identity = identify(names[index]);
	return repeats_earlier(names, index, conflict) ||
	       (identity.is_shared && is_held(names[index], &identity, conflict)) ||
	       (count >= PAIR_PORTS && identity.interface && is_bypassed(&identity, conflict));
}

static bool refuse(const struct conflict *conflict, struct error *error)
{
	return error_set(error, "%s; try `%s`", conflict->cause.text, conflict->remedy.text);
}

static bool claim(const char *name, struct port_claims *claims, struct error *error)
{
	const struct identity identity = identify(name);
	if (!identity.is_shared)
		return true;
	int descriptor = claim_socket();
	if (descriptor < 0)
		return error_set(error, "cannot claim port %s: %m", name);
	claims->descriptors[claims->count++] = descriptor;
	if (bind(descriptor, (const struct sockaddr *)&identity.address, sizeof identity.address) == 0)
		return listen(descriptor, SOMAXCONN) == 0 ||
		       error_set(error, "cannot claim port %s: %m", name);
	/* A weir that started at the same moment may be about to listen. */
	enum { GRACE_US = 100000 };
	usleep(GRACE_US);
	struct conflict conflict;
	return !is_held(name, &identity, &conflict) || refuse(&conflict, error);
}

bool ports_claim(const char *const *names, size_t count, struct port_claims *claims, struct error *error)
{
	struct conflict conflict;
	for (size_t i = 0; i < count; i++)
		if (port_has_conflict(names, count, i, &conflict))
			return refuse(&conflict, error);
	for (size_t i = 0; count >= PAIR_PORTS && i < count; i++)
		if (!claim(names[i], claims, error))
			return false;
	return true;
}

void ports_adopt(struct port_claims *claims, const int *descriptors, unsigned *count)
{
	while (*count && claims->count < MAX_PORTS) {
		/* Listening again makes this process the one that others are told of. */
		listen(descriptors[--*count], SOMAXCONN);
		claims->descriptors[claims->count++] = descriptors[*count];
	}
}

void ports_release(struct port_claims *claims)
{
	while (claims->count)
		close(claims->descriptors[--claims->count]);
}
