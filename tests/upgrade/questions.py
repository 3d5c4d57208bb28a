"""Questions to an install, as JSON that is stored beside a release's answers to them."""

import json
import re

from tests.dashboard.browsing import Client
from tests.install import Api

# Of the install that is recorded, and of those that open its data.
SETTINGS = {
    "BASE_URL": "https://go.example.net",
    "API_KEY": "hc_sample-key-of-no-real-install",
    "WORKERS": 1,
    "KAFKA_PARTITIONS": 1,
    "OUTBOUND_NETWORKS": "127.0.0.1",
}


def call(method, path, key=None, **options):
    """To the API. `options` are those of `requests`."""
    return {"api": f"{method} {path}", "key": key, "options": options}


def get(path, **params):
    return call("GET", path, params=params)


def sql(query):
    return call("POST", "/sql", json={"query": query})


def visit(path, method="GET", **options):
    """To the short-link port. `options` are those of `Install.visit`."""
    return {"visit": f"{method} {path}", "options": options}


def page(path):
    """To the dashboard, with no session."""
    return {"page": path}


def sign_in(email, password):
    return {"page": "/sign-in", "form": {"email": email, "password": password}}


def command(*arguments):
    return {"command": [*arguments, "--json"]}


def ask(install, question):
    if "command" in question:
        return json.loads(install.run(*question["command"]).stdout)
    if "page" in question:
        with Client(install) as client:
            path, form = question["page"], question.get("form")
            return {"status": (client.fill(path, **form) if form else client.get(path)).status_code}
    if "visit" in question:
        method, path = question["visit"].split(" ")
        response = install.visit(path, method, **question["options"])
        # Which arm of a split a visitor gets is not promised across releases.
        location = re.sub(r"/arm-[ab]$", "/arm", response.headers.get("Location", ""))
        return {"status": response.status_code, "location": location}
    with Api(install.api_url, question["key"] or install.key) as api:
        response = api.request(*question["api"].split(" "), **question["options"])
    if "ndjson" in response.headers["Content-Type"]:
        body = [json.loads(line) for line in response.content.splitlines()]
    else:
        body = response.json()
    return {"status": response.status_code, "body": body}


def without(answer, names):
    """Leaves out these fields, at any depth."""
    if isinstance(answer, dict):
        return {name: without(value, names) for name, value in answer.items() if name not in names}
    if isinstance(answer, list):
        return [without(item, names) for item in answer]
    return answer


def known_part(answer, recorded):
    """Leaves out the fields that were added after `recorded` was. Added items of a list stay."""
    if isinstance(answer, dict) and isinstance(recorded, dict):
        return {
            name: known_part(answer[name], recorded[name]) for name in recorded if name in answer
        }
    if isinstance(answer, list) and isinstance(recorded, list):
        return [*map(known_part, answer, recorded), *answer[len(recorded) :]]
    return answer
