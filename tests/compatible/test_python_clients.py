"""Clients for YOURLS, and one that is generated from our own document. All run unchanged."""

import json
import os
import subprocess
from xml.etree import ElementTree

import pytest
import requests

from tests.contract.checks import settle
from tests.install import eventually
from tests.servers import python_clients

URL = "https://example.com/"

_YOURLS = """
import json, sys, pyourls3, yourls
api, key, code, url = sys.argv[1:]
one = yourls.YOURLSClient(f"{api}/yourls-api.php", signature=key)
other = pyourls3.Yourls(api, key=key)
def refusal(call, *values):
    try:
        call(*values)
    except Exception as error:
        return type(error).__name__
made, second = one.shorten(url + "new", title="Café"), other.shorten(url + "2", keyword=code + "2")
[top], stats = one.stats("top", 1)
print(json.dumps([
    [made.title, one.expand(made.shorturl), other.expand(second["shorturl"])],
    [one.url_stats(code).clicks, other.url_stats(code)["clicks"], top.url, stats.total_clicks],
    [one.stats("last", 1)[0][0].url, one.db_stats().total_clicks, other.stats()["total_clicks"]],
    [refusal(one.shorten, "data:"), refusal(one.expand, "none"), refusal(other.expand, "none")],
    [refusal(other.shorten, url, code), refusal(pyourls3.Yourls, api, None, None, "hc_wrong")],
]))
"""
_GENERATED = """
import sys
from ours import AuthenticatedClient, models
from ours.api.default import create_link, get_link, query_history
client = AuthenticatedClient(*sys.argv[1:])
link = create_link.sync(client=client, body=models.NewLink(long_url="https://example.com/"))
print(get_link.sync(link.code, client=client).long_url)
print(get_link.sync("no-such-link", client=client).code)
print(query_history.sync(client=client, body=models.Sql(query="SELECT [1, 2], 'a'")).rows)
"""


def run(script, *arguments, **options):
    command = [python_clients() / "python", "-c", script, *arguments]
    return subprocess.check_output(command, text=True, env={"no_proxy": "*"}, **options)


@pytest.mark.servers
def test_both_clients_of_yourls(site, space):
    code = space.shorten(URL)["code"]
    settle()
    site.visit(code)
    eventually(lambda: space.api.ok("GET", "/stats")["clicks"], 1)
    assert json.loads(run(_YOURLS, site.api_url, space.api.secret, code, URL)) == [
        ["Café", f"{URL}new", f"{URL}2"],
        [1, 1, URL, 1],
        [f"{URL}2", 1, 1],
        ["YOURLSNoURLError", "YOURLSHTTPError", "Pyourls3APIError"],
        ["Pyourls3APIError", "Pyourls3APIError"],
    ]
    assert space.api.secret not in site.log


def test_the_other_formats_of_yourls_and_who_may_ask(site, space, new_space):
    def ask(key=space.api.secret, **asked):
        return requests.get(
            f"{site.api_url}/yourls-api.php", {"signature": key, **asked}, timeout=30
        )

    short_url = ask(action="shorturl", url=f"{URL}?a&b", title="<b>", format="simple").text
    found = ElementTree.fromstring(ask(action="expand", shorturl=short_url).text)
    assert (found.findtext("longurl"), found.findtext("title")) == (f"{URL}?a&b", "<b>")
    assert ask(action="version", format="json").json()["version"]
    assert ask(action="nothing").status_code == 400
    assert ask(space.key("read").secret, action="shorturl", url=URL).status_code == 403
    stranger = new_space().api.secret
    assert ask(stranger, action="expand", shorturl=short_url).status_code == 404
    assert "links" not in ask(stranger, action="stats", limit=5, format="json").json()


@pytest.mark.servers
def test_a_generated_client(site, space, tmp_path):
    (tmp_path / "api.json").write_bytes(site.api.get("/openapi.json").content)
    program = python_clients() / "openapi-python-client"
    options = ["--path=api.json", "--meta=none", "--output-path=ours"]
    environ = os.environ | {"PATH": str(python_clients())}
    done = subprocess.run(
        [program, "generate", *options], cwd=tmp_path, env=environ, capture_output=True, text=True
    )
    assert done.returncode == 0 and "Unable to" not in done.stdout + done.stderr, done
    printed = run(_GENERATED, site.api_url, space.api.secret, cwd=tmp_path)
    assert printed.splitlines() == [URL, "not_found", "[[[1, 2], 'a']]"]


def test_a_plain_answer(site, space):
    answer = space.api.post("/urls", json={"long_url": URL}, headers={"Accept": "text/plain"})
    assert answer.text == space.api.ok("GET", "/urls")["items"][0]["short_url"]
