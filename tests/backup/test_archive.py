import gzip
import json
import tarfile
import zlib
from contextlib import suppress
from functools import partial

import pytest

from hopcount.runtime.data_folder import DataFolder
from schemas.problems import Busy, NewerFormat, Unavailable, Unreadable
from services.backup import archive, settling
from services.backup.archive import MANIFEST
from tests.backup.views import members, repack, with_manifest


def test_any_cut_or_flipped_byte_is_noticed(saved, tmp_path):
    whole, file = saved.running.read_bytes(), tmp_path / "spoilt"
    # The first ten bytes are gzip's header, most of which means nothing.
    for place in [*range(10, len(whole), len(whole) // 40), *range(len(whole) - 8, len(whole))]:
        flipped = whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]
        for spoilt in (whole[:place], flipped):
            with suppress(EOFError, OSError, zlib.error):
                if gzip.decompress(spoilt) == gzip.decompress(whole):
                    continue  # Now and then a flip gives another spelling of the same bytes.
            file.write_bytes(spoilt)
            with pytest.raises(Unreadable, match="damaged, cut short or not a backup"):
                archive.read(file)


@pytest.mark.parametrize(
    "newer", [{"version": archive.VERSION + 1}, {"links_version": "9"}, {"history_version": 999}]
)
def test_a_newer_format_is_refused(saved, tmp_path, newer):
    file = repack(tmp_path / "newer", with_manifest(members(name=saved.running), **newer))
    with pytest.raises(NewerFormat, match="Upgrade Hopcount"):
        archive.read(file)


def test_a_description_that_fits_no_release_is_refused(saved, tmp_path):
    files = members(name=saved.running)
    manifest = json.loads(files[MANIFEST])
    links, history = manifest["link_columns"], manifest["history_columns"]
    for change in (
        {"links_version": "000"},  # Alembic would take a prefix.
        {"history_version": 0},
        {"link_columns": links | {"keys": [*links["keys"], "name"]}},
        {"link_columns": links | {"keys": ["name) --", *links["keys"][1:]]}},
        {"link_columns": links | {"sessions": ["digest", "key_digest", "ends_at"]}},
        {"link_columns": {"links": links["links"]}},
        {"history_columns": history | {"erasures": ["link_id", "through) --"]}},
        {"history_columns": {"erasures": history["erasures"]}},
    ):
        with pytest.raises(Unreadable, match=r"version|missing"):
            archive.read(repack(tmp_path / "odd", with_manifest(files, **change)))


def test_the_name_of_a_table_is_no_path(saved, tmp_path):
    # Only the migrations know an earlier version's tables, so any plain name is unpacked.
    described = {"links_version": "0001", "link_columns": {"../outside": []}, "files": 2}
    files = with_manifest(members(name=saved.running), **described)
    files = {MANIFEST: files[MANIFEST], "../outside.jsonl": b"", "history.json": b"{}"}
    (into := tmp_path / "into").mkdir()
    with pytest.raises(Unreadable, match="link_columns"):
        archive.read(repack(tmp_path / "odd", files), into)
    assert not list(tmp_path.rglob("*.jsonl"))


def test_only_known_names_and_plain_files_are_unpacked(saved, tmp_path):
    files = members(name=saved.running)
    link = tarfile.TarInfo("hits-000099.jsonl.gz")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "outside")
    strangers = [tarfile.TarInfo(name) for name in ("../outside", link.linkname, "keys.jsonl")]
    for number, member in enumerate([link, *strangers]):
        (into := tmp_path / str(number)).mkdir()
        file = repack(tmp_path / "strange", with_manifest(files, files=len(files)), member)
        with pytest.raises(Unreadable):
            archive.read(file, into)
        assert {path.name for path in into.iterdir()} == files.keys() - {MANIFEST}
    assert not (tmp_path / "outside").exists()


def test_a_missing_part_is_noticed(saved, tmp_path):
    files = members(name=saved.running)
    assert archive.read(repack(tmp_path / "whole", files)).holds.keys == 4
    del files["hits-000000.jsonl.gz"]
    with pytest.raises(Unreadable, match="a part is missing"):
        archive.read(repack(tmp_path / "short", files))


def test_a_refused_archive_leaves_the_target_untouched(saved, fresh):
    (fresh.folder / "cut").write_bytes(saved.running.read_bytes()[:-4])
    done = fresh.run("restore", "cut", check=False)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1 and "cut short" in line and not fresh.data.exists()


def test_a_failed_backup_keeps_the_one_before(fresh):
    (fresh.folder / "last").write_text("Yesterday's")
    done = fresh.run("backup", "last", check=False, API_KEY=None)
    assert done.returncode == 1 and "There is no install" in done.stderr
    assert {path.name: path.read_text() for path in fresh.folder.iterdir()} == {
        "last": "Yesterday's"
    }


def test_one_backup_at_a_time(tmp_path):
    with archive.scratch_folder(tmp_path) as folder:
        with pytest.raises(Busy), archive.scratch_folder(tmp_path):
            pass
        assert folder.is_dir()


async def test_clicks_that_are_stuck_fail_the_backup(tmp_path, monkeypatch):
    monkeypatch.setattr(settling, "STALLED_SECONDS", 0.1)
    (tmp_path / "1.seg").touch()  # A worker was killed before its first byte.
    await settling.settle(tmp_path, None)
    (tmp_path / "2.seg").write_text("clicks\n")
    with pytest.raises(Unavailable, match="would lack clicks"):
        await settling.settle(tmp_path, None)


def test_a_starting_api_drops_a_killed_backup_and_spares_a_running_one(tmp_path):
    (data := DataFolder(tmp_path)).prepare()

    start = partial(archive.empty_scratch, data.scratch)
    with archive.scratch_folder(data.scratch) as folder:
        (data.scratch / "upload-1").touch()
        start()
        assert {path.name for path in data.scratch.iterdir()} == {"backup", "backup.lock"}
    folder.mkdir()
    start()
    assert not folder.exists()
