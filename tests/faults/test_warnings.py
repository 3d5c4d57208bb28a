"""A figure that may be too low says so."""

from resilience.files import write_whole
from spool.folder import new_path
from tests.faults.rig import Rig
from tests.install import eventually


def test_while_dead_letters_wait(tmp_path):
    with Rig(tmp_path) as rig:
        code = rig.start().shorten()["code"]
        write_whole(new_path(rig.spool), b"This is no segment.\n")
        eventually(lambda: "dead_letters" in rig.warnings())
        sql = rig.api.ok("POST", "/sql", {"query": "SELECT count() FROM clicks"})
        for answer in (rig.stats(code), rig.live(code), sql):
            assert any("hopcount dead-letters" in note for note in answer["notes"])
