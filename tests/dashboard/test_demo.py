import re
from pathlib import Path

from tests.install import Api, eventually


def test_the_demo_fills_itself_ticks_and_leaves_nothing(fresh):
    unused = "postgresql://127.0.0.1/never_opened"
    demo = fresh.spawn("demo", DATABASE_URL=unused, BASE_URL="https://go.example.com")
    try:
        announced = r"Data +(\S+).*Dashboard  +(\S+)\s+Key +(\S+).*shared report"
        folder, url, key = eventually(
            lambda: re.search(announced, fresh.log, re.S), seconds=120
        ).groups()
        with Api(url, key) as api:
            links = api.ok("GET", "/urls")["items"]
            assert all("(sample)" in link["title"] for link in links)
            assert links[0]["short_url"] == f"{fresh.url}/launch"
            by = "country,referrer,device,utm_campaign,variant,qr,bot,link"
            report = api.ok("GET", "/stats", by=by, limit=100)
            assert report["clicks"] > 10_000 and report["bots"] > 1000
            assert len(report["series"]) > 60 and len(report["by"]["country"]) > 25
            assert len(report["by"]["link"]) == len(links)
            assert all(len(rows) > 1 for rows in report["by"].values())
            assert len(api.ok("GET", "/members")["items"]) == 3
            assert api.ok("GET", "/stats", workspace="agency")["clicks"] > 100
            assert report["conversions"] > 500 and set(report["revenue"]) == {"EUR", "USD"}
            before = api.ok("GET", "/urls/launch/live")["clicks"]
            eventually(lambda: api.ok("GET", "/urls/launch/live")["clicks"] > before)
    finally:
        demo.terminate()
        status = demo.wait(20)
    assert status == 0 and "ERROR" not in fresh.log, fresh.log
    assert not Path(folder).exists() and not fresh.data.exists()
