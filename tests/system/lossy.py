"""A path that loses 1% of the server's segments, half of them before the middle and half after."""

import time

from lab import CLIENT, PAGES, SERVER, Lab, Namespace, request

RULES = """\
drop http any any -> any any (file.data; content:"not in the page"; sid:1;)
drop tcp any any -> any any (content:"nor is this"; sid:2;)
"""
LOSS = """
table netdev loss {{
  chain in {{
    type filter hook ingress device {interface} priority 0;
    numgen random mod 200 == 0 drop
  }}
}}
"""


def bridge(space: Namespace, *interfaces: str) -> None:
    space.run("ip", "link", "add", "bridge0", "up", "type", "bridge")
    for interface in interfaces:
        space.run("ip", "link", "set", interface, "master", "bridge0")


class LossyPath:
    """client - middle - switch - server. The middle, between m0 and m1, is the caller's to fill."""

    def __init__(self, lab: Lab) -> None:
        self.client, self.middle, self.switch, server = map(lab.namespace, ("client", "middle", "switch", "server"))
        lab.cable(self.client, "c0", self.middle, "m0")
        lab.cable(self.middle, "m1", self.switch, "w0")
        lab.cable(self.switch, "w1", server, "s0")
        bridge(self.switch, "w0", "w1")
        self.client.host("c0", CLIENT)
        server.host("s0", SERVER)
        for space, interface in ((self.switch, "w1"), (self.client, "c0")):
            space.run("nft", "-f", "-", input=LOSS.format(interface=interface).encode())
        lab.serve(server)

    def download(self, times: int) -> float:
        """Fetches the big page again and again on one connection, and checks it. Returns bits a second."""
        page = PAGES["/big"]
        with self.client.connect() as connection, connection.makefile("rb") as answers:
            started = time.monotonic()
            connection.sendall(request("/big") * times)
            for _ in range(times):
                while answers.readline().strip():
                    pass
                assert answers.read(len(page)) == page
            return 8 * times * len(page) / (time.monotonic() - started)
