"""The demo's team: a second workspace, members, an edit and a shared report."""

import re
from typing import Any

import aiohttp

from hopcount.demo.sample_links import PARTNER_LINK

_MEMBERS = {"editor": "edit", "writer": "write", "reader": "read"}


async def add_team(api: str, key: str) -> dict[str, str]:
    """Through the API and the pages, as a team would. Returns addresses worth opening."""
    jar = aiohttp.CookieJar(unsafe=True)  # Or it would drop the cookies of an IP address.
    async with aiohttp.ClientSession(cookie_jar=jar, raise_for_status=True) as http:

        async def call(route: str, **body: object) -> Any:
            method, path = route.split()
            headers = {"Authorization": f"Bearer {key}"}
            async with http.request(method, f"{api}/api/v1{path}", json=body, headers=headers) as r:
                return await r.json()

        for name, role in _MEMBERS.items():
            invitation = await call("POST /invitations", email=f"{name}@example.com", role=role)
            async with http.get(invitation["url"]) as page:
                [token] = re.findall(r'name="token" value="(\w+)"', await page.text())
            form = {"token": token, "name": f"Sample {name}", "password": key}
            async with http.post(invitation["url"], data=form):
                pass
        await call("POST /handovers", tag="email", to_owner="writer@example.com")
        await call("PATCH /urls/docs", long_url="https://help.example.org/getting-started")
        await call("POST /workspaces", slug="agency", name="Agency (sample)")
        await call("POST /handovers", code=PARTNER_LINK, to_workspace="agency")
        return {
            "Sign in": (await call("POST /sessions"))["url"],
            "A shared report": (await call("POST /shares", tag="product"))["url"],
        }
