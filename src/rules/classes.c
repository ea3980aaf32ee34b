#include "rules/classes.h"

static const struct preset {
	const char *name;
	struct classification classification;
} presets[] = {
	{ "attempted-admin", { "Attempt to gain administrator rights", 1 } },
	{ "attempted-dos", { "Attempt to deny service", 2 } },
	{ "attempted-recon", { "Attempt to gather information", 2 } },
	{ "attempted-user", { "Attempt to gain a user's rights", 1 } },
	{ "bad-unknown", { "Possibly harmful traffic", 2 } },
	{ "client-side-exploit", { "Exploit aimed at a client", 1 } },
	{ "coin-mining", { "Cryptocurrency mining", 2 } },
	{ "command-and-control", { "Malware talking to its controller", 1 } },
	{ "credential-theft", { "Theft of credentials", 1 } },
	{ "default-login-attempt", { "Login with default credentials", 2 } },
	{ "denial-of-service", { "Denial-of-service attack", 2 } },
	{ "domain-c2", { "Domain known to control malware", 1 } },
	{ "exploit-kit", { "Exploit kit", 1 } },
	{ "external-ip-check", { "Host looking up its public address", 2 } },
	{ "file-format", { "Harmful or malformed file", 1 } },
	{ "icmp-event", { "ICMP event", 3 } },
	{ "inappropriate-content", { "Unsuitable content", 1 } },
	{ "malware-cnc", { "Malware control traffic", 1 } },
	{ "misc-activity", { "Other activity", 3 } },
	{ "misc-attack", { "Other attack", 2 } },
	{ "network-scan", { "Network scan", 3 } },
	{ "non-standard-protocol", { "Unusual protocol", 2 } },
	{ "not-suspicious", { "Harmless traffic", 3 } },
	{ "policy-violation", { "Possible breach of policy", 1 } },
	{ "protocol-command-decode", { "Notable protocol command", 3 } },
	{ "pup-activity", { "Possibly unwanted program", 2 } },
	{ "rpc-portmap-decode", { "RPC query", 2 } },
	{ "sdf", { "Sensitive data", 2 } },
	{ "shellcode-detect", { "Executable code", 1 } },
	{ "social-engineering", { "Possible social engineering", 2 } },
	{ "string-detect", { "Suspicious string", 3 } },
	{ "successful-admin", { "Administrator rights gained", 1 } },
	{ "successful-dos", { "Service denied", 2 } },
	{ "successful-recon-largescale", { "Much information leaked", 2 } },
	{ "successful-recon-limited", { "Information leaked", 2 } },
	{ "successful-user", { "A user's rights gained", 1 } },
	{ "suspicious-filename-detect", { "Suspicious file name", 2 } },
	{ "suspicious-login", { "Login with a suspicious name", 2 } },
	{ "system-call-detect", { "System call", 2 } },
	{ "targeted-activity", { "Targeted attack", 1 } },
	{ "tcp-connection", { "TCP connection", 4 } },
	{ "trojan-activity", { "Trojan activity", 1 } },
	{ "unknown", { "Unclassified traffic", 3 } },
	{ "unsuccessful-user", { "Failed attempt to gain a user's rights", 1 } },
	{ "unusual-client-port-connection", { "Client on an unusual port", 2 } },
	{ "web-application-activity", { "Use of a possibly vulnerable web application", 2 } },
	{ "web-application-attack", { "Attack on a web application", 1 } },
};

static void class_set(struct builder_shared *shared, const char *name,
		      const struct classification *classification)
{
	*dictionary_slot(&shared->classes, span_of(name)) =
		POOL_COPY(&shared->storage->pool, classification, 1);
}

void classes_preset(struct builder_shared *shared)
{
	for (size_t i = 0; i < COUNT_OF(presets); i++)
		class_set(shared, presets[i].name, &presets[i].classification);
}

bool classes_add(struct builder_shared *shared, char *text, struct error *error)
{
	const char *name = syntax_next(&text, ",");
	char *comma = text ? strrchr(text, ',') : NULL;
	int64_t priority;
	if (!name || !comma)
		return error_set(error, "a classification must read: name,description,priority");
	*comma = '\0';
	if (!syntax_number(syntax_trim(comma + 1), 0, UINT32_MAX, &priority, error))
		return false;
	class_set(
		shared, name,
		&(struct classification){ pool_string(&shared->storage->pool, syntax_trim(text)), priority });
	return true;
}
