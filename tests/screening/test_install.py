"""Screening as an operator meets it."""

import pytest

from tests.install import Install, eventually
from tests.screening.google import KEY, Google


@pytest.fixture(scope="module")
def google():
    with Google() as stand_in:
        yield stand_in


@pytest.fixture(scope="module")
def screened(google, tmp_path_factory):
    folder = tmp_path_factory.mktemp("screened")
    (folder / "own.txt").write_text("bad.example\n")
    (folder / "feed.txt").write_text("")
    settings = {
        "BLOCKLISTS": "own.txt, feed.txt",
        "SAFE_BROWSING_KEY": KEY,
        "SAFE_BROWSING_URL": google.url,
        "LOG_LEVEL": "debug",
    }
    with Install(folder, **settings) as install:
        yield install.start()
        assert KEY not in install.log and "Traceback" not in install.log


def refusal(response):
    assert (response.status_code, response.json()["code"]) == (422, "listed_destination")
    return response.json()


def test_a_listed_destination_is_refused_at_creation_and_edit(screened, google):
    google.list("phish.example/")
    by_file = refusal(screened.api.post("/urls", json={"long_url": "https://WWW.bad.example./"}))
    assert "own.txt" in by_file["detail"] and "Google" not in by_file["detail"]
    path = f"/urls/{screened.shorten()['code']}"
    by_google = refusal(screened.api.patch(path, json={"fallback_url": "https://phish.example/a"}))
    assert by_google["field"] == "fallback_url"
    assert "Advisory provided by Google" in by_google["detail"]


def test_a_listed_target_of_a_domain_is_refused_before_it_is_live(screened):
    new = {"name": "to.example.net", "root_url": "https://bad.example/"}
    assert refusal(screened.api.post("/domains", json=new))["field"] == "root_url"
    screened.api.ok("POST", "/domains", {"name": new["name"]})
    refusal(screened.api.patch("/domains/to.example.net", json={"not_found_url": "bad.example/x"}))


def test_a_changed_file_blocks_links_and_clears_domain_targets(screened):
    code, kept = screened.shorten("https://later.example/a")["code"], screened.shorten()["code"]
    targets = {"root_url": "https://later.example/", "not_found_url": "https://example.com/"}
    screened.api.ok("POST", "/domains", {"name": "go.example.org", **targets})
    host = {"Host": "go.example.org"}
    eventually(lambda: screened.visit("", headers=host).status_code, 302)
    assert screened.visit(code).status_code == 302

    (screened.folder / "feed.txt").write_text("||later.example^\n")
    eventually(lambda: screened.visit(code).status_code, 410)
    assert screened.api.ok("GET", f"/urls/{code}")["blocked"] == "On the blocklist feed.txt"
    eventually(lambda: screened.visit("", headers=host).status_code != 302)
    assert screened.visit("unknown", headers=host).headers["Location"] == "https://example.com/"
    assert screened.visit(kept).status_code == 302

    (screened.folder / "feed.txt").unlink()
    eventually(lambda: "keeps its last contents" in screened.log)
    refusal(screened.api.post("/urls", json={"long_url": "https://later.example/"}))


def test_a_link_made_while_google_is_down_is_caught_afterwards(screened, google):
    google.list("missed.example/")
    google.fault = 503
    code = screened.shorten("https://missed.example/")["code"]
    assert screened.visit(code).status_code == 302
    google.fault = None
    eventually(lambda: screened.visit(code).status_code, 410)
    assert "Suspected phishing" in screened.api.ok("GET", f"/urls/{code}")["blocked"]


def test_a_missing_file_stops_start_up(fresh):
    done = fresh.run("serve", check=False, BLOCKLISTS="absent.txt", WORKERS=1)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and "HOPCOUNT_BLOCKLISTS" in line and "absent.txt" in line
