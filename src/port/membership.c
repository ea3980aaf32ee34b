/* Netlink is asked, because sysfs may show another namespace. */
#include "port/membership.h"

#include <errno.h>
#include <linux/rtnetlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/heap.h"

/* The kernel fills no more of a dump at once. It stacks no more than 8 devices. */
enum { DUMP_BYTES = 32768, MAX_STACKED = 8 };

struct link {
	unsigned index, master, lower;
};

struct links {
	struct link *all;
	size_t count;
};

static void add_link(struct links *links, struct nlmsghdr *message)
{
	struct ifinfomsg *info = NLMSG_DATA(message);
	struct link link = { .index = (unsigned)info->ifi_index };
	bool lower_is_elsewhere = false;
	int len = (int)IFLA_PAYLOAD(message);
	for (struct rtattr *each = IFLA_RTA(info); RTA_OK(each, len); each = RTA_NEXT(each, len)) {
		if (each->rta_type == IFLA_MASTER)
			memcpy(&link.master, RTA_DATA(each), sizeof link.master);
		if (each->rta_type == IFLA_LINK)
			memcpy(&link.lower, RTA_DATA(each), sizeof link.lower);
		lower_is_elsewhere |= each->rta_type == IFLA_LINK_NETNSID;
	}
	link.lower = lower_is_elsewhere ? 0 : link.lower;
	*APPEND(links->all, links->count) = link;
}

static bool read_links(int netlink, struct links *links)
{
	_Alignas(struct nlmsghdr) char buffer[DUMP_BYTES];
	for (ssize_t len; (len = recv(netlink, buffer, sizeof buffer, 0)) > 0;) {
		for (struct nlmsghdr *each = (struct nlmsghdr *)buffer; NLMSG_OK(each, len);
		     each = NLMSG_NEXT(each, len)) {
			if (each->nlmsg_type == NLMSG_DONE)
				return true;
			if (each->nlmsg_type == NLMSG_ERROR) {
				errno = -((struct nlmsgerr *)NLMSG_DATA(each))->error;
				return false;
			}
			add_link(links, each);
		}
	}
	return false;
}

static bool list_links(struct links *links, struct error *error)
{
	const struct {
		struct nlmsghdr header;
		struct ifinfomsg info;
	} request = { { sizeof request, RTM_GETLINK, NLM_F_REQUEST | NLM_F_DUMP } };
	int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	bool done = (netlink >= 0 && send(netlink, &request, sizeof request, 0) > 0 &&
		     read_links(netlink, links)) ||
		    error_set(error, "cannot list the interfaces: %m");
	if (netlink >= 0)
		close(netlink);
	return done;
}

/* The link with a master that is `base`, or is stacked on it. The ends of a veth name each other as lower. */
static const struct link *find_member(const struct links *links, const struct link *base, unsigned depth)
{
	const struct link *member = base->master ? base : NULL;
	for (size_t i = 0; !member && depth < MAX_STACKED && i < links->count; i++) {
		const struct link *upper = &links->all[i];
		if (upper->lower == base->index && base->lower != upper->index)
			member = find_member(links, upper, depth + 1);
	}
	return member;
}

bool interface_membership(unsigned index, struct membership *membership, struct error *error)
{
	struct links links = { 0 };
	bool done = list_links(&links, error);
	*membership = (struct membership){ 0 };
	for (size_t i = 0; done && i < links.count; i++) {
		const struct link *member =
			links.all[i].index == index ? find_member(&links, &links.all[i], 0) : NULL;
		if (member) {
			if_indextoname(member->master, membership->master);
			if_indextoname(member->index, membership->member);
		}
	}
	free(links.all);
	return done;
}
