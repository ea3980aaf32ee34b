-- One trial of RFC 2544, section 26.1: port 0 plays its capture once, and port 1 counts what comes through.
-- tools/pktgen.py runs it. By hand:
--
--     TRIAL_FRAMES=190000 TRIAL_RATE=2.5 TRIAL_RESULT=result.json pktgen EAL... -- -P -m '1.[0-1]' -s 0:load.pcap -f trial.lua
--
-- TRIAL_FRAMES must not exceed the frames in the capture: a second lap would be retransmissions.

local frames = assert(tonumber(os.getenv("TRIAL_FRAMES")), "set TRIAL_FRAMES")
local percent = assert(tonumber(os.getenv("TRIAL_RATE")), "set TRIAL_RATE, in percent of the link")
local result = assert(os.getenv("TRIAL_RESULT"), "set TRIAL_RESULT")

local SETTLE_MS = 1500
local DRAIN_MS = 2000 -- RFC 2544, section 23; Pktgen's counters also lag by up to a second
local POLL_MS = 5
local PROBE_EVERY_US = 10000
local BURST = 16

-- Lua's own clocks count whole seconds or CPU time.
local function now()
    local uptime <close> = assert(io.open("/proc/uptime"))
    return uptime:read("n")
end

local function save(path, text)
    local file <close> = assert(io.open(path .. ".part", "w"))
    file:write(text):flush()
    assert(os.rename(path .. ".part", path))
end

local function play()
    local start = now()
    pktgen.start("0")
    repeat
        pktgen.delay(POLL_MS)
    until pktgen.isSending("0")[0] == "n"
    return now() - start
end

pktgen.screen("off")
pktgen.pcap("0", "on")
pktgen.set("0", "count", frames)
pktgen.set("0", "burst", BURST)
pktgen.set("0", "rate", percent)
pktgen.latency("all", "rate", PROBE_EVERY_US)
pktgen.latency("all", "enable")
pktgen.delay(SETTLE_MS)

save(result .. ".started", "")
local seconds = play()
pktgen.delay(DRAIN_MS)

local ports, probes = pktgen.portStats("all", "port"), pktgen.pktStats("all")[1].latency
save(result, string.format(
    '{"seconds": %.2f, "sent": %d, "received": %d, "latency_us": {"probes": %d, "least": %f, "mean": %f, "most": %f}}\n',
    seconds, ports[0].opackets, ports[1].ipackets, probes.num_pkts, probes.min_us, probes.avg_us, probes.max_us))
pktgen.quit()
