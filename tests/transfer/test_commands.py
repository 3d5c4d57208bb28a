"""`hopcount import`, `import-clicks` and `export`."""

import json
import stat

from tests.install import CHROME
from tests.transfer.files import jsonl


def test_links_in_and_out(spare, tmp_path, monkeypatch):
    file = tmp_path / "links.csv"
    file.write_text(
        "Short link,URL,Created\n"
        "old.example.net/one,https://example.com/1,01/03/2024 10:00\n"
        "old.example.net/two,data:x,\n"
    )
    refused = spare.run("import", file, check=False)
    assert refused.returncode == 1
    assert "--map-domain old.example.net=default" in refused.stderr

    options = ["--map-domain", "old.example.net=default", "--date-order", "dmy"]
    with monkeypatch.context() as terminal:
        terminal.setenv("TTY_COMPATIBLE", "1")
        terminal.setenv("TERM", "xterm")
        dry = spare.run("import", file, *options, "--dry-run", check=False)
    assert all(stage in dry.stderr for stage in ("Sending", "Checking", "Importing", "100%"))
    assert "Line 3: " in dry.stdout
    assert "1 link to import, 0 skipped as already here, 1 row rejected" in dry.stdout

    real = spare.run("import", file, *options, "--tz", "Asia/Tokyo", "--json", check=False)
    assert (real.returncode, json.loads(real.stdout)["imported"]) == (1, 1)

    saved = tmp_path / "links.jsonl"
    spare.run("export", "-o", saved)
    links = list(map(json.loads, saved.read_bytes().splitlines()))
    assert [x["created_at"] for x in links if x["code"] == "one"] == ["2024-03-01T01:00:00.000000Z"]
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    again = spare.run("import", "-", input=spare.run("export").stdout)
    assert f"0 links imported, {len(links):,} skipped" in again.stdout

    click = {"code": "one", "time": "2024-03-02T10:00:00Z", "user_agent": CHROME}
    assert "1 hit accepted" in spare.run("import-clicks", "-", input=jsonl(click)).stdout
    shown = spare.run("export", "--clicks", "--code", "one", "--json").stdout
    assert json.loads(shown)["browser"] == "Chrome"

    before = saved.read_bytes()
    assert spare.run("export", "--clicks", "--code", "none", "-o", saved, check=False).returncode
    assert saved.read_bytes() == before
    assert {each.name for each in tmp_path.iterdir()} == {file.name, saved.name}
