"""Ordinary text makes some expressions backtrack without end. They are decided all the same."""

import pytest

from traffic import Conversation

WORDS = r"(?:\w+\s?)+"
BODY = 'http.request_body; content:"note=";'
# Each matches a form that ends in MARKER-7, and none that ends in MARKER-x.
FORMS = {
    "plain": rf'{BODY} pcre:"/{WORDS}=MARKER-\d/";',
    "raw": rf'flow:to_server; pcre:"/{WORDS}=MARKER-\d/";',
    "led": rf'http.request_body; pcre:"/note={WORDS}(?:&{WORDS})?=MARKER-\d/";',
    "relative": rf'{BODY} pcre:"/{WORDS}=MARKER-\d/R";',
    "after-each-word": rf'http.request_body; content:"ordinary"; pcre:"/{WORDS}=MARKER-\d/R";',
    "moves-the-cursor": rf'{BODY} pcre:"/{WORDS}=MARKER-/"; content:"7"; within:1;',
    "negated": rf'{BODY} content:"MARKER-"; pcre:!"/{WORDS}=MARKER-x/";',
    "lookahead": rf'{BODY} pcre:"/{WORDS}=(?!MARKER-x)MARKER-./";',
    "named-capture": rf'{BODY} pcre:"/({WORDS})=MARKER-\d/, flow:field";',
    "back-reference": rf'{BODY} pcre:"/{WORDS}=MA(R)KE\1-\d/";',
}


def post(body):
    head = b"POST / HTTP/1.1\r\nHost: www.example\r\nContent-Length: %d\r\n\r\n" % len(body)
    return Conversation().open().send(head + body).frames


def form(size, last):
    return b"note=" + (b"an ordinary sentence typed in a form field " * 2000)[:size] + b"&name=MARKER-" + last


def check(weir, options, forbidden, harmless):
    rule = f"drop http any any -> any any ({options} sid:1;)"
    for frames, sids in ((forbidden, [1]), (harmless, [])):
        run = weir(rule, frames, inline=True)
        assert (run.sids, run.counters["match.work_limit"]) == (sids, 0)
        assert run.forwarded == (frames[:-2] if sids else frames)


@pytest.mark.parametrize("name", FORMS)
def test_a_form_field(weir, name):
    check(weir, FORMS[name], post(form(60, b"7")), post(form(60, b"x")))


@pytest.mark.parametrize("name", [name for name in FORMS if name not in ("led", "relative")])
def test_a_long_body(weir, name):
    options = FORMS[name].replace('content:"note=";', "")
    check(weir, options, post(form(65000, b"7")), post(form(65000, b"x")))


def test_pcrexform_keeps_the_group(weir):
    def get(last):
        return Conversation().open().send(b"GET / HTTP/1.1\r\nUser-Agent: %s\r\n\r\n" % form(60, last)).frames

    options = rf'http.user_agent; pcrexform:"{WORDS}=MARKER-(.)"; bsize:1; content:"7";'
    check(weir, options, get(b"7"), get(b"x"))


@pytest.mark.parametrize("keyword", ['pcre:"/(a)?%s=(?(1)a|M)/";', 'pcrexform:"(a)?%s=(?(1)a|M)"; content:"ab";'])
def test_what_no_method_decides_is_counted(weir, keyword):
    frames = Conversation().open().send(b"GET / HTTP/1.1\r\nUser-Agent: %s\r\n\r\n" % form(60, b"7")[5:]).frames
    run = weir(f"alert http any any -> any any (http.user_agent; {keyword % WORDS} sid:1;)", frames)
    assert run.sids == [] and run.counters["uninspected.rule_budget"]
