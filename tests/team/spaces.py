"""A workspace of a test's own."""

import re
import secrets
from io import BytesIO

from PIL import Image

from tests.dashboard.browsing import Client
from tests.install import Api, eventually


def hop_id_of(response):
    return re.search("[?&]hop_id=([^&#]+)", response.headers["Location"])[1]


def picture(kind="png", size=(64, 40), **options):
    Image.new("RGB", size, "#d02020").save(file := BytesIO(), kind, **options)
    return file.getvalue()


def new_email():
    return f"p{secrets.token_hex(4)}@example.com"


class Space:
    def __init__(self, site, slug):
        self.site, self.slug = site, slug
        self.admin = Api(site.api_url, site.key)
        self.admin.params = {"workspace": slug}
        self.api = self.key("manage")

    def key(self, role, name=None, **fields):
        new = {"name": name or f"{role}-{secrets.token_hex(4)}", "role": role, **fields}
        issued = self.site.api.ok("POST", "/keys", new | {"workspace": self.slug})
        api = Api(self.site.api_url, issued["key"])
        api.name, api.secret = issued["name"], issued["key"]
        return api

    def shorten(self, long_url="https://example.com/", **fields):
        return self.api.ok("POST", "/urls", {"long_url": long_url, **fields})

    def invite(self, email, role="write"):
        return self.admin.ok("POST", "/invitations", {"email": email, "role": role})["url"]

    def person(self, role="write", email=None):
        """Signed in."""
        client = Client(self.site)
        client.email = email or new_email()
        return client.join(self.invite(client.email, role))

    def sql(self, query):
        return self.api.ok("POST", "/sql", {"query": query})["rows"]

    def convert(self, click_id=None, **fields):
        body = {"id": secrets.token_hex(6), "event": "sale", "click_id": click_id, **fields}
        return self.api.post("/conversions", json=body)

    def hook(self, receiver, *events, **fields):
        return self.api.ok("POST", "/webhooks", {"url": receiver.url, "events": events, **fields})

    def counted(self, clicks):
        eventually(lambda: self.api.ok("GET", "/stats")["clicks"], clicks, seconds=60)
