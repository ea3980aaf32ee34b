/* libpcap's own interpreter: DPDK's conversion of classic BPF gives wrong answers for some expressions. */
#include <pcap/pcap.h>
#include <stdlib.h>

#include "base/heap.h"
#include "port/link.h"

/* An inline pair has no network of its own. With this mask `ip broadcast` is 255.255.255.255 or 0.0.0.0. */
enum { NETMASK = 0 };

struct filter {
	struct bpf_program programs[LINK_FORMATS]; /* empty where the expression does not apply */
};

static bool compile(struct bpf_program *program, int pcap_type, const char *expression, struct error *error)
{
	pcap_t *compiler = pcap_open_dead(pcap_type, UINT16_MAX);
	if (!compiler)
		return error_set(error, "out of memory");
	bool compiled = pcap_compile(compiler, program, expression, true, NETMASK) == 0;
	if (!compiled)
		error_set(error, "BPF filter '%s': %s", expression, pcap_geterr(compiler));
	pcap_close(compiler);
	return compiled;
}

struct filter *filter_create(const char *expression, struct error *error)
{
	struct filter *filter = heap_zalloc(1, sizeof *filter);
	for (unsigned i = 0; i < LINK_FORMATS; i++) {
		if (!compile(&filter->programs[i], link_formats[i].pcap_type, expression, error) &&
		    i == FORMAT_ETHERNET) {
			filter_destroy(filter);
			return NULL;
		}
	}
	return filter;
}

void filter_destroy(struct filter *filter)
{
	if (!filter)
		return;
	for (unsigned i = 0; i < LINK_FORMATS; i++)
		pcap_freecode(&filter->programs[i]);
	free(filter);
}

bool filter_selects(const struct filter *filter, unsigned format, struct span frame, uint32_t wire_len)
{
	const struct bpf_program *program = &filter->programs[format];
	struct pcap_pkthdr header = { .caplen = (uint32_t)frame.len, .len = wire_len };
	return !program->bf_insns || pcap_offline_filter(program, &header, frame.data);
}
