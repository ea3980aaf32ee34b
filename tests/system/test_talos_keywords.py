"""Each keyword that Talos's Snort 2 and Snort 3 sets use fires on traffic that fits it, and not on a near miss."""

import struct
import uuid

import pytest

from traffic import Conversation, ethernet, icmp, ip, tcp, udp

INTERFACE = "12345678-1234-abcd-ef00-0123456789ab"
REQUEST = (
    b"POST /a%62c?x=1 HTTP/1.1\r\nHost: example.org\r\nX-Note: t%77o\r\nCookie: id=%41\r\n"
    b"Content-Length: 14\r\n\r\ndata=aGVsbG8h&"
)
RESPONSE = b"HTTP/1.1 404 Gone Away\r\nContent-Length: 8\r\n\r\n%PDF-1.7"
INVITE = b"INVITE sip:bob@example.org SIP/2.0\r\nVia: SIP/2.0/UDP host\r\nCall-ID: 7\r\nContent-Length: 3\r\n\r\nv=0"
BUSY = b"SIP/2.0 486 Busy\r\nCall-ID: 7\r\nContent-Length: 0\r\n\r\n"
ROUTE_RECORD = b"\x07\x07\x04\0\0\0\0"


def talk(port, request, response=b""):
    return Conversation(server_port=port).open().send(request).reply(response).close().frames


def client_hello():
    body = b"\3\1" + bytes(32) + b"\0\0\2\0\x2f\1\0"
    message = b"\1" + len(body).to_bytes(3) + body
    return b"\x16\3\1" + len(message).to_bytes(2) + message


def rpc_call():
    def packet(kind, body):
        return struct.pack("<BBBBIHHI", 5, 0, kind, 3, 0x10, 16 + len(body), 0, 1) + body

    context = struct.pack("<HH", 0, 1) + uuid.UUID(INTERFACE).bytes_le + struct.pack("<I20x", 1)
    bind = packet(11, struct.pack("<HHII", 4096, 4096, 0, 1) + context)
    return bind + packet(0, struct.pack("<IHH", 4, 0, 15) + b"stub")


def dnp3_response():
    def sealed(block):
        crc = 0
        for byte in block:
            crc ^= byte
            for _ in range(8):
                crc = crc >> 1 ^ (0xA6BC if crc & 1 else 0)
        return block + (crc ^ 0xFFFF).to_bytes(2, "little")

    return sealed(b"\x05\x64\x0a\x44\1\0\2\0") + sealed(b"\xc0\xc0\x81\x10\0")


