#include "port/nfqueue/verdicts.h"

#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <libnetfilter_queue/libnetfilter_queue.h>
#include <linux/netfilter.h>

#include "port/nfqueue/numbers.h"

enum { MAX_VERDICT_HEAD_BYTES = 64 };

void verdicts_flush(struct verdicts *verdicts)
{
	/* The kernel forwards the packets within this call, so there is no buffer that could be full. */
	if (verdicts->len)
		send(verdicts->socket, verdicts->bytes, verdicts->len, 0);
	verdicts->len = 0;
}

static struct nlmsghdr *begin(struct verdicts *verdicts, struct queue_ticket ticket, uint32_t verdict,
			      size_t payload_len)
{
	if (ticket.socket != verdicts->socket ||
	    verdicts->len + MAX_VERDICT_HEAD_BYTES + payload_len > sizeof verdicts->bytes)
		verdicts_flush(verdicts);
	verdicts->socket = ticket.socket;
	struct nlmsghdr *message =
		nfq_nlmsg_put(verdicts->bytes + verdicts->len, NFQNL_MSG_VERDICT, ticket.queue);
	nfq_nlmsg_verdict_put(message, (int)ticket.id, (int)verdict);
	return message;
}

void verdicts_pass(struct verdicts *verdicts, struct queue_ticket ticket, struct span rewritten)
{
	const struct settings *settings = verdicts->settings;
	const uint32_t by_mode[] = { [NFQ_ACCEPT] = NF_ACCEPT,
				     [NFQ_REPEAT] = NF_REPEAT,
				     [NFQ_ROUTE] = NF_QUEUE_NR((uint32_t)settings->nfq_route_queue) };
	struct nlmsghdr *message = begin(verdicts, ticket, by_mode[settings->nfq_mode], rewritten.len);
	if (settings->nfq_mode == NFQ_REPEAT)
		nfq_nlmsg_verdict_put_mark(
			message, (uint32_t)((ticket.mark & ~settings->nfq_repeat_mask) |
					    (settings->nfq_repeat_mark & settings->nfq_repeat_mask)));
	if (rewritten.len)
		nfq_nlmsg_verdict_put_pkt(message, rewritten.data, (uint32_t)rewritten.len);
	verdicts->len += message->nlmsg_len;
}

void verdicts_accept(struct verdicts *verdicts, struct queue_ticket ticket)
{
	const struct nlmsghdr *message = begin(verdicts, ticket, NF_ACCEPT, 0);
	verdicts->len += message->nlmsg_len;
}

void verdicts_drop(struct verdicts *verdicts, struct queue_ticket ticket)
{
	const struct nlmsghdr *message = begin(verdicts, ticket, NF_DROP, 0);
	verdicts->len += message->nlmsg_len;
}
