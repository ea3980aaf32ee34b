#include "keywords/hooks.h"

#include "keywords/absent.h"

/* Each is known by a field that the parser announces there, whether or not the message has it. */
static const struct hook {
	const char *names, *protocol, *field;
	uint8_t direction;
} hooks[] = {
	{ "request_started request_line", "http", "http.method", ON_TO_SERVER },
	{ "request_headers", "http", "http.header_names", ON_TO_SERVER },
	{ "request_trailer request_complete", "http", "filesize", ON_TO_SERVER },
	{ "response_started response_line", "http", "http.stat_code", ON_TO_CLIENT },
	{ "response_headers", "http", "http.header_names", ON_TO_CLIENT },
	{ "response_trailer response_complete", "http", "filesize", ON_TO_CLIENT },
	{ "client_hello_done", "tls", "tls.sni", ON_TO_SERVER },
	{ "server_hello", "tls", "ja3s.string", ON_TO_CLIENT },
	{ "server_cert_done", "tls", "tls.cert_subject", ON_TO_CLIENT },
	{ "request_banner_done", "ssh", "ssh.proto", ON_TO_SERVER },
	{ "response_banner_done", "ssh", "ssh.proto", ON_TO_CLIENT },
};

bool hook_parse(struct builder *builder, const char *name)
{
	for (const struct hook *hook = hooks; hook < hooks + COUNT_OF(hooks); hook++) {
		if (!syntax_is(name, hook->names) ||
		    !(builder->rule->services & protocol_named(hook->protocol)))
			continue;
		builder->field_direction = hook->direction;

		const struct source *source = field_source_named(builder, hook->field);

		if (source)
			builder_chain(builder, absent_source(builder, source));
		return source;
	}
	return REFUSE(builder, "weir has no hook `%.40s` for that protocol", name);
}
