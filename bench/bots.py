"""How well the rules tell bots from people, and devices apart: `python -m bench.bots`.

A hash of each agent puts it in the tuning part or the part kept aside. Only the tuning part's
mistakes can be listed, so that no rule is written with the others in view.
"""

import argparse
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from visitors.agents import describe
from visitors.bots import identify

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

_PHONES = ("smartphone", "feature phone", "phablet")


@dataclass(frozen=True)
class Score:
    total: int
    mistakes: list[str]

    @property
    def error_share(self) -> float:
        return len(self.mistakes) / self.total

    def __str__(self) -> str:
        share = f" ({self.error_share:.2%})" if self.total else ""
        return f"{len(self.mistakes):,} of {self.total:,}{share}"


def is_kept_aside(agent: str) -> bool:
    return hashlib.sha256(agent.encode()).digest()[0] < 77  # 30% of 256


def read(path: Path, *, kept_aside: bool) -> dict[str, str]:
    """Each agent and its device. A line is an agent, or in a .tsv a device, a tab and an agent."""
    rows = {}
    for line in filter(None, path.read_text(encoding="utf-8").split("\n")):
        device, agent = line.split("\t", 1) if path.suffix == ".tsv" else ("", line)
        if is_kept_aside(agent) == kept_aside:
            rows[agent] = "mobile" if device in _PHONES else device
    return rows


def missed_bots(agents: dict[str, str]) -> Score:
    return Score(len(agents), [agent for agent in agents if not identify(agent)])


def people_called_bots(agents: dict[str, str]) -> Score:
    return Score(len(agents), [agent for agent in agents if identify(agent)])


def wrong_devices(agents: dict[str, str], device: str) -> Score:
    chosen = [agent for agent, label in agents.items() if label == device]
    return Score(len(chosen), [agent for agent in chosen if describe(agent).device != device])


def _scores(
    bots: list[Path], people: list[Path], *, kept_aside: bool
) -> Iterator[tuple[str, Score]]:
    for path in bots:
        yield f"{path.name}, bots missed", missed_bots(read(path, kept_aside=kept_aside))
    for path in people:
        agents = read(path, kept_aside=kept_aside)
        yield f"{path.name}, people called bots", people_called_bots(agents)
        for device in ("desktop", "mobile", "tablet", "tv", "console"):
            if device in agents.values():
                yield f"{path.name}, {device} not recognised", wrong_devices(agents, device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    people = [DATA / "agents-people.txt", DATA / "agents-devices.tsv"]
    parser.add_argument("--bots", type=Path, nargs="+", default=[DATA / "agents-bots.txt"])
    parser.add_argument("--people", type=Path, nargs="+", default=people)
    parser.add_argument("--tune", action="store_true", help="the tuning part, with its mistakes")
    options = parser.parse_args()
    for path in options.bots + options.people:
        if not path.exists():
            parser.error(f"{path} does not exist; see docs/performance.md")
    for title, score in _scores(options.bots, options.people, kept_aside=not options.tune):
        print(f"{title}: {score}")
        if options.tune:
            print(*(f"    {agent}" for agent in score.mistakes), sep="\n")


if __name__ == "__main__":
    main()
