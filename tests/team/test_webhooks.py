import json
import threading
import time
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from tests.contract.checks import problem
from tests.install import CHROME, eventually
from tests.receiver import Receiver
from tests.team.spaces import hop_id_of

LINK_EVENTS = ("link.created", "link.updated", "link.deleted")


def import_clicks(space, code, count, first=0):
    times = (datetime.fromtimestamp(1_700_000_000 + n, UTC) for n in range(first, first + count))
    lines = [json.dumps({"code": code, "time": t.isoformat(), "user_agent": CHROME}) for t in times]
    assert space.api.post("/clicks", data="\n".join(lines)).json()["accepted"] == count


def test_each_event_arrives_signed_and_in_order(site, space, new_space, receiver):
    space.shorten()
    hook = space.hook(receiver, *LINK_EVENTS, "link.clicked", "conversion.created")
    link = space.shorten("https://example.com/1", track_conversions=True)
    path = f"/urls/{link['code']}"
    site.visit(new_space().shorten()["code"])
    site.visit(link["code"], agent="curl/8")
    sale = space.convert(hop_id_of(site.visit(link["code"])), amount=5, currency="EUR").json()
    space.api.ok("PATCH", path, {"long_url": "https://example.com/2"})
    space.api.ok("DELETE", path)

    events = receiver.wait_for(5, hook["secret"])
    created, updated, deleted = (e for e in events if e["type"] in LINK_EVENTS)
    assert (created["type"], updated["type"], deleted["type"]) == LINK_EVENTS
    assert (created["data"]["long_url"], created["data"]["id"]) == (link["long_url"], link["id"])
    assert updated["data"]["changes"]["long_url"]["to"] == "https://example.com/2"
    data = {event["type"]: event["data"] for event in events}
    assert [data["link.clicked"]] == space.api.ok("GET", "/clicks")["items"]
    assert data["conversion.created"] == sale
    assert [r.headers["webhook-id"] for r in receiver.requests] == [e["id"] for e in events]
    shown = space.api.get("/webhooks").text + space.api.get("/audit").text
    assert hook["secret"] not in shown


def test_filters(site, space):
    tagged, chosen = space.shorten(tags=["wanted"]), space.shorten()
    with Receiver() as by_tag, Receiver() as by_link:
        space.hook(by_tag, "link.updated", "link.clicked", tag="wanted")
        space.hook(by_link, "link.updated", "link.clicked", code=chosen["code"])
        for link in (space.shorten(), tagged, chosen):
            site.visit(link["code"])
            space.api.ok("PATCH", f"/urls/{link['code']}", {"title": "x"})
        space.counted(3)
        for listener, link in ((by_tag, tagged), (by_link, chosen)):
            assert [e["data"]["code"] for e in listener.wait_for(2)] == [link["code"]] * 2


def test_a_failure_is_retried_under_its_id_and_holds_up_no_other(space, receiver):
    free = threading.Event()
    with Receiver(lambda _: free.wait(10) and 200) as slow, Receiver() as quick:
        receiver.answer = lambda _: 500
        failing = space.hook(receiver, "link.created")
        space.hook(slow, "link.created"), space.hook(quick, "link.created")
        codes = [space.shorten()["code"] for _ in range(3)]
        quick.wait_for(3)
        assert not slow.requests
        free.set()
        eventually(lambda: len(receiver.requests) > 1)
        assert space.api.ok("GET", f"/webhooks/{failing['id']}")["failing_since"]
        receiver.answer = lambda _: 200
        assert [event["data"]["code"] for event in receiver.wait_for(3)] == codes
    assert len({r.headers["webhook-id"] for r in receiver.requests[:-2]}) == 1
    path = f"/webhooks/{failing['id']}"
    eventually(
        lambda: len(space.api.ok("GET", f"{path}/deliveries")["items"]), len(receiver.requests)
    )
    assert space.api.ok("GET", path)["failing_since"] is None


def test_a_batch_stays_the_same_while_it_is_retried(space, receiver):
    code, receiver.answer = space.shorten()["code"], lambda _: 503
    hook = space.hook(receiver, "link.clicked", batch_size=1000)
    import_clicks(space, code, 10)
    eventually(lambda: receiver.requests)
    import_clicks(space, code, 2500, first=10)
    tries = len(receiver.requests)
    eventually(lambda: len(receiver.requests) > tries)
    receiver.answer = lambda _: 200
    events = receiver.wait_for(2510, hook["secret"])
    assert len({event["id"] for event in events}) == 2510
    assert len({(r.headers["webhook-id"], r.body) for r in receiver.requests[:-3]}) == 1


