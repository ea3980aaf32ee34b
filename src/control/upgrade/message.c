#include "control/upgrade/message.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

union rights {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(MAX_UPGRADE_DESCRIPTORS * sizeof(int))];
};

bool upgrade_channel_open(int ends[2])
{
	return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0;
}

bool upgrade_send(int channel, enum message_kind kind, const char *text, const int *descriptors,
		  unsigned count)
{
	char letter = (char)kind;
	struct iovec pieces[] = { { &letter, 1 }, { (char *)text, strnlen(text, MAX_UPGRADE_TEXT - 1) } };
	struct msghdr header = { .msg_iov = pieces, .msg_iovlen = COUNT_OF(pieces) };
	union rights rights = { .bytes = { 0 } };
	if (count) {
		rights.header = (struct cmsghdr){ CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
		memcpy(rights.bytes + CMSG_LEN(0), descriptors, count * sizeof(int));
		header.msg_control = &rights;
		header.msg_controllen = CMSG_SPACE(count * sizeof(int));
	}
	return sendmsg(channel, &header, MSG_NOSIGNAL) > 0;
}

enum message_kind upgrade_receive(int channel, struct upgrade_message *message)
{
	*message = (struct upgrade_message){ UPGRADE_GONE };
	struct iovec pieces[] = { { &message->kind, 1 }, { message->text, sizeof message->text - 1 } };
	union rights rights;
	struct msghdr header = { .msg_iov = pieces,
				 .msg_iovlen = COUNT_OF(pieces),
				 .msg_control = &rights,
				 .msg_controllen = sizeof rights };
	ssize_t len;
	/* An end that closes with messages unread resets the channel. What it sent before is still there. */
	do
		len = recvmsg(channel, &header, MSG_CMSG_CLOEXEC);
	while (len < 0 && (errno == EINTR || errno == ECONNRESET));
	if (len > 0 && header.msg_controllen && rights.header.cmsg_type == SCM_RIGHTS) {
		message->count = (unsigned)((rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int));
		memcpy(message->descriptors, rights.bytes + CMSG_LEN(0), message->count * sizeof(int));
	}
	return (enum message_kind)message->kind;
}

void upgrade_message_close(struct upgrade_message *message)
{
	while (message->count)
		close(message->descriptors[--message->count]);
}
