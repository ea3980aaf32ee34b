/* The targets that read what an operator supplies. Inputs that would name other files are passed over. */
#include <sys/mman.h>
#include <unistd.h>

#include "control/config/file.h"
#include "fuzz/targets.h"
#include "rules/load.h"

enum { CLIENT_PORT = 49152, HTTP_PORT = 80, PIECE_BYTES = 40, PATH_BYTES = 32 };

static bool includes_files(struct span input)
{
	for (; input.len; span_take(&input, 1))
		if (span_starts_nocase(input, SPAN("include")))
			return true;
	return false;
}

/* The rules' own text is the traffic most likely to hold their contents. */
static void run_rules(const struct ruleset *ruleset, const struct settings *settings, struct span text)
{
	struct gate *gate = gate_create(ruleset, settings, true);
	struct connection connection = { .port = { CLIENT_PORT, HTTP_PORT },
					 .send = forge_to_gate,
					 .user = gate };
	text.len = min_u64(text.len, FORGE_MSS);
	forge_open(&connection);
	forge_say(&connection, TO_SERVER,
		  SPAN("POST /a?b=c HTTP/1.1\r\nHost: a.example\r\nContent-Length: 99\r\n\r\n"), FORGE_MSS);
	forge_say(&connection, TO_SERVER, text, FORGE_MSS);
	forge_say(&connection, TO_CLIENT, SPAN("HTTP/1.1 200 OK\r\n\r\n"), FORGE_MSS);
	forge_say(&connection, TO_CLIENT, text, PIECE_BYTES);
	connection.is_udp = true;
	forge_say(&connection, TO_SERVER, text, FORGE_MSS);
	gate_destroy(gate);
}

void fuzz_rules(struct span input)
{
	struct settings settings = gate_tiny_settings();
	struct error error;
	if (includes_files(input))
		return;
	struct rule_loader *loader = rule_loader_create(NULL, NULL);
	rule_loader_text(loader, "fuzz.rules", input);
	struct rule_list *list = rule_loader_finish(loader);
	if (!list->count) {
		rule_list_destroy(list);
		return;
	}
	settings.uninspected = UNINSPECTED_PASS;
	struct ruleset *ruleset = ruleset_compile(list, &settings, &error);
	REQUIRE(ruleset);
	run_rules(ruleset, &settings, input);
	ruleset_destroy(ruleset);
}

void fuzz_config(struct span input)
{
	struct config config;
	struct error error;
	char path[PATH_BYTES];
	if (includes_files(input))
		return;
	int file = memfd_create("fuzz.yaml", MFD_CLOEXEC);
	REQUIRE(file >= 0 && write(file, input.data, input.len) == (ssize_t)input.len);
	snprintf(path, sizeof path, "/proc/self/fd/%d", file);
	config_init(&config);
	error.text[0] = '\0';
	REQUIRE(config_load(&config, path, &error) || error.text[0]);
	config_fini(&config);
	close(file);
}
