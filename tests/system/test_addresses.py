"""Rules that test only a flow's addresses and protocol."""

from traffic import ethernet, ip, udp

EXPERIMENTAL = 253  # RFC 3692
INSIDE, OTHER_INSIDE, OUTSIDE = "10.0.0.1", "10.0.0.2", "198.18.0.1"


def test_a_rare_protocol_is_judged_once_in_each_direction(weir):
    rules = f"""
        alert ip 10.0.0.0/8 any -> any any (ip_proto:{EXPERIMENTAL}; sid:1;)
        alert ip {OUTSIDE} any -> any any (ip_proto:{EXPERIMENTAL}; sid:2;)
        alert ip 172.16.0.0/12 any -> any any (ip_proto:{EXPERIMENTAL}; sid:3;)
    """
    inward, outward = (ip(EXPERIMENTAL, b"x", src=a, dst=b) for a, b in ((OUTSIDE, INSIDE), (INSIDE, OUTSIDE)))
    packets = [udp(b"x", src=OTHER_INSIDE, dst=OUTSIDE), inward, outward, inward, outward]
    assert weir(rules, map(ethernet, packets)).sids == [1, 2]
