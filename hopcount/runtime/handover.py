"""Running the server's command anew in the same process, which keeps its ports and its children."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import NoReturn

import msgspec

from schemas.problems import Problem

SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR2)

_VARIABLE = "_HOPCOUNT_HANDOVER"
_TRIAL_SECONDS = 120


class Handover(msgspec.Struct):
    """What a server holds. The next release reads this, so fields are only ever added."""

    run_folder: str
    listeners: dict[str, int]  # By child, and "probes".
    held: list[int]  # Every child inherits these.
    server_file: tuple[str, int] | None = None
    running: list[tuple[str, int, int]] = []  # Each child's name, id and lifeline.
    leaving: list[tuple[str, int, int]] = []
    began: float = 0  # When the restart did, on the monotonic clock. 0 at a first start.
    is_trial: bool = False  # The command then only shows that it gets as far as taking over.


def is_handed_over() -> bool:
    return _VARIABLE in os.environ


def received() -> Handover | None:
    text = os.environ.pop(_VARIABLE, None)
    return msgspec.json.decode(text, type=Handover) if text else None


def _command() -> list[str]:
    return [sys.executable, *sys.orig_argv[1:]]


def _environ(handover: Handover) -> dict[str, str]:
    return {**os.environ, _VARIABLE: msgspec.json.encode(handover).decode()}


async def try_out(handover: Handover) -> None:
    """There is no way back from an exec, so the new code first runs in a process of its own."""
    trial = await asyncio.create_subprocess_exec(
        *_command(),
        env=_environ(msgspec.structs.replace(handover, is_trial=True)),
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    try:
        _, said = await asyncio.wait_for(trial.communicate(), _TRIAL_SECONDS)
    except TimeoutError:
        raise Problem(f"The new code did not load within {_TRIAL_SECONDS} s.") from None
    finally:
        with suppress(ProcessLookupError):
            trial.kill()
    if trial.returncode:
        lines = said.decode(errors="replace").strip().splitlines() or [f"status {trial.returncode}"]
        raise Problem(f"The new code cannot start: {lines[-1].removeprefix('hopcount: ')}")


def hand_over(handover: Handover) -> NoReturn:
    descriptors = [*handover.listeners.values(), *handover.held]
    descriptors += [lifeline for _, _, lifeline in handover.running + handover.leaving]
    for descriptor in descriptors + ([handover.server_file[1]] if handover.server_file else []):
        os.set_inheritable(descriptor, True)
    sys.stdout.flush()
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)  # They wait for the new code's handlers.
    try:
        os.execve(sys.executable, _command(), _environ(handover))
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
