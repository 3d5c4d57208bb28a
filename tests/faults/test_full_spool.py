"""With no room for clicks, redirects go on, and each one is either stored or counted as dropped."""

import os
import re
import resource
import shutil
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from spool.losses import unsaved_runs
from tests.dashboard.browsing import Client, text_of
from tests.faults.load import Load
from tests.faults.rig import Rig, scrape
from tests.install import eventually, free_port

MIB = 2**20
LONG_REFERRER = "https://example.org/" + "x" * 1000


def resident(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def drop_with_flat_memory(load, worker, dropped):
    eventually(lambda: load.send(500) and dropped(), seconds=90)
    load.send(1000)
    memory, before = resident(worker), dropped()
    load.send(8000)  # Some 8 MiB of clicks.
    assert dropped() - before > 7000
    assert resident(worker) - memory < 3 * MIB
    load.rig.logs("Clicks were dropped")


def accounts_for_every_click(load, dropped):
    load.rig.settle()
    stored = load.rig.stored(load)
    assert not load.other_statuses and not load.in_flight
    assert set(stored.values()) == {1}
    assert len(stored) + dropped == len(load.answered)
    eventually(lambda: (load.rig.stats(load.code)["lost"] or {}).get("hits"), dropped)


def every_figure_says_so(rig, code, untouched):
    note = rig.stats(code)["lost"] and rig.stats(code)["notes"][-1]
    assert "hits are missing" in note and "clicks_lost" in rig.warnings()
    assert not rig.live(code)["complete"] and note in rig.live(code)["notes"]
    assert note in rig.run("stats", code).stderr
    assert note in rig.api.ok("GET", "/clicks", code=code, limit=1)["notes"]
    assert (
        note
        in rig.api.get("/clicks", params={"code": code, "format": "csv"}).headers[
            "Hopcount-Warning"
        ]
    )
    assert note in rig.api.get(f"/urls/{code}/stats?format=csv").text
    assert "hits are missing" in rig.run("sql", "SELECT count() FROM clicks").stderr
    assert rig.api.ok("GET", "/stats")["lost"]
    with Client(rig) as browser:
        link = browser.sign_in(rig.key) and rig.api.ok("GET", f"/urls/{code}")["id"]
        for part in (f"/links/{link}/live", f"/links/{link}/overview", f"/counts?links={link}"):
            assert "at least" in text_of(browser.get(part))
    for unaffected in (rig.stats(untouched), rig.stats(code, to="2020-01-01")):
        assert not unaffected.get("lost") and "missing" not in str(unaffected.get("notes"))
    assert rig.live(untouched)["complete"]


@pytest.fixture
def embedded(tmp_path):
    """Of its own, since the record of a loss stays for good."""
    with Rig(tmp_path, WORKERS=1) as rig:
        yield rig.start()
        assert "Traceback" not in rig.log, rig.log


def test_spool_at_its_limit(embedded):
    load, probes = Load(embedded, referrer=LONG_REFERRER), f"127.0.0.1:{free_port()}"

    def dropped():
        samples = scrape(f"http://{probes}")
        return sum(s.value for s in samples if s.labels.get("reason") == "spool_full")

    embedded.stop()
    # Alone on an embedded folder it has no shipper, so the spool only grows.
    redirector = embedded.spawn("redirect", SPOOL_MB=1, WORKERS=1, PROBE_LISTEN=probes)
    try:
        embedded.wait_ready(redirector, f"http://{probes}")
        drop_with_flat_memory(load, embedded.children(redirector)["redirect-1"], dropped)
        total = dropped()
    finally:
        redirector.kill()  # The record must not depend on a clean end.
        redirector.wait(10)
    assert MIB / 2 < sum(path.stat().st_size for path in embedded.segments()) < 1.5 * MIB
    embedded.start()
    accounts_for_every_click(load, total)
    every_figure_says_so(embedded, load.code, embedded.shorten()["code"])
    eventually(lambda: list(unsaved_runs(embedded.data / "lost-clicks")), [])
    assert embedded.stats(load.code)["lost"]["hits"] == total


@contextmanager
def small_disk(folder):
    """Yields whether it got one: mounting takes root."""
    folder.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder]
    mounted = os.geteuid() == 0 and subprocess.run(mount).returncode == 0
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(folder):
    """Keeps topping the disk up, as the history frees space when it merges."""
    stop = threading.Event()

    def top_up():
        with (folder / "ballast").open("wb", buffering=0) as ballast:
            while not stop.is_set():
                try:
                    ballast.write(bytes(MIB))
                except OSError:
                    stop.wait(0.01)

    thread = threading.Thread(target=top_up)
    thread.start()
    try:
        eventually(lambda: shutil.disk_usage(folder).free, 0)
        yield
    finally:
        stop.set()
        thread.join()
        (folder / "ballast").unlink()


@contextmanager
def tiny_files(pid):
    _, hard = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    # Room for the log's few lines, but not for many clicks.
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, hard))
    yield
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (hard, hard))


def test_disk_full(tmp_path):
    with small_disk(tmp_path / "data") as mounted, Rig(tmp_path, WORKERS=1) as rig:
        worker = rig.start().children()["redirect-1"]
        load, uncached = Load(rig, referrer=LONG_REFERRER).send(10), rig.shorten()["code"]
        rig.check(load)

        def dropped():
            return rig.metric("hopcount_dropped_clicks_total", reason="disk_full")

        with filled(rig.data) if mounted else tiny_files(worker):
            drop_with_flat_memory(load, worker, dropped)
            assert rig.visit(uncached).status_code == 302
            eventually(lambda: "clicks_lost" in rig.warnings())

        def recovered():
            before = dropped()
            return load.send(1) and dropped() == before

        eventually(recovered)
        rig.settle()
        elsewhere = 1 - rig.stats(uncached)["clicks"]
        accounts_for_every_click(load, dropped() - elsewhere)
        rig.check(Load(rig).send(20))
        assert "Traceback" not in rig.log, rig.log
