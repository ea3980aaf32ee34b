#include "port/nfqueue/channel.h"

#include <arpa/inet.h>
#include <errno.h>
#include <libmnl/libmnl.h>
#include <libnetfilter_queue/libnetfilter_queue.h>
#include <linux/sock_diag.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/heap.h"
#include "port/port.h"

/* What the kernel charges a socket for a full-size packet, roughly, and the least that it charges. */
enum { BYTES_A_PACKET = 4096, MIN_BYTES_A_PACKET = 256 };
enum { REQUEST_BYTES = 256 };

struct channel {
	int socket;
	unsigned count, next;
	struct queued_packet packets[MAX_BURST];
	struct mmsghdr messages[MAX_BURST];
	struct iovec pieces[MAX_BURST];
	_Alignas(struct nlmsghdr) uint8_t buffers[MAX_BURST][MAX_QUEUE_MESSAGE_BYTES];
};

/* One message, so that no packet is queued before its settings hold. */
static struct nlmsghdr *put_request(char *buffer, uint16_t number, const struct settings *settings)
{
	struct nlmsghdr *request = nfq_nlmsg_put(buffer, NFQNL_MSG_CONFIG, number);
	nfq_nlmsg_cfg_put_cmd(request, AF_UNSPEC, NFQNL_CFG_CMD_BIND);
	nfq_nlmsg_cfg_put_params(request, NFQNL_COPY_PACKET, UINT16_MAX);
	/* The socket's size is the limit, because its use can be read cheaply. */
	nfq_nlmsg_cfg_put_qmaxlen(request, (uint32_t)settings->port_descriptors *
						   (BYTES_A_PACKET / MIN_BYTES_A_PACKET));
	uint32_t flags = (settings->nfq_gso ? NFQA_CFG_F_GSO : 0) |
			 (settings->nfq_fail_open ? NFQA_CFG_F_FAIL_OPEN : 0);
	mnl_attr_put_u32(request, NFQA_CFG_FLAGS, htonl(flags));
	mnl_attr_put_u32(request, NFQA_CFG_MASK, htonl(NFQA_CFG_F_GSO | NFQA_CFG_F_FAIL_OPEN));
	return request;
}

/*
 * The kernel answers only a failure, and has done so when send() returns. An acknowledgement could come
 * after the first packets.
 */
static bool send_request(int socket, const struct nlmsghdr *request)
{
	struct {
		struct nlmsghdr header;
		struct nlmsgerr failure;
	} answer;
	if (send(socket, request, request->nlmsg_len, 0) < 0)
		return false;
	if (recv(socket, &answer, sizeof answer, MSG_PEEK) != sizeof answer ||
	    answer.header.nlmsg_type != NLMSG_ERROR)
		return true;
	errno = -answer.failure.error;
	return false;
}

static void size_socket(int socket, const struct settings *settings)
{
	/* The kernel doubles it. In a user namespace only net.core.rmem_max can be had. */
	const int bytes = (int)settings->port_descriptors * BYTES_A_PACKET / 2;
	if (setsockopt(socket, SOL_SOCKET, SO_RCVBUFFORCE, &bytes, sizeof bytes) != 0)
		setsockopt(socket, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof bytes);
	setsockopt(socket, SOL_NETLINK, NETLINK_NO_ENOBUFS, &(int){ true }, sizeof(int));
}

int channel_bind(uint16_t number, const struct settings *settings, struct error *error)
{
	_Alignas(struct nlmsghdr) char buffer[REQUEST_BYTES] = { 0 };
	int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, NETLINK_NETFILTER);
	if (netlink >= 0) {
		size_socket(netlink, settings);
		if (send_request(netlink, put_request(buffer, number, settings)))
			return netlink;
	}
	error_set(error, "cannot take queue %u: %m; %s", number,
		  errno == EPERM ? "another program has it, or weir is not root"
				 : "try `modprobe nfnetlink_queue`");
	if (netlink >= 0)
		close(netlink);
	return -1;
}

struct channel *channel_create(int socket)
{
	struct channel *channel = heap_zalloc(1, sizeof *channel);
	channel->socket = socket;
	for (unsigned i = 0; i < MAX_BURST; i++) {
		channel->pieces[i] = (struct iovec){ channel->buffers[i], sizeof channel->buffers[i] };
		channel->messages[i].msg_hdr =
			(struct msghdr){ .msg_iov = &channel->pieces[i], .msg_iovlen = 1 };
	}
	return channel;
}

void channel_destroy(struct channel *channel)
{
	close(channel->socket);
	free(channel);
}

static uint32_t number_in(const struct nlattr *attribute)
{
	return attribute ? ntohl(mnl_attr_get_u32(attribute)) : 0;
}

/* False for anything else, such as the complaint about a verdict whose interface has gone meanwhile. */
static bool parse(const struct nlmsghdr *message, unsigned len, struct queued_packet *packet)
{
	struct nlattr *attributes[NFQA_MAX + 1] = { 0 };
	if (!mnl_nlmsg_ok(message, (int)len) ||
	    message->nlmsg_type != (NFNL_SUBSYS_QUEUE << 8 | NFQNL_MSG_PACKET) ||
	    nfq_nlmsg_parse(message, attributes) < 0 || !attributes[NFQA_PACKET_HDR])
		return false;
	const struct nfqnl_msg_packet_hdr *header = mnl_attr_get_payload(attributes[NFQA_PACKET_HDR]);
	const struct nlattr *payload = attributes[NFQA_PAYLOAD];
	*packet = (struct queued_packet){
		.id = ntohl(header->packet_id),
		.mark = number_in(attributes[NFQA_MARK]),
		.is_cut = !payload || number_in(attributes[NFQA_CAP_LEN]) > mnl_attr_get_payload_len(payload),
		.has_pending_checksum = number_in(attributes[NFQA_SKB_INFO]) & NFQA_SKB_CSUMNOTREADY,
	};
	if (payload)
		packet->bytes =
			(struct span){ mnl_attr_get_payload(payload), mnl_attr_get_payload_len(payload) };
	return true;
}

void channel_fill(struct channel *channel, unsigned most)
{
	if (channel->next < channel->count)
		return;
	channel->next = channel->count = 0;
	int received =
		recvmmsg(channel->socket, channel->messages, (unsigned)min_u64(most, MAX_BURST), 0, NULL);
	for (int i = 0; i < received; i++)
		channel->count += parse((const struct nlmsghdr *)channel->buffers[i],
					channel->messages[i].msg_len, &channel->packets[channel->count]);
}

const struct queued_packet *channel_peek(struct channel *channel)
{
	return channel->next < channel->count ? &channel->packets[channel->next] : NULL;
}

void channel_pop(struct channel *channel)
{
	channel->next++;
}

int channel_backlog(const struct channel *channel)
{
	uint32_t memory[SK_MEMINFO_VARS];
	if (getsockopt(channel->socket, SOL_SOCKET, SO_MEMINFO, memory, &(socklen_t){ sizeof memory }) != 0)
		return -1;
	return (int)((uint64_t)memory[SK_MEMINFO_RMEM_ALLOC] * PERCENT / memory[SK_MEMINFO_RCVBUF]);
}
