#include "port/nfqueue/table.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_TABLE_BYTES = 65536 };
enum { NUMBER, OWNER, WAITING, COPY_MODE, COPY_RANGE, LOST_IN_QUEUE, LOST_IN_SOCKET, COLUMNS };

int queue_table_open(void)
{
	return open("/proc/self/net/netfilter/nfnetlink_queue", O_RDONLY | O_CLOEXEC);
}

bool queue_table_find(int table, uint16_t number, uint64_t *lost)
{
	char text[MAX_TABLE_BYTES];
	size_t len = 0;
	for (ssize_t more; (more = pread(table, text + len, sizeof text - 1 - len, (off_t)len)) > 0;)
		len += (size_t)more;
	text[len] = '\0';
	for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
		uint64_t row[COLUMNS];
		for (unsigned i = 0; i < COLUMNS; i++)
			row[i] = strtoull(line, &line, 10);
		if (row[NUMBER] == number) {
			*lost = row[LOST_IN_QUEUE] + row[LOST_IN_SOCKET];
			return true;
		}
	}
	return false;
}
