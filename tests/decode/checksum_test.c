#include "decode/craft.h"
#include "decode/sum.h"
#include "decode/wire.h"

enum { VERDICTS = PACKET_BAD_CHECKSUM | PACKET_REWRITTEN };
enum { HELLO_CHECKSUM4 = 0xa3fa, HELLO_CHECKSUM6 = 0x5c88 }; /* from tools/traffic */

static struct craft craft;

static void start_hello(uint16_t checksum)
{
	craft_start(&craft, SPAN("hello"));
	craft_tcp(&craft, TCP_ACK);
	wire_put16(craft.bytes + TCP_CHECKSUM, checksum);
}

static void craft_hello(unsigned version, uint16_t checksum)
{
	start_hello(checksum);
	craft_ip(&craft, version, IPPROTO_TCP);
}

/* Verifies the crafted packet, then replaces it with its mended self. */
static unsigned verify_and_mend(void)
{
	struct packet packet = craft_decode(&craft, LINK_RAW);
	checksum_verify(&craft_decoder, &packet);
	checksum_mend(&packet);
	memcpy(craft.bytes, packet.data, craft.len);
	free(packet.data);
	return packet.flags & VERDICTS;
}

static uint16_t sum_by_the_book(const uint8_t *data, size_t len)
{
	uint32_t sum = 0;
	for (size_t i = 0; i < len; i++) {
		sum += data[i] << (i % 2 * 8);
		sum = (sum & 0xffff) + (sum >> 16);
	}
	return sum;
}

static void both_sums_agree_with_the_definition(void **state)
{
	uint64_t seed = 1;
	for (size_t round = 1; round < 700; round++) {
		size_t len = round < 690 ? round : (1 << 20) - 695 + round;
		uint8_t *data = malloc(len);
		for (size_t i = 0; i < len; i++)
			data[i] = round % 3 ? random_next(&seed) : 0xff;
		assert_int_equal(sum_fold(sum_bytes(data, len)), sum_by_the_book(data, len));
		assert_int_equal(sum_fold(sum_bytes_plain(data, len)), sum_by_the_book(data, len));
		free(data);
	}
}

static void right_checksums_pass(void **state)
{
	craft_hello(4, HELLO_CHECKSUM4);
	assert_int_equal(verify_and_mend(), 0);
	craft_hello(6, HELLO_CHECKSUM6);
	assert_int_equal(verify_and_mend(), 0);
	craft_start(&craft, SPAN("no checksum"));
	craft_udp(&craft, 53);
	craft_ip(&craft, 4, IPPROTO_UDP);
	assert_int_equal(verify_and_mend(), 0);
}

static void wrong_checksums_stay_wrong_when_mended(void **state)
{
	craft_hello(6, HELLO_CHECKSUM6 + 1);
	assert_int_equal(verify_and_mend(), PACKET_BAD_CHECKSUM);
	assert_int_equal(verify_and_mend(), PACKET_BAD_CHECKSUM);
	craft_hello(4, 0);
	craft.bytes[IPV4_TTL]++;
	assert_int_equal(verify_and_mend(), PACKET_BAD_CHECKSUM);
	assert_int_equal(verify_and_mend(), PACKET_BAD_CHECKSUM);
	assert_counted(checksum_bad, 4);
}

static void assert_is_finished(void)
{
	assert_int_equal(verify_and_mend(), PACKET_REWRITTEN);
	assert_int_equal(load_be16(craft.bytes + IPV4_LENGTH), craft.len);
	assert_int_equal(load_be16(craft.bytes + IPV4_BYTES + TCP_CHECKSUM), HELLO_CHECKSUM4);
	assert_int_equal(verify_and_mend(), 0);
}

static void unfinished_checksums_are_accepted_and_finished(void **state)
{
	enum { PSEUDO = 0x0a00 + 1 + 0x0a00 + 2 + IPPROTO_TCP, LEN = TCP_BYTES + 5 };
	craft_hello(4, 0);
	assert_is_finished();
	craft_hello(4, PSEUDO + LEN);
	assert_is_finished();
	craft_hello(4, PSEUDO);
	wire_put16(craft.bytes + IPV4_LENGTH, 0);
	wire_put16(craft.bytes + IPV4_CHECKSUM, 0);
	assert_is_finished();
	assert_counted(checksum_unfinished, 3);
}

static void a_routed_packet_is_checked_against_its_last_stop(void **state)
{
	start_hello(HELLO_CHECKSUM6);
	craft_push(&craft, SPAN("\x06\x02\x02\x01\0\0\0\0\x20\x01\x0d\xb8\0\0\0\0\0\0\0\0\0\0\0\x02"));
	craft_ip(&craft, 6, IPPROTO_ROUTING);
	craft.bytes[IPV6_BYTES - 1] = 9;
	assert_int_equal(verify_and_mend(), 0);

	start_hello(HELLO_CHECKSUM4);
	craft_push(&craft, SPAN("\x01\x83\x07\x04\x0a\0\0\x02"));
	craft_ip(&craft, 4, IPPROTO_TCP);
	craft.bytes[0] += 2;
	craft.bytes[IPV4_BYTES - 1] = 9;
	wire_put16(craft.bytes + IPV4_CHECKSUM, 0);
	assert_int_equal(verify_and_mend(), PACKET_REWRITTEN);
	assert_int_equal(load_be16(craft.bytes + IPV4_BYTES + 8 + TCP_CHECKSUM), HELLO_CHECKSUM4);
}

static void sctp_is_mended_with_its_crc(void **state)
{
	static const uint8_t zeros[32]; /* the first example of RFC 3720 B.4 */
	craft_start(&craft, (struct span){ zeros, sizeof zeros });
	craft_ip(&craft, 4, IPPROTO_SCTP);
	verify_and_mend();
	assert_memory_equal(craft.bytes + IPV4_BYTES + SCTP_CHECKSUM, "\xaa\x36\x91\x8a", 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		CRAFT_TEST(both_sums_agree_with_the_definition),
		CRAFT_TEST(right_checksums_pass),
		CRAFT_TEST(wrong_checksums_stay_wrong_when_mended),
		CRAFT_TEST(unfinished_checksums_are_accepted_and_finished),
		CRAFT_TEST(a_routed_packet_is_checked_against_its_last_stop),
		CRAFT_TEST(sctp_is_mended_with_its_crc),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
