/* Builds frames for the decoder's tests from the inside out: each call puts a header before what is there. */
#pragma once

#include "decode/decode.h"
#include "test.h"

enum { MAX_CRAFT_BYTES = 70000, CRAFT_SEQ = 1000, CRAFT_ACK = 5000 };
enum { CRAFT_SOURCE_PORT = 40000, CRAFT_DESTINATION_PORT = 80, CRAFT_TTL = 64 };

struct craft {
	size_t len;
	uint8_t bytes[MAX_CRAFT_BYTES];
};

void craft_start(struct craft *craft, struct span payload);
void craft_push(struct craft *craft, struct span header);
/* These leave the transport checksum at zero. */
void craft_tcp(struct craft *craft, uint8_t flags);
void craft_udp(struct craft *craft, uint16_t destination_port);
/* From 10.0.0.1 to 10.0.0.2, or from 2001:db8::1 to 2001:db8::2. */
void craft_ip(struct craft *craft, unsigned version, uint8_t protocol);
/* The IP header of a UDP fragment. */
void craft_fragment(struct craft *craft, unsigned version, uint16_t id, size_t offset, bool has_more);
void craft_ethernet(struct craft *craft, uint16_t type);
/* IP, then Ethernet. */
void craft_frame(struct craft *craft, unsigned version, uint8_t protocol);

/* Default settings and counters at zero, as each craft_reset() leaves them. */
extern struct settings craft_settings;
extern struct counters craft_counters;
extern const struct decoder craft_decoder;

int craft_reset(void **state);
/* An undecoded record of an exact-size copy, so that ASan sees a read past the end. Free its `data`. */
struct packet craft_packet(const struct craft *craft, enum link_type link);
struct packet craft_decode(const struct craft *craft, enum link_type link);

#define CRAFT_TEST(test) cmocka_unit_test_setup(test, craft_reset)
#define assert_counted(id, count) assert_int_equal(craft_counters.value[COUNTER_##id], count)
