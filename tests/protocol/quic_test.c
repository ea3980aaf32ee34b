#include "protocol/recorder.h"
#include "protocol/wire.h"

#include <openssl/evp.h>

#define ID "8394c8f03e515708"

/* The keys for that connection id, from appendix A of RFC 9001 and RFC 9369. */
struct sender {
	const char *start, *key, *nonce, *header_key;
	const char *other_id;
};

static const struct sender client = { "c0 00000001", "1f369613dd76d5467730efcbe3b1a22d",
				      "fa044b2f42a3fd3b46fb255c", "9f50449e04a0e810283a1e9933adedd2" };
static const struct sender server = { "c0 00000001", "cf3a5331653c364c88f0f379b6067e37",
				      "0ac1493ca1905853b0bba03e", "c206b8d9b9f0f37644430b490eeaa314" };
static const struct sender client_2 = { "d0 6b3343cf", "8b1a0bc121284290a29e0971b5cd045d",
					"91f73e2351d8fa91660e909f", "45b95e15235d6f45a6b19cbcb0294ba9" };
/* Derived in the same way. */
static const struct sender other_client = { "c0 00000001", "07174df8f39e21e6fd89fbe871b1fe15",
					    "6cf199ef728ac42d35620272", "58ea20228badb615deb99c7037bfebcd",
					    "0102030405060708" };

/* An Initial packet numbered 0. */
static struct span seal(const struct sender *sender, struct span frames)
{
	enum { HEADER_LEN = 19, TAG_LEN = 16 };
	const struct span packet = wire("% [1 %] [1] 00 [2 00 % z8 z16]", wire(sender->start),
					wire(sender->other_id ? sender->other_id : ID), frames);
	uint8_t *bytes = (uint8_t *)packet.data, *payload = bytes + HEADER_LEN, mask[2 * TAG_LEN] = { 0 };
	const int payload_len = (int)packet.len - HEADER_LEN - TAG_LEN;
	EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
	int len;

	bytes[HEADER_LEN - 3] |= 0x40; /* the length takes two bytes */
	assert_true(EVP_EncryptInit(context, EVP_aes_128_gcm(), wire(sender->key).data,
				    wire(sender->nonce).data) &&
		    EVP_EncryptUpdate(context, NULL, &len, bytes, HEADER_LEN) &&
		    EVP_EncryptUpdate(context, payload, &len, payload, payload_len) &&
		    EVP_EncryptFinal(context, mask, &len) &&
		    EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, TAG_LEN, payload + payload_len));
	assert_true(EVP_EncryptInit(context, EVP_aes_128_ecb(), wire(sender->header_key).data, NULL) &&
		    EVP_EncryptUpdate(context, mask, &len, payload + 3, TAG_LEN));
	EVP_CIPHER_CTX_free(context);
	bytes[0] ^= mask[0] & 0x0f;
	payload[-1] ^= mask[1];
	return packet;
}

/* A CRYPTO frame with part of a 63-byte ClientHello. */
static struct span hello_part(uint8_t offset, uint8_t len)
{
	const struct span hello =
		wire("01 [3 0303 z32 [1] [2 1301] [1 00] [2 0000 [2 [2 00 [2 'a.b.org']]]]]");
	return wire("06 % [1 %]", (struct span){ &offset, 1 }, (struct span){ hello.data + offset, len });
}

static const char *field_of(struct conversation talk, const char *field)
{
	talk.worker = protocol_worker_create(&settings_default);
	const char *text = recorded(&talk, field);
	protocol_worker_destroy(talk.worker);
	return text;
}

#define TALK(...) ((struct conversation){ "quic", ON_UDP, 443, TURNS(__VA_ARGS__) })

static void initial_packets_give_both_hellos(void **state)
{
	const struct conversation talk =
		TALK({ TO_SERVER, seal(&client, hello_part(0, 63)) },
		     { TO_CLIENT, seal(&server, wire("02 00 00 01 00 00 00 06 00 [1 02 [3 0303 z32 [1] 1301 "
						     "00 [2 002b [2 0304]]]]")) });
	assert_string_equal(field_of(talk, "quic.sni"), "a.b.org");
	assert_string_equal(field_of(talk, "ja3.string"), "771,4865,0,,");
	assert_string_equal(field_of(talk, "ja3s.string"), "771,4865,43");
}

