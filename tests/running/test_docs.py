"""The manual's examples run, and its tables are complete."""

import re
import shutil
import subprocess
from dataclasses import fields
from pathlib import Path

import pytest

from api.app import ENDPOINTS
from hopcount.settings import Settings
from tests.contract.checks import settle
from tests.install import HOPCOUNT, ROOT, Install, breakdown, eventually, free_port
from tests.proxy import nginx

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page(name), re.S | re.M)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Install(tmp_path_factory.mktemp("site"), BASE_URL="https://go.example.com") as install:
        yield install.start()


@pytest.mark.parametrize("name", ["api.md", "campaigns.md", "operating.md", "teams.md"])
def test_shell_examples(fresh, name):
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    site = fresh.start(BASE_URL="https://go.example.com", WORKERS=1)
    environ = site.environ() | {"API": site.api.base, "KEY": site.key, "no_proxy": "*"}
    environ["PATH"] = f"{Path(HOPCOUNT).parent}:{environ['PATH']}"
    function = blocks("api.md", "sh")[0].partition("}\n")[0] + "}"
    script = "\n".join([function, *blocks(name, "sh")])
    run = subprocess.run(
        ["sh", "-ec", script], env=environ, cwd=site.folder, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    assert "https://go.example.com/" in run.stdout


@pytest.mark.servers
def test_the_nginx_example_passes_on_the_domain_and_the_country(site, tmp_path):
    [server], port = blocks("operating.md", "nginx"), free_port()
    server = server.replace("listen 80", f"listen 127.0.0.1:{port}")
    server = server.replace("http://127.0.0.1:8080", site.url)
    site.api.ok("POST", "/domains", {"name": "second.example"})
    settle()
    longest = "https://example.com/" + "a" * 8172
    code = site.shorten(longest, domain="second.example")["code"]
    headers = {"Host": "second.example", "Cookie": "a=" + "b" * 9000}
    with nginx(tmp_path, f"events {{}} http {{ {server} }}", port):
        # The test stands where a CDN would, as it can reach nginx only from loopback.
        response = site.visit(
            code, ip="81.2.69.142", headers=headers, through=f"http://127.0.0.1:{port}"
        )
    assert response.headers["Location"] == longest
    assert breakdown(site.counted(code, 1, domain="second.example"), "country") == {"GB": 1}


def test_a_proxy_that_sends_no_address_raises_the_warning(fresh):
    code = fresh.start(BASE_URL="https://go.example.com", WORKERS=1).shorten()["code"]
    for _ in range(20):
        fresh.visit(code)
    eventually(lambda: "X-Forwarded-For" in str(fresh.api.ok("GET", "/status")))


def test_every_setting_is_documented():
    documented = re.findall(r"^\| `([A-Z_]+)`( †)? \|", page("configuration.md"), re.M)
    assert {(name.lower(), bool(mark)) for name, mark in documented} == {
        (setting.name, setting.metadata["secret"]) for setting in fields(Settings)
    }


def test_every_route_is_documented():
    documented = set(re.findall(r"`([A-Z]+ /[^`]*)`", page("api.md").split("## A link's")[0]))
    assert documented == {f"{e.method} {e.path.removeprefix('/api/v1')}" for e in ENDPOINTS}


@pytest.mark.parametrize("source", PAGES, ids=lambda path: path.name)
def test_links_and_file_names_lead_somewhere(source):
    text = source.read_text()
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = source.parent / file if file else source
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
    for name in re.findall(r"`(\w+/[\w/]+\.(?:py|yml|conf|xml|sql))`", text):
        assert (ROOT / name).exists(), name


def test_a_proxy_can_give_the_address_and_the_country_in_headers_of_its_own(fresh):
    fresh.start(ADDRESS_HEADER="X-Real-IP", COUNTRY_HEADER="CF-IPCountry", WORKERS=1)
    code = fresh.shorten(rules=[{"countries": ["JP"], "url": "https://example.com/jp"}])["code"]
    for country, location in (("XX", "https://example.com/"), ("jp", "https://example.com/jp")):
        headers = {"X-Real-IP": "81.2.69.142", "CF-IPCountry": country}
        assert fresh.visit(code, ip="8.8.8.8", headers=headers).headers["Location"] == location
    assert breakdown(fresh.counted(code, 2), "country") == {"GB": 1, "JP": 1}
