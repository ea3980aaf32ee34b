"""configs/openvswitch/spread, with real Open vSwitch and two weir processes in network namespaces."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from lab import SERVER, Lab, fetch, request, wait_until

SPREAD = Path(__file__).parents[2] / "configs" / "openvswitch" / "spread"
CLIENTS = [f"10.9.0.{number}" for number in range(10, 34)]
RULES = """
drop http any any -> any any (msg:"secret"; http.uri; content:"/top-secret"; sid:1;)
alert http any any -> any any (http.uri; content:"/before"; flowbits:set,before; noalert; sid:20;)
alert http any any -> any any (http.stat_code; content:"200"; flowbits:isset,before; sid:2;)
alert http any any -> any any (http.uri; content:"/after"; sid:3;)
"""


class Switch:
    """Open vSwitch with its userspace datapath, and with all its files in one folder."""

    def __init__(self, lab, folder):
        self.space = lab.namespace("switch")
        places = dict.fromkeys(("OVS_RUNDIR", "OVS_DBDIR", "OVS_LOGDIR", "OVS_SYSCONFDIR"), str(folder))
        self.environment = os.environ | places | {"PROBE_MS": "300"}
        self.run("ovsdb-tool", "create")
        daemon = ("--pidfile", "-vconsole:err")
        lab.spawn(self.space, "ovsdb-server", "--remote=punix:db.sock", *daemon, env=self.environment)
        wait_until((folder / "db.sock").exists, "the database")
        self.run("ovs-vsctl", "--no-wait", "init")
        lab.spawn(self.space, "ovs-vswitchd", *daemon, env=self.environment)

    def run(self, *words):
        return self.space.run(*words, env=self.environment).decode()

    def wait_for_live(self, *ports):
        def live():
            found = self.run("ovs-vsctl", "--bare", "--columns=name", "find", "interface", "bfd_status:forwarding=true")
            return set(found.split())

        wait_until(lambda: live() == set(ports), f"exactly {ports} to be live")
        self.run("ovs-appctl", "revalidator/wait")


def clients_seen(sensor, sid):
    events = [e for e in sensor.alerts if e["alert"]["signature_id"] == sid]
    return {address for e in events for address in (e["src_ip"], e["dest_ip"])} - {SERVER}


@pytest.mark.skipif(not shutil.which("ovs-vswitchd"), reason="Open vSwitch is not installed")
@pytest.mark.skipif(not os.path.exists("/dev/net/tun"), reason="Open vSwitch needs /dev/net/tun")
def test_flows_spread_over_two_sensors_and_survive_one(program, tmp_path, tmp_path_factory):
    with Lab(program, tmp_path) as lab:
        switch = Switch(lab, tmp_path_factory.mktemp("ovs"))
        client, server = lab.namespace("client"), lab.namespace("server")
        lab.cable(client, "c0", switch.space, "west")
        lab.cable(server, "s0", switch.space, "east")
        client.host("c0", *CLIENTS)
        server.host("s0", SERVER)
        web = lab.serve(server)
        sensors = []
        for name in ("one", "two"):
            space = lab.namespace(name)
            lab.cable(space, "m0", switch.space, f"{name}-w")
            lab.cable(space, "m1", switch.space, f"{name}-e")
            sensors.append(lab.weir(space, RULES, "-i", "m0", "-i", "m1", name=name))
        one, two = sensors
        switch.run(SPREAD, "west", "east", "one-w:one-e", "two-w:two-e")
        switch.wait_for_live("one-w", "one-e", "two-w", "two-e")

        def wait_for_all(sid):
            wait_until(lambda: clients_seen(one, sid) | clients_seen(two, sid) == set(CLIENTS), f"sid {sid}")

        # A response alerts only if one sensor saw both directions.
        connections = [lab.enter_context(client.connect(address)) for address in CLIENTS]
        for connection in connections:
            fetch(connection, "/before")
        wait_for_all(2)
        assert clients_seen(one, 2) and clients_seen(two, 2)

        for address in CLIENTS:
            lab.enter_context(client.connect(address)).sendall(request("/top-secret"))
        wait_for_all(1)
        for sensor in sensors:
            assert clients_seen(sensor, 1) == clients_seen(sensor, 2)
            assert {event["host"] for event in sensor.alerts} == {sensor.folder.name}
        assert web.paths == ["/before"] * len(CLIENTS)

        one.process.send_signal(signal.SIGKILL)
        for connection in connections:
            fetch(connection, "/after")
        wait_until(lambda: clients_seen(two, 3) == set(CLIENTS), "the other sensor to see them all")
        two.stop()
        assert "/top-secret" not in web.paths