def test_a_paused_webhook_warns_and_then_goes_on_from_where_it_stopped(site, space, receiver):
    receiver.answer = lambda _: 410
    path = f"/webhooks/{space.hook(receiver, 'link.created', 'link.clicked')['id']}"

    def warned(api):
        return "webhook_paused" in api.get("/status").text

    code = space.shorten()["code"]
    eventually(lambda: warned(space.api))
    assert not warned(site.api) and "410" in space.api.ok("GET", path)["paused"]
    site.visit(code)
    space.counted(1)
    assert len(receiver.requests) == 1
    receiver.answer = lambda _: 200
    space.api.ok("PATCH", path, {"paused": False})
    assert {event["type"] for event in receiver.wait_for(2)} == {"link.created", "link.clicked"}
    eventually(lambda: warned(space.api), False)


def test_a_test_a_replay_and_a_rotation(site, space, receiver):
    began = datetime.now(UTC).isoformat()
    site.visit(space.shorten()["code"])
    space.counted(1)
    hook = space.hook(receiver, "link.created", "link.clicked")
    path = f"/webhooks/{hook['id']}"
    assert space.api.ok("POST", f"{path}/test")["status"] == 204
    space.api.ok("POST", f"{path}/replay", {"since": began})
    receiver.wait_for(3)
    eventually(lambda: len(space.api.ok("GET", f"{path}/deliveries")["items"]), 3)
    *real, test = space.api.ok("GET", f"{path}/deliveries")["items"]
    new = space.api.ok("POST", f"{path}/rotate")["secret"]
    for delivery in real:
        space.api.ok("POST", f"{path}/replay", {"delivery_id": delivery["id"]})
        again = receiver.requests[-1]
        assert again.headers["webhook-id"] == delivery["message_id"]
        assert all(
            Webhook(each).verify(again.body, again.headers) for each in (new, hook["secret"])
        )
    with pytest.raises(WebhookVerificationError):
        Webhook(new).verify(again.body + b" ", again.headers)
    problem(space.api.post(f"{path}/replay", json={"delivery_id": test["id"]}), 404)


def test_slack_gets_text_that_cannot_ping_a_channel(site, space, receiver):
    words = "--workspace", space.slug, "webhooks"
    site.run(*words, "add", receiver.url, "--event", "conversion.created", "--format", "slack")
    click_id = hop_id_of(site.visit(space.shorten(track_conversions=True)["code"]))
    space.convert(click_id, event="<!channel>", amount=1999, currency="EUR")
    [message] = receiver.wait_for(1)
    assert "19.99 EUR" in message["text"] and message["text"].endswith("&lt;!channel&gt;")
    assert receiver.url in site.run(*words, "list").stdout


def test_an_address_that_is_not_allowed_is_refused_as_it_is_typed(space):
    with Receiver(host="127.0.0.2") as private:
        for url in (private.url, private.url.replace("127.0.0.2", "2130706434"), "ftp://a", "a"):
            problem(space.api.post("/webhooks", json={"url": url, "events": ["link.created"]}), 422)


def test_a_dead_destination_is_marked_told_of_and_cleared(site, space, new_space, receiver):
    statuses = {"/gone": 404, "/fine": 200, "/shy": 403, "/once": 404, "/unasked": 404}

    def answer(handler):
        return (
            405 if handler.command == "HEAD" and handler.path == "/fine" else statuses[handler.path]
        )

    with Receiver(answer) as target:
        new_space().shorten(f"{target.url}/unasked")
        links = {name: space.shorten(f"{target.url}/{name}") for name in ("gone", "fine", "shy")}
        space.shorten(f"{target.url}/once", max_clicks=1)
        space.hook(receiver, "link.broken")
        time.sleep(0.5)
        assert not target.requests
        space.api.ok("PATCH", f"/workspaces/{space.slug}", {"check_destinations": True})
        [event] = receiver.wait_for(1)
        assert event["data"]["id"] == links["gone"]["id"] and "404" in event["data"]["broken"]
        assert sum((r.method, r.path) == ("GET", "/gone") for r in target.requests) >= 3
        [listed] = space.api.ok("GET", "/urls", state="broken")["items"]
        assert listed["id"] == links["gone"]["id"]
        assert site.visit(listed["code"]).status_code == 302
        statuses["/gone"] = 200
        eventually(lambda: space.api.ok("GET", "/urls", state="broken")["items"], [])
        space.api.ok("PATCH", f"/workspaces/{space.slug}", {"check_destinations": False})
    assert {r.path for r in target.requests} == {"/gone", "/fine", "/shy"}
    times = [request.time for request in target.requests]
    assert min(later - earlier for earlier, later in pairwise(times)) > 0.03
