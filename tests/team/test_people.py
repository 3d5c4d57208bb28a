import re
from concurrent.futures import ThreadPoolExecutor

from tests.contract.checks import problem
from tests.dashboard.browsing import PASSWORD, Client, text_of, token_in
from tests.install import eventually
from tests.team.spaces import new_email


def path_of(site, url):
    return url.removeprefix(site.api_url)


def test_an_invitation_makes_an_account_once(site, space):
    email = new_email()
    url = space.invite(email.upper(), "edit")
    with Client(site) as person, Client(site) as latecomer:
        assert latecomer.head(path_of(site, url)).status_code == 405
        token = token_in(latecomer.get(path_of(site, url)).text)
        assert "10 to 256" in text_of(person.fill(url, password="short"))
        person.join(url).submit("/", long_url="example.com")
        late = latecomer.post(path_of(site, url), data={"token": token, "password": "x" * 12})
        assert late.status_code == 404 and not latecomer.is_signed_in
    [link] = space.api.ok("GET", "/urls")["items"]
    assert link["created_by"] == email
    assert [m["role"] for m in space.api.ok("GET", "/members")["items"]] == ["edit"]
    assert Client(site).sign_in_as(f" {email.title()} ").is_signed_in
    problem(space.api.post("/invitations", json={"email": email}), 409)


def test_a_form_that_is_sent_twice_at_once_signs_in_either_way(site, space):
    email = new_email()
    path, browser = path_of(site, space.invite(email)), Client(site)
    form = {"token": token_in(browser.get(path).text), "email": email, "password": PASSWORD}

    def send(_):
        with Client(site) as copy:
            copy.cookies = browser.cookies.copy()
            return copy.post(path, data=form).status_code, copy.is_signed_in

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(send, range(2))) == [(303, True)] * 2


def test_an_invitation_does_not_hand_over_an_account_that_exists(site, new_space):
    home, other = new_space(), new_space()
    person = home.person("manage")
    url = other.invite(person.email, "read")
    with Client(site) as inviter:
        assert inviter.fill(url, password="my own choice").status_code == 401
        assert not inviter.is_signed_in
    assert person.get("/", params={"workspace": other.slug}).status_code == 404
    person.join(url, password="")
    assert person.submit("/", long_url="a.example", workspace=home.slug).status_code == 303
    assert person.submit("/", long_url="a.example", workspace=other.slug).status_code == 403


def test_wrong_passwords_look_alike_and_are_limited(site, space):
    person = space.person()
    with Client(site) as guesser:
        guesser.headers["X-Forwarded-For"] = "203.0.113.9"
        tries = [
            guesser.fill("/sign-in", email=email, password="not the password")
            for email in [person.email, new_email()] * 11
        ]
    assert [each.status_code for each in tries] == [401] * 20 + [429] * 2
    assert text_of(tries[0]) == text_of(tries[1]) and "not the password" not in tries[0].text
    assert Client(site).sign_in_as(person.email).is_signed_in


def test_a_reset_ends_the_old_password_and_its_sessions(site, space):
    person = space.person()
    first, second = (space.api.ok("POST", f"/members/{person.email}/reset")["url"] for _ in "12")
    assert person.is_signed_in
    assert Client(site).join(first, "another passphrase").is_signed_in
    assert not person.is_signed_in
    assert person.get(path_of(site, second)).status_code == 404
    assert person.fill("/sign-in", email=person.email, password=PASSWORD).status_code == 401


def test_a_manager_cannot_reset_their_way_into_another_workspace(site, new_space):
    home, other = new_space(), new_space()
    person = home.person()
    early = home.api.ok("POST", f"/members/{person.email}/reset")["url"]
    person.join(other.invite(person.email), password="")
    assert person.get(path_of(site, early)).status_code == 404
    problem(home.api.post(f"/members/{person.email}/reset"), 403)
    assert home.admin.post(f"/members/{person.email}/reset").ok


def test_a_removed_member_is_out_at_once_and_leaves_no_way_back(site, space):
    manager = space.person("manage")
    page = manager.submit("/people", email=new_email(), role="manage").text
    spare = re.search(r'id="new-link">([^<]+)', page)[1]
    space.api.ok("PATCH", f"/members/{manager.email}", {"role": "read"})
    assert manager.get("/people").status_code == 403
    space.api.ok("DELETE", f"/members/{manager.email}")
    assert not manager.is_signed_in
    assert manager.get(path_of(site, spare)).status_code == 404
    assert manager.fill("/sign-in", email=manager.email, password=PASSWORD).status_code == 403
    assert Client(site).join(space.invite(manager.email), "a fresh passphrase").is_signed_in


def test_a_revoked_key_takes_its_invitations_along(site, space):
    key = space.key("manage")
    url = key.ok("POST", "/invitations", {"email": new_email(), "role": "manage"})["url"]
    space.api.ok("DELETE", f"/keys/{key.name}")
    assert Client(site).get(path_of(site, url)).status_code == 404


def test_a_person_sees_and_ends_their_own_sessions(site, space):
    desk = space.person()
    phone, other = Client(site).sign_in_as(desk.email), space.person()
    [ending] = set(re.findall(r'name="end" value="([0-9a-f]+)"', desk.get("/account").text))
    other.submit("/account", end=ending)
    assert phone.is_signed_in
    desk.submit("/account", end=ending)
    assert desk.is_signed_in and not phone.is_signed_in

    phone.sign_in_as(desk.email)
    assert desk.submit("/account", current="wrong", password="x" * 12).status_code == 401
    assert desk.submit("/account", current=PASSWORD, password="x" * 12).status_code == 303
    assert desk.is_signed_in and not phone.is_signed_in


def test_no_secret_is_stored_or_logged(site, space):
    url = space.invite(new_email())
    person = Client(site).join(url, "an unusual passphrase")
    secrets = [url.rpartition("/")[2], "an unusual passphrase", *person.cookies.values()]
    files = [file.read_bytes() for file in site.data.glob("links.db*")]
    seen = [*files, site.log.encode(), space.admin.get("/audit").content]
    assert not [secret for secret in secrets for text in seen if secret.encode() in text]


def test_a_first_start_prints_a_link_that_signs_the_owner_in(fresh):
    fresh.start()
    url = eventually(lambda: re.search(r"Sign in +(\S+)", fresh.log))[1]
    with Client(fresh) as owner, Client(fresh) as later:
        assert owner.get(path_of(fresh, url)).headers["Location"] == "/"
        assert "Shorten" in owner.get("/").text
        assert later.get(path_of(fresh, url)).status_code == 404
        later.get(path_of(fresh, fresh.run("sign-in").stdout.strip()))
        assert later.is_signed_in
    fresh.stop()
    fresh.start()
    eventually(lambda: fresh.log.count("Hopcount is running"), 2)
    assert fresh.log.count("/welcome/") == 1
