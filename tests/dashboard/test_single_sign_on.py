"""Against a real provider, npm's oidc-provider, in a browser."""

import json
import secrets
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.dashboard.browsing import Client, text_of
from tests.install import Install, eventually, free_port, is_listening
from tests.servers import node_packages

ROLES = "it=admin,marketing=edit,partners=agency:read"


@pytest.fixture(scope="module")
def company(browser, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("sso"), free_port()
    settings = {"ISSUER": f"http://127.0.0.1:{port}", "CLIENT_ID": "hopcount", "ROLES": ROLES}
    settings |= {"CLIENT_SECRET": "a secret", "DOMAINS": "example.com, @Example.org"}
    with Install(folder, WORKERS=1, **{f"OIDC_{k}": v for k, v in settings.items()}) as install:
        install.people = folder / "people.json"
        callback = f"{install.api_url}/sign-in/sso/callback"
        script = Path(__file__).with_name("provider.mjs")
        command = ["node", script, node_packages(), str(port), callback, install.people]
        install.start().api.ok("POST", "/workspaces", {"slug": "agency"})
        with Client(install) as early:
            assert "cannot be used" in text_of(early.get("/sign-in/sso"))
        with subprocess.Popen(command) as provider:
            try:
                eventually(lambda: is_listening(port))
                yield install
            finally:
                provider.kill()
        assert "Traceback" not in install.log, install.log


@pytest.fixture
def email():
    return f"p{secrets.token_hex(4)}@example.com"


@pytest.fixture
def arrive(browser, company):
    """Signs in at the provider, in a new browser, and returns its page."""
    contexts = []

    def arrive(email, *groups, verified=True, login=None, at="/"):
        login = login or email
        claims = {"email": email, "email_verified": verified, "groups": groups, "name": "Sample"}
        company.people.write_text(json.dumps({login: claims}))
        contexts.append(browser.new_context())
        page = contexts[-1].new_page()
        page.goto(company.api_url + at)
        page.get_by_role("link", name="single sign-on").click()
        page.locator("[name=login]").fill(login)
        page.locator("[name=password]").fill("any")
        page.get_by_role("button", name="Sign-in").click()
        page.get_by_role("button", name="Continue").click()
        page.wait_for_url(f"{company.api_url}/**")
        return page

    yield arrive
    for context in contexts:
        context.close()


def roles(company, email):
    return {
        slug: member["role"]
        for slug in ("default", "agency")
        for member in company.api.ok("GET", "/members", workspace=slug)["items"]
        if member["email"] == email
    }


def refused(page, words):
    expect(page.get_by_role("alert")).to_contain_text(words)
    assert page.request.get(page.url.split("/sign-in")[0]).url.endswith("/sign-in")


def test_roles_follow_the_claim(company, arrive, email):
    page = arrive(email, "marketing", "partners", "other", at="/analytics?range=7d")
    expect(page.get_by_role("heading", name="Analytics")).to_be_visible()
    assert "range=7d" in page.url
    assert roles(company, email) == {"default": "edit", "agency": "read"}
    arrive(email, "partners")
    assert roles(company, email) == {"agency": "read"}
    refused(arrive(email), "in no workspace")
    assert roles(company, email) == {}
    expect(arrive(email, "it").get_by_role("link", name="Abuse")).to_be_visible()


def test_a_removed_member_is_signed_out_and_no_claim_brings_them_back(company, arrive, email):
    page = arrive(email, "marketing")
    company.api.ok("DELETE", f"/members/{email}")
    page.reload()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    refused(arrive(email, "marketing"), "in no workspace")


def test_only_allowed_domains_get_in(arrive):
    for address in ("a@example.net", "a@sub.example.com", "a@notexample.com"):
        refused(arrive(address, "it"), "cannot use single sign-on")
    expect(arrive("a@example.org", "marketing").get_by_label("Long URL")).to_be_visible()


def test_an_unverified_address_takes_over_nothing(company, arrive, email):
    url = company.api.ok("POST", "/invitations", {"email": email, "role": "manage"})["url"]
    refused(arrive(email, "it", verified=False), "not verified")
    owner = Client(company).join(url)
    refused(arrive(email, "it", verified=False), "not verified")
    assert owner.is_signed_in and roles(company, email) == {"default": "manage"}


def test_whoever_made_an_account_under_an_address_loses_it_to_its_owner(company, arrive, email):
    invitation = {"email": email, "role": "read"}
    url = company.api.ok("POST", "/invitations", invitation, workspace="agency")["url"]
    squatter = Client(company).join(url)
    expect(arrive(email, "marketing").get_by_label("Long URL")).to_be_visible()
    assert not squatter.is_signed_in
    assert squatter.fill("/sign-in", email=email, password="a long passphrase").status_code == 401
    refused(arrive(email, "marketing", login="a successor"), "another identity")


def test_an_invited_person_needs_no_claim(company, arrive, email):
    company.api.ok("POST", "/invitations", {"email": email, "role": "write"}, workspace="agency")
    expect(arrive(email).get_by_label("Long URL")).to_be_visible()
    assert roles(company, email) == {"agency": "write"}


def test_a_callback_works_only_in_the_browser_that_began_it(company):
    with Client(company) as one, Client(company) as other:
        address = one.get("/sign-in/sso").headers["Location"]
        assert "code_challenge_method=S256" in address and "nonce=" in address
        query = {"state": address.partition("state=")[2].partition("&")[0], "code": "made up"}
        assert other.get("/sign-in/sso/callback", params=query).status_code == 403
        assert one.get("/sign-in/sso/callback", params=query).status_code == 401
        assert not one.is_signed_in
