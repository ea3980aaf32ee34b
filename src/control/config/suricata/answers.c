#include "control/config/suricata/answers.h"

#include "control/config/suricata/tree.h"
#include "rules/sets.h"

/* The release whose rules and configuration weir takes. */
/* suricata-update fetches the rules for the first number that it finds. */
void suricata_print_version(FILE *out)
{
	fputs("Suricata " SURICATA_VERSION " compatible: weir " WEIR_VERSION "\n", out);
}

/*
 * Without the first line or HAVE_NSS, suricata-update turns the JA3 rules off. The folders are those of a
 * packaged Suricata, wherever weir is installed, since that is where an operator's files already are.
 */
void suricata_print_build_info(FILE *out)
{
	fputs("This is Suricata version " SURICATA_VERSION
	      " as far as its tools need know; it is weir " WEIR_VERSION "\n"
	      "Features: HAVE_NSS HAVE_JA3 HAVE_JA4 HAVE_LIBJANSSON UNIX_SOCKET AF_PACKET DPDK\n"
	      "  --prefix /usr\n"
	      "  --sysconfdir /etc\n"
	      "  --localstatedir /var\n"
	      "  --datarootdir /usr/share\n",
	      out);
}

/* weir tells addresses from ports by where a rule uses them. suricata-update wants each in its own group. */
static void print_variable(FILE *out, const char *name, const char *value)
{
	fprintf(out, "vars.address-groups.%s = %s\n", name, value);
	fprintf(out, "vars.port-groups.%s = %s\n", name, value);
}

struct printer {
	const struct config *config;
	FILE *out;
};

static void print_preset(void *user, const char *name, const char *value)
{
	const struct printer *printer = user;
	if (!config_variable(printer->config, name))
		print_variable(printer->out, name, value);
}

void suricata_print_config(const struct config *config, FILE *out)
{
	sets_each_preset(print_preset, &(struct printer){ config, out });
	for (size_t i = 0; i < config->variable_count; i++)
		print_variable(out, config->variables[i].name, config->variables[i].value);
	for (size_t i = 0; i < config->rule_file_count; i++)
		fprintf(out, "rule-files.%zu = %s\n", i, config->rule_files[i]);
	tree_print(config->suricata, out);
}
