"""Has a release store the sample data, and keeps that with its answers in `releases/NAME`.

    .venv/bin/python -m tests.upgrade.record /path/to/the/release/bin/hopcount NAME

Run it once for each release, and never again for that one. It needs `scripts/services` and pg_dump.
"""

import asyncio
import gzip
import json
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import tests.install
from tests.install import CHROME, Install, eventually
from tests.servers import Servers
from tests.upgrade import sample, sample_team, stores
from tests.upgrade.questions import SETTINGS, ask, without

# Wording, and what depends on the moment of asking.
UNPINNED = {"notes", "detail", "next", "minutes"}


@contextmanager
def _alone(install, *role):
    """Runs one role, so that what it hands on stays where it is."""
    process = install.spawn(*role, PROBE_LISTEN=install.settings["API_LISTEN"])
    install.wait_ready(process)
    yield
    process.terminate()
    assert process.wait(30) == 0, install.log


def _spool(install, segment_id, hit):
    """Adds a segment of format 1, which every release reads, under a name that is shipped first."""
    header = {"hopcount": "hits", "version": 1, "id": segment_id}
    (draft := install.folder / "segment").write_text(f"{json.dumps(header)}\n{json.dumps(hit)}\n")
    draft.rename(install.data / "spool" / f"{segment_id:020}.seg")


def _fill(install):
    """Returns what `_answer` needs, and a hit that comes after its link's clicks were erased."""
    made = sample.fill(install.start()), sample_team.fill(install)
    _spool(install, 1, ["not a hit"])
    eventually(lambda: json.loads(install.run("dead-letters", "--json").stdout))
    erased = install.api.ok("GET", "/urls/erased")["id"]
    assert install.stop() == 0
    return made, [erased, erased // 1000, "203.0.113.7", CHROME]  # An id is a time in microseconds.


def _answer(install, made, file, backup=None):
    """Lets the release itself go on from what was saved."""
    install.start()
    for code in ("waiting", "enriched"):
        install.counted(code, 2, 1)
    if backup:
        install.run("backup", "--salt", backup)
        backup.chmod(0o644)
    keys, of_team = made
    steps = {
        step: [(q, without(ask(install, q), UNPINNED)) for q in asked + of_team.get(step, [])]
        for step, asked in sample.questions(install, keys).items()
    }
    file.write_bytes(gzip.compress(json.dumps(steps, indent=1).encode(), mtime=0))
    assert install.stop() == 0 and "Traceback" not in install.log, install.log


def record_embedded(work, target):
    with Install(work, **SETTINGS) as install:
        made, erased_hit = _fill(install)
        sample.click(install.start(), "enriched")
        install.counted("enriched", 2, 1)
        assert install.stop() == 0
        with _alone(install, "redirect"):
            sample.click(install, "waiting")
        assert list((install.data / "spool").iterdir())
        _spool(install, 2, erased_hit)
        stores.save_folder(install.data, target / "data.tar.xz")
        _answer(install, made, target / "answers.json.gz", target / "backup.tar.gz")


def record_cluster(work, servers, target):
    with Install(work, **SETTINGS, **servers.settings()) as install:
        made, erased_hit = _fill(install)
        with _alone(install, "redirect"):
            sample.click(install, "enriched")
        with _alone(install, "stream", "enrich"):
            eventually(lambda: asyncio.run(stores.unread(install.settings))["clicks"], [])
        _spool(install, 2, erased_hit)
        with _alone(install, "redirect"):
            sample.click(install, "waiting")
        asyncio.run(stores.save_cluster(install.settings, target))
        _answer(install, made, target / "answers.json.gz")


def main(executable, name):
    tests.install.HOPCOUNT = str(Path(executable).absolute())
    release = Path(__file__).absolute().with_name("releases") / name
    for shape in ("embedded", "cluster"):
        (release / shape).mkdir(parents=True)
    with tempfile.TemporaryDirectory() as work:
        record_embedded(Path(work, "embedded"), release / "embedded")
        with Servers(Path(work, "servers")) as servers:
            record_cluster(Path(work, "cluster"), servers, release / "cluster")


if __name__ == "__main__":
    main(*sys.argv[1:])
