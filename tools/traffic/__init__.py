"""Builds packets, conversations and capture files, for weir's tests, demo and benchmarks.

Packets are plain bytes, and each layer is a function of the one inside it:

    talk = Conversation(server_port=80).open().send(b"GET / HTTP/1.0\\r\\n\\r\\n", size=5).close()
    Path("get.pcap").write_bytes(pcap(talk.frames))
    tagged = [ethernet(packet, vlans=[10]) for packet in talk.packets]
"""

from traffic import links, tunnels
from traffic.capture import Record, pcap, pcapng, read_pcap
from traffic.conversation import Conversation, shuffled, split
from traffic.links import LinkType, ethernet
from traffic.packets import CLIENT, CLIENT6, SERVER, SERVER6, Flag, checksum, fragment, fragments, icmp, ip, tcp, udp

__all__ = [
    "CLIENT", "CLIENT6", "SERVER", "SERVER6", "Conversation", "Flag", "LinkType", "Record", "checksum", "ethernet",
    "fragment", "fragments", "icmp", "ip", "links", "pcap", "pcapng", "read_pcap", "shuffled", "split", "tcp",
    "tunnels", "udp",
]  # fmt: skip
