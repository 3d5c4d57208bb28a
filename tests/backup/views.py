"""Everything that can be seen of an install, or of an archive, and ways to alter one."""

import gzip
import io
import json
import tarfile
from datetime import UTC, datetime, timedelta

from schemas.dimensions import DIMENSIONS
from services.backup.archive import MANIFEST

BASE_URL = "https://go.example.net"
DOMAIN = "second.example.net"
PASSWORD = "open sesame"

_TODAY = datetime.now(UTC).date()
_REPORT = {
    "from": str(_TODAY - timedelta(80)),
    "to": str(_TODAY + timedelta(1)),
    "by": ",".join(DIMENSIONS),
}
_CLICKED = ("plain", "메뉴", "locked", "capped", "ruled", "old-name", "new-name", "erased")


def _pages(api, path, **params):
    items, cursor = [], None
    while True:
        page = api.ok("GET", path, cursor=cursor, limit=300, **params)
        items += page["items"]
        if not page.get("more", page["next"]):
            return items
        cursor = page["next"]


def observe(install):
    """`quiet` holds what the clicks and links made during the backup do not change."""
    api = install.api
    quiet = {
        "tagged": _pages(api, "/urls", tag="quiet") + _pages(api, "/urls", tag="many"),
        "deleted": _pages(api, "/urls", state="deleted"),
        "found": _pages(api, "/urls", q="ünï"),
        "domains": api.ok("GET", "/domains"),
        "workspaces": api.ok("GET", "/workspaces"),
        "elsewhere": _pages(api, "/urls", workspace="agency"),
        "conversions": api.ok("GET", "/conversions"),
        "members": api.ok("GET", "/members"),
        "shares": [share["url"].rpartition("/")[2] for share in api.ok("GET", "/shares")["items"]],
        "history": _pages(api, "/urls/new-name/history"),
        "reports": api.ok("GET", "/reports"),
        "by tag": api.ok("GET", "/stats", tag="quiet", **_REPORT),
        "by domain": api.ok("GET", "/stats", domain=DOMAIN, **_REPORT),
        "by link": {code: install.stats(code, **_REPORT) for code in _CLICKED},
        "live": {code: install.live(code)["clicks"] for code in _CLICKED},
    }
    return {
        "quiet": quiet,
        "keys": api.ok("GET", "/keys")["items"],
        "links": _pages(api, "/urls"),
        "feed": _pages(api, "/clicks", bots="true"),
        "all": api.ok("GET", "/stats", **_REPORT),
    }


def redirects(install):
    """These are recorded, so ask before a backup's figures are read, and after a restore's."""
    paths = [*_CLICKED, "plain?a=b", "deleted", "blocked", "released", "purged", "freed"]
    answers = {path: install.visit(path) for path in paths}
    for path in ("", "plain"):
        answers[f"{DOMAIN}/{path}"] = install.visit(path, headers={"Host": DOMAIN})
    for password in ("wrong", PASSWORD):
        answers[password] = install.visit("locked", "POST", data={"password": password})
    return {path: (a.status_code, a.headers.get("Location")) for path, a in answers.items()}


def members(**source):
    with tarfile.open(**source) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def repack(file, files, *extra):
    with tarfile.open(file, "w:gz", compresslevel=1) as tar:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
        for member in extra:
            tar.addfile(member)
    return file


def with_manifest(files, /, **changes):
    return files | {MANIFEST: json.dumps(json.loads(files[MANIFEST]) | changes).encode()}


def records(files, table):
    """The rows of a table of the link database, or the hits, by the names of their columns."""
    manifest = json.loads(files[MANIFEST])
    if table == "hits":
        columns = manifest["history_columns"]["incoming_hits"]
        values = map(json.loads, hits(files))
    else:
        columns, values = manifest["link_columns"][table], rows(files, table)
    return [dict(zip(columns, row, strict=True)) for row in values]


def rows(files, table):
    return sorted((json.loads(line) for line in files[f"{table}.jsonl"].splitlines()), key=repr)


def hits(files):
    pages = (gzip.decompress(data) for name, data in files.items() if name.startswith("hits-"))
    return [line for page in pages for line in page.splitlines()]
