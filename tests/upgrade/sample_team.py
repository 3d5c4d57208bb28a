"""The sample's second workspace, with a person, a sale and a campaign."""

from tests.dashboard.browsing import PASSWORD
from tests.install import eventually
from tests.team.spaces import Space, hop_id_of, picture
from tests.upgrade.questions import call, page, sign_in, visit

EMAIL = "editor@example.com"
DOMAIN = "agency.example.net"
SALE = {"id": "order-1", "event": "sale", "customer_id": "c-1", "amount": 1999, "currency": "EUR"}
_LISTS = ("/urls", "/tags", "/domains", "/members", "/presets", "/queries", "/webhooks")
_QUERIES = (
    "SELECT event, amount, currency, utm_source FROM conversions ORDER BY amount",
    "SELECT url FROM destinations ORDER BY url",
)


def fill(install):
    """Returns its questions, by step."""
    install.api.ok("POST", "/workspaces", {"slug": "agency", "name": "Agentur Müller"})
    space = Space(install, "agency")
    api, image = space.api, space.api.post("/images", data=picture()).json()
    space.person("edit", EMAIL).close()
    api.ok("POST", "/domains", {"name": DOMAIN, "asset_links": [{"relation": []}]})
    api.ok("POST", "/presets", {"name": "Newsletter", "utm_source": "news"})
    api.ok("POST", "/queries", {"name": "Sales", "query": _QUERIES[0]})
    card = {"title": "An offer", "image_url": image["url"]}
    space.shorten(custom_alias="tracked", tags=["offer"], track_conversions=True, card=card)
    api.ok("PATCH", "/urls/tracked", {"long_url": "https://example.com/second"})
    share = api.ok("POST", "/shares", {"code": "tracked"})
    hook = api.ok("POST", "/webhooks", {"url": "http://127.0.0.1:9/", "events": ["link.broken"]})
    api.ok("PATCH", f"/webhooks/{hook['id']}", {"paused": True})

    sale = SALE | {"click_id": hop_id_of(install.visit("tracked?utm_source=news"))}
    api.ok("POST", "/conversions", [sale, sale | {"id": "back-1", "event": "refund", "amount": 5}])
    eventually(lambda: [row[-1] for row in space.sql(_QUERIES[0])], ["news"] * 2)

    key, another = api.secret, {"id": "order-2", "customer_id": "c-2", "time": _time_of_sale(api)}
    return {
        "stored": [
            call("GET", "/workspaces"),
            *(call("GET", path, key) for path in (*_LISTS, "/conversions", "/audit")),
            call("GET", "/urls/tracked/history", key),
            *(call("POST", "/sql", key, json={"query": query}) for query in _QUERIES),
        ],
        "repeated": [call("POST", "/conversions", key, json=sale)],
        "in use": [
            call("POST", "/conversions", key, json=sale | another),
            call("GET", "/urls/plain", key),
            *(sign_in(EMAIL, password) for password in ("not the passphrase", PASSWORD)),
            page(share["url"].removeprefix(install.api_url)),
            visit(image["url"].split("/", 3)[3]),
            visit("tracked", agent="Slackbot-LinkExpanding 1.0"),
            visit(".well-known/assetlinks.json", headers={"Host": DOMAIN}),
        ],
    }


def _time_of_sale(api):
    return api.ok("GET", "/conversions")["items"][0]["time"]
