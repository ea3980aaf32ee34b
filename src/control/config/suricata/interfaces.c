#include "control/config/suricata/interfaces.h"

#include <strings.h>

#include "base/heap.h"
#include "base/syntax.h"

struct section {
	struct translation *translation;
	struct key *list;
	struct key *defaults; /* the item whose `interface` is `default`, or NULL */
	struct key *eal;      /* DPDK's `eal-params`, or NULL */
};

static const char *name_of(struct key *item)
{
	const struct key *name = key_find(item, "interface");
	return name && name->value ? name->value : "";
}

static struct key *item_named(const struct section *section, const char *name)
{
	for (size_t i = 0; key_child(section->list, i); i++)
		if (strcmp(name_of(key_child(section->list, i)), name) == 0)
			return key_child(section->list, i);
	return NULL;
}

/* An interface's own value, or else the default one. NULL for `auto` and `none` too. */
static struct key *option_of(const struct section *section, struct key *item, const char *name)
{
	struct key *key = key_find(item, name);
	key = key && key->value ? key : key_find(section->defaults, name);
	return key && key->value && !syntax_is(key->value, "auto none") ? key : NULL;
}

static bool copy_option(const struct section *section, struct key *item, const char *name,
			const char *setting)
{
	return translation_copy(section->translation, option_of(section, item, name), "", setting);
}

/* A virtual device is named in `interfaces`, and described in `eal-params`. weir's -i takes the description.
 */
static const char *port_of(const struct section *section, const char *name)
{
	struct key *vdevs = key_find(section->eal, "vdev"), *vdev = vdevs;
	for (size_t i = 0; vdev; vdev = key_child(vdevs, i++))
		if (vdev->value && strcspn(vdev->value, ",") == strlen(name) &&
		    span_starts(span_of(vdev->value), span_of(name)))
			return key_take(vdev, "");
	return name;
}

static void add_eal_option(struct translation *translation, const char *name, struct key *value)
{
	char *flag;
	if (asprintf(&flag, "%s%s", name[1] ? "--" : "-", name) < 0)
		heap_exhausted();
	*APPEND(translation->eal, translation->eal_count) = config_keep(translation->config, flag);
	free(flag);
	if (key_take(value, "") && *value->value)
		*APPEND(translation->eal, translation->eal_count) = value->value;
}

static void translate_eal(const struct section *section)
{
	for (size_t i = 0; key_child(section->eal, i); i++) {
		struct key *option = key_child(section->eal, i);
		/* weir is always the primary process, and names its own devices. */
		if (!*option->name || syntax_is(option->name, "proc-type vdev allow a block b"))
			continue;
		if (!option->child_count)
			add_eal_option(section->translation, option->name, option);
		for (size_t j = 0; j < option->child_count; j++)
			add_eal_option(section->translation, option->name, option->children[j]);
	}
}

static bool translate_options(const struct section *section, struct key *item)
{
	struct translation *translation = section->translation;
	struct key *checksums = option_of(section, item, "checksum-checks");
	if (checksums && syntax_is(checksums->value, "no false off 0") &&
	    !translation_set(translation, checksums, "checksums", "none"))
		return false;
	struct key *wait = option_of(section, item, "linkup-timeout");
	if (wait && strcmp(wait->value, "0") != 0 &&
	    !translation_copy(translation, wait, "", "port.link-wait"))
		return false;
	return copy_option(section, item, "threads", "workers.count") &&
	       copy_option(section, item, "mtu", "port.mtu") &&
	       copy_option(section, item, "rx-descriptors", "port.descriptors") &&
	       copy_option(section, item, "checksum-checks-offload", "port.offloads");
}

/* weir has one BPF filter for all of its ports. */
static bool translate_filter(const struct section *section, struct key *item, bool is_first)
{
	struct translation *translation = section->translation;
	struct key *key = option_of(section, item, "bpf-filter");
	const char *filter = key_take(key, "");
	if (is_first)
		translation->filter = filter;
	return strcmp(filter ? filter : "", translation->filter ? translation->filter : "") == 0 ||
	       translation_refuse(translation, key ? key : item,
				  "all interfaces must have the same bpf-filter");
}

static bool is_listed(const struct translation *translation, const char *port)
{
	for (size_t i = 0; i < translation->port_count; i++)
		if (strcmp(translation->ports[i], port) == 0)
			return true;
	return false;
}

/* `item` is NULL for an interface that the section does not have. */
static bool add_port(const struct section *section, struct key *item, const char *name)
{
	struct translation *translation = section->translation;
	key_take(item, "interface");
	*APPEND(translation->ports, translation->port_count) = port_of(section, name);
	return translate_options(section, item) &&
	       translate_filter(section, item, translation->port_count == 1);
}

static bool translate_interface(const struct section *section, struct key *item, const char *name)
{
	struct translation *translation = section->translation;
	struct key *mode = option_of(section, item, "copy-mode"),
		   *peer = option_of(section, item, "copy-iface");
	const char *copies = key_take(mode, "");
	if (copies && !syntax_is(copies, "ips tap"))
		return translation_refuse(translation, mode, "'%s' is not one of ips|tap|none", copies);
	if (copies && !key_take(peer, ""))
		return translation_refuse(translation, mode, "it needs a copy-iface");
	if (translation->port_count && strcasecmp(copies ? copies : "", translation->copy_mode) != 0)
		return translation_refuse(translation, mode ? mode : item,
					  "all interfaces must have the same copy-mode");
	translation->copy_mode = copies ? copies : "";
	if (is_listed(translation, port_of(section, name)))
		return !copies || is_listed(translation, port_of(section, peer->value)) ||
		       translation_refuse(translation, peer, "%s is already paired with another interface",
					  name);
	if (!add_port(section, item, name))
		return false;
	/* A tap forwards everything, so its rules only alert. */
	if (copies && syntax_is(copies, "tap") && !translation_set(translation, mode, "rules.alert", "all"))
		return false;
	return !copies || add_port(section, item_named(section, peer->value), peer->value);
}

bool interfaces_translate(struct translation *translation)
{
	struct key *top = key_find(translation->root, translation->capture_section);
	const bool is_dpdk = strcmp(translation->capture_section, "dpdk") == 0;
	struct section section = { translation, is_dpdk ? key_find(top, "interfaces") : top,
				   .eal = is_dpdk ? key_find(top, "eal-params") : NULL };
	section.defaults = item_named(&section, "default");
	key_take(section.defaults, "interface");
	translate_eal(&section);
	for (size_t i = 0; i < translation->interface_count; i++)
		if (!translate_interface(&section, item_named(&section, translation->interfaces[i]),
					 translation->interfaces[i]))
			return false;
	for (size_t i = 0; !translation->interface_count && key_child(section.list, i); i++) {
		struct key *item = key_child(section.list, i);
		if (item != section.defaults && *name_of(item) &&
		    !translate_interface(&section, item, name_of(item)))
			return false;
	}
	return translation->port_count ||
	       error_set(translation->error, "--%s: the configuration's `%s` section names no interface",
			 translation->capture_section, translation->capture_section);
}