# By traffic: options with a {hit|miss} choice. The first must fire and the second must not.
BOTH = {
    "datagram": (
        [ethernet(udp(b"\2\0\3abcdef=aGk=", dport=9, ttl=9))],
        [
            "byte_test:1,=,{2|3},0;",
            "byte_jump:1,0; byte_test:1,=,{97|98},0,relative;",
            "byte_extract:1,2,n; byte_test:1,=,{97|98},n;",
            "byte_math:bytes 1,offset 0,oper +,rvalue {1|2},result r; byte_test:1,=,r,2;",
            'content:"def"; isdataat:{4|5},relative;',
            'content:"="; base64_decode:relative; base64_data; content:"{hi|ho}";',
            'pkt_data; pcre:"/{abc|cba}/";',
            "dsize:{14|15};",
            "ttl:{9|8};",
            "id:{1|2};",
            "ip_proto:{17|6};",
            "fragbits:{!M|M};",
            'content:"{abc|cba}"; tag:session{T};',
            'content:"{abc|cba}"; replace:"xyz";',
        ],
    ),
    "options": ([ethernet(ip(99, b"x", options=ROUTE_RECORD))], ["ipopts:{rr|ts};"]),
    "ping": (
        [ethernet(icmp(b"x", ident=5, seq=7))],
        ["itype:{8|0};", "icode:{0|1};", "icmp_id:{5|7};", "icmp_seq:{7|5};"],
    ),
    "segment": (
        [ethernet(tcp(seq=11, ack=22, window=33))] * 2,
        [
            "flags:{A|S};",
            "seq:{11|22};",
            "ack:{22|11};",
            "window:{33|11};",
            "detection_filter:track by_src,count {1|2},seconds 9;",
        ],
    ),
    "tls": (talk(443, client_hello()), ["ssl_state:{client|server}_hello;", "ssl_version:{tls1.0|tls1.2};"]),
    "rpc": (
        talk(135, rpc_call()),
        [f"dce_iface:{{1|2}}{INTERFACE[1:]};", "dce_opnum:{15|16};", 'dce_stub_data; content:"{stub|tubs}";'],
    ),
    "sip": (
        talk(5060, INVITE, BUSY),
        [
            "sip_method:{invite|bye};",
            "sip_stat_code:{4|2};",
            'sip_header; content:"{Via|v=0}";',
            'sip_body; content:"{v=0|Via}";',
        ],
    ),
    "modbus": (
        talk(502, b"\0\1\0\0\0\6\1\5\0\x09\xff\0"),
        ["modbus_func:{write_single_coil|read_coils};", "modbus_data; byte_test:2,=,{9|8},0;"],
    ),
    "dnp3": (talk(20000, b"", dnp3_response()), ["dnp3_ind:{need_time|device_restart};"]),
    "http": (talk(80, REQUEST, RESPONSE), ['flow:to_client; file_data; content:"{%PDF|Gone}";']),
}
HTTP_BUFFERS = {
    "http_uri": "{/abc|%62}",
    "http_raw_uri": "{%62|/abc}",
    "http_header": "{two|id=}",
    "http_raw_header": "{t%77o|two}",
    "http_cookie": "{id=A|%41}",
    "http_raw_cookie": "{%41|id=A}",
    "http_method": "{POST|abc}",
    "http_client_body": "{data=|Host}",
    "http_stat_code": "{404|Gone}",
    "http_stat_msg": "{Gone|404}",
}
ON_HTTP = {
    "snort2": [f'content:"{text}"; {name};' for name, text in HTTP_BUFFERS.items()]
    + [
        "urilen:{10|9};",
        'content:"{%62|/abc}"; rawbytes;',
        'content:"post"; nocase; depth:4; content:"a"; distance:{2|3}; within:1;',
        'content:"{Host|Hots}"; offset:9; fast_pattern:only; metadata:service http;',
        'pcre:"/^.{abc|a%}/U";',
        "stream_size:client,>,{99|999};",
        'flowbits:isnotset,a; content:"{Host|Hots}"; flowbits:set,b;',
    ],
    "snort3": [f'{name}; content:"{text}"; service:http;' for name, text in HTTP_BUFFERS.items()]
    + [
        "http_raw_uri; bufferlen:{10|9};",
        'raw_data; content:"{%62|/abc}";',
        'http_header:field x-note; content:"{T%77O|example}",nocase,depth 7;',
        'http_uri; content:"{/abc|/abd}",fast_pattern,fast_pattern_offset 1,fast_pattern_length 2;',
        "stream_size:>{99|999},to_server;",
    ],
}
TAG_COUNTS = {"snort2": ",5,packets", "snort3": ",packets 5"}


def choices(options):
    before, _, rest = options.partition("{")
    pair, _, after = rest.partition("}")
    return [before + choice + after for choice in pair.split("|")]


@pytest.mark.parametrize("dialect", ["snort2", "snort3"])
@pytest.mark.parametrize("traffic", BOTH)
def test_a_keyword_tells_a_hit_from_a_miss(weir, dialect, traffic):
    frames, options = BOTH[traffic]
    options = options + (ON_HTTP[dialect] if traffic == "http" else [])
    bodies = [body for each in options for body in choices(each.replace("{T}", TAG_COUNTS[dialect]))]
    text = "".join(f"alert ip any any -> any any ({body} sid:{sid};)\n" for sid, body in enumerate(bodies, 1))
    run = weir(text, frames, "--dialect", dialect)
    assert [bodies[sid - 1] for sid in sorted(set(run.sids))] == bodies[::2]
