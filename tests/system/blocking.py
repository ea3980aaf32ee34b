"""One rule and two requests, for tests of whether the way that a request travels changes its fate."""

from traffic import Conversation

RULE = 'drop http any any -> any any (msg:"Forbidden"; flow:to_server; http.uri; content:"/forbidden"; sid:1;)\n'
FORBIDDEN = b"GET /forbidden HTTP/1.1\r\nHost: www.example\r\n\r\n"
HARMLESS = b"GET /permitted HTTP/1.1\r\nHost: www.example\r\n\r\n"
RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

SEGMENT = 9  # cuts the requests in the middle of the rule's content
BEFORE_MATCH = 4  # the handshake, and the first segment


def visit(request: bytes, **ends) -> Conversation:
    return Conversation(**ends).open().send(request, [SEGMENT]).reply(RESPONSE).close()
