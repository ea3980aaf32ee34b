/* What FTP and the mail protocols share: lines, and commands made of a word and its argument. */
#pragma once

#include "protocol/file.h"
#include "protocol/text.h"

enum { MAX_COMMAND_LINE = 128 * 1024 }; /* room for a Kerberos token in base64 */

/* Starts zeroed. */
struct line_reader {
	struct kept copy;
	bool is_whole; /* `copy` is the line last given */
	bool is_cut;
};

/*
 * Takes the next whole line, without its end; `line` lasts until the next call. Of a longer line than
 * MAX_COMMAND_LINE only the start is given, which meets a limit.
 */
bool line_read(struct parse *parse, struct line_reader *reader, struct span *input, struct span *line);
/* The same for a reader that needs only both ends of a line. A long one loses its middle, at no limit. */
bool line_read_ends(struct parse *parse, struct line_reader *reader, struct span *input, struct span *line);
/* Forgets any partial line, and frees it. */
void line_reset(struct parse *parse, struct line_reader *reader);

struct command {
	struct span word, argument;
};

struct command command_split(struct span line);
/* Offers a command as a message of its own: its word as `field`, and its argument as the field after that. */
void command_announce(struct parse *parse, unsigned field, struct command command);
/* The code of a reply's last line, as in "250 OK" (RFC 959 4.2); 0 for any other line. */
unsigned command_reply_code(struct span line);

/* How a protocol that greets with "220" is told from the others that do. */
struct greeter {
	const char *const *client_starts; /* ends with NULL */
	const char *greeting_word;
	uint16_t ports[3];
};

enum probe command_probe(const struct parse *parse, struct span bytes, const struct greeter *greeter);
