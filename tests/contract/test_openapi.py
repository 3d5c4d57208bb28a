"""Generated requests: none may get a 5xx, or an answer that the spec does not describe."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.install import Install
from tests.receiver import Receiver

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance"
# Each part is a test, or one would run for minutes on a busy machine.
PARTS = ["urls", "edge", "webhooks|shares|keys|domains|tags|stats|sql|clicks|conversions"]
# One JSON value on one line is JSON Lines.
HOOKS = """
import schemathesis
schemathesis.serializer.alias("application/x-ndjson", "application/json")

@schemathesis.hook
def before_call(context, case, kwargs):
    # Hopcount must call no address that was generated.
    if isinstance(case.body, dict):
        case.body.pop("check_destinations", None)
        if case.path.endswith("/service") or ("/webhooks" in case.path and "url" in case.body):
            case.body["url"] = "{receiver}"
"""


def _run(hop, key, *options):
    run = subprocess.run(
        [
            *(Path(sys.executable).with_name("schemathesis"), "run"),
            f"{hop.api_url}/api/v1/openapi.json",
            f"--header=Authorization: Bearer {key}",
            f"--checks={CHECKS},response_schema_conformance",
            *("--phases=examples,fuzzing", "--max-examples=20", "--seed=1", "--no-color"),
            *("--suppress-health-check=all", *options),
        ],
        cwd=hop.folder,
        env=os.environ | {"SCHEMATHESIS_HOOKS": "hooks"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize("part", [*PARTS, "the rest"])
def test_schemathesis_finds_nothing(shape, tmp_path, part):
    settings = {**shape(), "WORKERS": 1, "OUTBOUND_NETWORKS": "127.0.0.1"}
    verb, names = ("include", part) if part in PARTS else ("exclude", "|".join(PARTS))
    with Receiver() as receiver, Install(tmp_path, **settings) as hop:
        hop.start().shorten(custom_alias="known")
        (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.code" = "known"\n')
        (tmp_path / "hooks.py").write_text(HOOKS.format(receiver=receiver.url))
        edge = hop.api.ok("POST", "/keys", {"name": "an edge", "role": "edge"})["key"]
        _run(
            hop,
            edge if part == "edge" else hop.key,
            f"--{verb}-path-regex=^/api/v1/({names})(/|$)",
            "--exclude-operation-id=delete_link",  # It would hide "known" from the others.
        )
        assert "Traceback" not in hop.log, hop.log
