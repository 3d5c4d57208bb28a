"""What each release stored opens whole today, and gives the answers that the release gave."""

import asyncio
import gzip
import json
from pathlib import Path

import pytest

from tests.install import Install, eventually
from tests.upgrade import stores
from tests.upgrade.questions import SETTINGS, ask, known_part, without

HERE = Path(__file__).parent
# A later release may label a click otherwise, if it is the one to enrich it.
RELABELLED = {"channel", "bot", "bot_kind", "visitor"}


@pytest.fixture(params=sorted((HERE / "releases").iterdir()), ids=lambda folder: folder.name)
def release(request):
    return request.param


def start(install, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PYTHONPATH", str(HERE / "no_ageing"))
        install.start()
    assert "sitecustomize" not in install.log, install.log


def assert_same(install, recorded):
    for question, answer in recorded:
        assert known_part(ask(install, question), answer) == answer, question


def assert_whole(install, folder, *, restored=False):
    steps = json.loads(gzip.decompress((folder / "answers.json.gz").read_bytes()))
    [(count_hits, counts)] = steps["counts"]
    eventually(lambda: known_part(ask(install, count_hits), counts), counts, seconds=60)
    if restored:
        assert_same(install, steps["waiting"])  # The release enriched these before its backup.
    else:
        assert_same(install, without(steps["waiting"], RELABELLED))
        assert_same(install, steps["dead letters"])
    assert_same(install, steps["stored"])
    assert_same(
        install, without(steps["repeated"], {"reason"})
    )  # Why a row is rejected is wording.
    # Nothing has doubled, and nothing erased is back.
    assert_same(install, steps["counts"] + steps["stored"])
    assert_same(install, steps["in use"])

    new = install.shorten()
    assert new["code"] not in json.dumps(steps)
    assert install.visit(new["code"]).status_code == 302
    install.counted(new["code"], 1)
    assert "Traceback" not in install.log, install.log


def test_a_data_folder(release, tmp_path, monkeypatch):
    with Install(tmp_path, **SETTINGS) as install:
        stores.load_folder(release / "embedded" / "data.tar.xz", install.data)
        start(install, monkeypatch)
        assert_whole(install, release / "embedded")


def test_the_stores_of_a_cluster(release, servers, tmp_path, monkeypatch):
    with Install(tmp_path, **SETTINGS, **servers.settings()) as install:
        asyncio.run(stores.load_cluster(release / "cluster", install.settings))
        start(install, monkeypatch)
        assert_whole(install, release / "cluster")


def test_a_backup(release, shape, tmp_path, monkeypatch):
    with Install(tmp_path, **SETTINGS, **shape()) as install:
        install.run("restore", release / "embedded" / "backup.tar.gz")
        start(install, monkeypatch)
        assert_whole(install, release / "embedded", restored=True)


@pytest.mark.parametrize(
    ("answer", "same"),
    [
        ({"items": [{"id": 1, "added": 2}], "added": 3}, True),
        ({"items": [{"id": 2}]}, False),
        ({"items": [{}]}, False),
        ({"items": []}, False),
        ({"items": [{"id": 1}, {"id": 1}]}, False),
    ],
)
def test_only_added_fields_are_overlooked(answer, same):
    recorded = {"items": [{"id": 1}]}
    assert (known_part(answer, recorded) == recorded) is same