static void version_2_has_keys_of_its_own(void **state)
{
	const struct conversation talk = TALK({ TO_SERVER, seal(&client_2, hello_part(0, 63)) });
	assert_string_equal(field_of(talk, "quic.sni"), "a.b.org");
	assert_string_equal(field_of(talk, "quic.version"), "k3C\\xcf");
}

static void frames_may_come_in_any_order_and_twice(void **state)
{
	for (uint8_t cut = 1; cut < 60; cut++) {
		const struct span late =
			seal(&client, wire("% 01 z9 %", hello_part(60, 3), hello_part(cut, 60 - cut)));
		const struct span early = seal(&client, hello_part(0, cut));
		assert_string_equal(
			field_of(TALK({ TO_SERVER, late }, SENT("% %", early, early), { TO_SERVER, late }),
				 "quic.sni"),
			"a.b.org");
		assert_string_equal(field_of(TALK({ TO_SERVER, late }), "quic.sni"), "");
	}
}

static void a_forged_packet_is_ignored(void **state)
{
	const struct span packet = seal(&client, hello_part(0, 63));
	((uint8_t *)packet.data)[packet.len - 1] ^= 1;
	assert_string_equal(field_of(TALK({ TO_SERVER, packet }), "quic.sni"), "");
}

static void googles_hello_is_in_the_clear(void **state)
{
	const struct conversation talk = TALK(
		SENT("c3 'Q046' 50 z28 'CHLO' 0200 0000 'SNI' 00 05000000 'UAID' 08000000 'a.org' 'Web'"));
	assert_string_equal(field_of(talk, "quic.version"), "Q046");
	assert_string_equal(field_of(talk, "quic.sni"), "a.org");
	assert_string_equal(field_of(talk, "quic.ua"), "Web");
	assert_string_equal(field_of(talk, "quic.cyu.string"), "46,SNI-UAID");
	assert_string_equal(field_of(talk, "quic.cyu.hash"), "3ee85c355061ebe189ec4ca49623e324");
}

static void it_is_recognised_by_version_or_port(void **state)
{
	assert_string_equal(probed(ON_UDP, 8443, TO_SERVER, seal(&client, hello_part(0, 63))), "quic");
	assert_string_equal(probed(ON_UDP, 443, TO_SERVER, wire("41 z30")), "quic");
	assert_string_equal(probed(ON_UDP, 8443, TO_SERVER, wire("41 z30")), "no");
}

static void a_hello_outlasts_another_connections_packet(void **state)
{
	const struct span other = seal(&other_client, hello_part(0, 9));
	assert_string_equal(
		field_of(TALK({ TO_SERVER, seal(&client, hello_part(0, 30)) }, { TO_SERVER, other },
			      { TO_SERVER, seal(&client, hello_part(30, 33)) }),
			 "quic.sni"),
		"a.b.org");
}

static void two_versions_of_a_hello_are_a_limit(void **state)
{
	const struct turn start = { TO_SERVER, seal(&client, hello_part(0, 30)) };
	assert_true(recorded_outcome(&TALK(start, { TO_SERVER, seal(&client, wire("06 09 [1 'new']")) }))
			    ->uninspected);
	assert_false(recorded_outcome(&TALK(start, start))->uninspected);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(initial_packets_give_both_hellos),
		cmocka_unit_test(version_2_has_keys_of_its_own),
		cmocka_unit_test(frames_may_come_in_any_order_and_twice),
		cmocka_unit_test(a_forged_packet_is_ignored),
		cmocka_unit_test(googles_hello_is_in_the_clear),
		cmocka_unit_test(it_is_recognised_by_version_or_port),
		cmocka_unit_test(a_hello_outlasts_another_connections_packet),
		cmocka_unit_test(two_versions_of_a_hello_are_a_limit),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
