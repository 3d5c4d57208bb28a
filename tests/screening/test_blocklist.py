import os
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from links.screening.blocklist import Blocklist
from links.screening.blocklist_lines import entries
from links.screening.canonical import canonical
from links.screening.safe_browsing_messages import expressions
from links.screening.screen import Screen
from schemas.problems import Unreadable

LIST = """\
# A comment with the word comment.example
! Title: adblock.example
[Adblock Plus 2.0]
; another

Plain.Example
  padded.example\t
noted.example # since May
tight.example#since May
dotted.example.
*.wild.example
.leading.example
bücher.example
xn--mnchen-3ya.example
127.0.0.1 localhost localhost.localdomain
255.255.255.255\tbroadcasthost
::1 ip6-localhost ip6-loopback
fe80::1%lo0 localhost
0.0.0.0 0.0.0.0
0.0.0.0 hosts.example second.example # both
127.0.0.1\ttabbed.example
||filter.example^
||whole.example^$all
||shared.example/bad/file.exe^$all
||tracker.example^$third-party
@@||excepted.example^
cosmetic.example##.banner
||zip^
203.0.113.9
2001:db8::9
http://198.51.100.7:8080/bin.sh
https://shared.example/Phish/
https://shared.example/a b/café
https://drive.example/uc?export=download&id=BAD
https://front.example/
https://uploads.example/#!bad
https://shared.example/login#victim@mail.example
shared.example/no-scheme
"3","2026-01-02 03:04:05","http://shared.example/x,y","online","https://tracker.example/url/3/"
"""

LISTED = [
    *(
        f"https://{name}.example/any?thing"
        for name in (
            *("plain", "a.b.plain", "padded", "noted", "tight", "dotted", "x.wild", "leading"),
            *("xn--bcher-kva", "münchen", "hosts", "second", "tabbed", "filter", "whole", "front"),
        )
    ),
    "https://files.zip/",
    "HTTP://PLAIN.EXAMPLE",
    "https://plain.example./",
    "https://.plain..example../",
    "https://plain.example:8443/",
    "https://%70lain%2Eexample/",
    "https://\uff50lain\u3002example/",
    "https://plain.example\\@other.example/",
    "https://" + "a." * 300 + "plain.example/",
    "myapp://PLAIN.example/open",
    "http://203.0.113.9/",
    "http://3405803785/",
    "http://0xcb.0.0x71.9/",
    "http://0313.0.28937./",
    "http://3405803785../",
    "http://[::ffff:203.0.113.9]/",
    "http://[64:ff9b::cb00:7109]/",
    "http://[2001:0DB8:0:0::9]:81/",
    "https://198.51.100.7/bin.sh",
    "https://shared.example/bad/file.exe",
    "https://shared.example/phish",
    "https://www.shared.example/PHISH/step/2?utm_source=x#top",
    "https://shared.example/ok/../phish/",
    "https://shared.example//./phish",
    "https://shared.example/ok/%252e%252e/phish",
    "https://shared.example/%70hish",
    "https://shared.example/%25%37%30hish",
    "https://shared.example\\phish",
    "https://shared.example/phish/" + "a/" * 500,
    "https://shared.example/a%20b/caf%c3%a9",
    "https://drive.example/uc?export=download&id=BAD",
    "https://drive.example/uc?export=download&id=%42AD&x=1",
    "https://uploads.example/#!bad",
    "https://shared.example/login",
    "https://shared.example/no-scheme",
    "https://shared.example/x,y",
]

CLEAN = [
    *(
        f"https://{name}.example/"
        for name in (
            *("comment", "adblock", "notplain", "tracker", "excepted", "cosmetic", "shared"),
            *("drive", "uploads"),
        )
    ),
    "https://plain.example.org/",
    "https://other.example/?next=https://plain.example/",
    "http://localhost:3000/",
    "http://127.0.0.1/",
    "http://203.0.113.90/",
    "http://198.51.100.7/",
    "https://shared.example/phishing-advice",
    "https://drive.example/uc?export=download&id=BADGE",
    "https://uploads.example/#!good",
    "mailto:someone@plain.example",
]


def lists(blocklist, url):
    return blocklist.lists(canonical(url))


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-8", "\r")]
)
async def test_every_format_and_every_respelling(tmp_path, caplog, encoding, newline):
    file = tmp_path / "bad.txt"
    file.write_text(LIST, encoding, newline=newline)
    listed = await Screen([Blocklist(file)]).listed(LISTED + CLEAN)
    assert listed == dict.fromkeys(LISTED, "On the blocklist bad.txt")
    assert not caplog.records


async def test_a_screen_with_no_lists_lists_nothing():
    assert await Screen().listed(LISTED) == {}


@pytest.mark.parametrize(
    "line", ["domain", "10.0.0.0/8", "two words", "ads*.example", "1,2", "<p>"]
)
def test_an_unreadable_line_is_skipped_and_reported(tmp_path, caplog, line):
    file = tmp_path / "list"
    file.write_bytes(f"a.example\n{line}\nb.example\n".encode() + b"# caf\xe9\n")
    blocklist = Blocklist(file)
    assert lists(blocklist, "https://a.example/") and lists(blocklist, "https://b.example/")
    assert "skipped 1 of its lines as unreadable, first line 2" in caplog.text


def test_a_file_in_another_encoding_is_refused(tmp_path):
    (tmp_path / "list").write_text("a.example\r\nb.example\r\n", "utf-16")
    with pytest.raises(Unreadable, match="UTF-8"):
        Blocklist(tmp_path / "list")


def test_changes_are_read_and_failures_keep_the_last_contents(tmp_path, caplog):
    file = tmp_path / "list"
    file.write_text("a.example")
    blocklist, before = Blocklist(file), file.stat()
    assert not blocklist.refresh()

    (tmp_path / "new").write_text("b.example")
    os.utime(tmp_path / "new", ns=(before.st_atime_ns, before.st_mtime_ns))
    (tmp_path / "new").replace(file)
    assert blocklist.refresh()
    assert not lists(blocklist, "https://a.example/")

    for spoil in (lambda: file.write_text("<html>\n<h1>Bad gateway</h1>"), file.unlink):
        spoil()
        assert not blocklist.refresh() and not blocklist.refresh()
        assert lists(blocklist, "https://b.example/")
    assert caplog.text.count("keeps its last contents") == 2

    file.write_text("c.example")
    assert blocklist.refresh() and lists(blocklist, "https://c.example/")


def test_an_entry_takes_a_few_bytes(tmp_path):
    (tmp_path / "list").write_text("".join(f"site-{n}.example\n" for n in range(50_000)))
    tracemalloc.start()
    try:
        blocklist = Blocklist(tmp_path / "list")
        assert tracemalloc.get_traced_memory()[1] < 16 * 50_000
    finally:
        tracemalloc.stop()
    found = [n for n in range(45_000, 55_000) if lists(blocklist, f"http://site-{n}.example/")]
    assert found == list(range(45_000, 50_000))


PIECES = st.lists(st.sampled_from([*'ab.%/?#&:@[]\\ é|^$,"', "25", "2e", "..", "0x1", "::1"]))


@given(PIECES.map("".join), st.sampled_from(["", "http://", "https://a.example/", "app://"]))
def test_any_text_is_read_or_refused(rest, start):
    if url := canonical(start + rest):
        assert 0 < len(expressions(url)) <= 30
        assert url.path.startswith("/") and "//" not in url.path and "/../" not in url.path
    try:
        assert all(entry.host for entry in entries(start + rest))
    except ValueError as error:
        assert type(error) is ValueError
