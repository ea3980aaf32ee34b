"""Drop rules hold, and honest traffic passes, whatever the sizes and codings of its messages."""

import pytest

from traffic import Conversation

MARKER = b"TEST-MARKER"
SURICATA_BODIES = ["file.data", "http.request_body"]
SNORT_BODIES = ["file_data", "http_client_body", "http_raw_body"]


def suricata(buffer: str, content: str, sid: int) -> str:
    return f'drop http any any -> any any (msg:"m"; {buffer}; content:"{content}"; sid:{sid};)\n'


def snort(buffer: str, content: str, sid: int) -> str:
    return f'drop tcp any any -> any any (msg:"m"; service:http; {buffer}; content:"{content}",nocase; sid:{sid};)\n'


@pytest.mark.parametrize("chosen", SURICATA_BODIES + SNORT_BODIES)
def test_every_body_buffer_is_inspected_beside_the_others(weir, chosen):
    def rules(make, buffers, first):
        return "".join(
            make(buffer, MARKER.decode() if buffer == chosen else "absent", sid)
            for sid, buffer in enumerate(buffers, first)
        )

    talk = Conversation().open().send(b"POST / HTTP/1.1\r\nContent-Length: 99\r\n\r\nsome text").send(MARKER)
    others = weir.file("snort.rules", rules(snort, SNORT_BODIES, 3))
    run = weir(rules(suricata, SURICATA_BODIES, 1), talk.frames, "-S", others, inline=True)
    assert run.sids == [1 + (SURICATA_BODIES + SNORT_BODIES).index(chosen)]
    assert not any(MARKER in frame for frame in run.forwarded)
