"""The rules on the agents that were kept aside. A failure prints figures, never agents."""

import pytest

from bench import bots

pytestmark = pytest.mark.skipif(not bots.DATA.exists(), reason="../shared/data is absent")

BOTS, PEOPLE, DEVICES = "agents-bots.txt", "agents-people.txt", "agents-devices.tsv"


def error_share(score, files, *options):
    agents = {}
    for name in files:
        agents |= bots.read(bots.DATA / name, kept_aside=True)
    return score(agents, *options).error_share


def test_finds_99_percent_of_bots():
    assert error_share(bots.missed_bots, [BOTS]) <= 0.01


@pytest.mark.xfail(strict=True, reason="not reached: see the figures in docs/performance.md")
def test_finds_over_994_bots_in_1000():
    assert error_share(bots.missed_bots, [BOTS]) < 0.006


@pytest.mark.parametrize("files", [[DEVICES], [DEVICES, PEOPLE]], ids=["devices", "all"])
def test_mislabels_under_59_browsers_in_10000(files):
    assert error_share(bots.people_called_bots, files) < 0.0059


@pytest.mark.xfail(strict=True, reason="not reached: see the figures in docs/performance.md")
def test_mislabels_at_most_6_in_1000_of_isbots_browsers():
    assert error_share(bots.people_called_bots, [PEOPLE]) <= 0.006


def test_mislabels_no_more_of_isbots_browsers_than_the_docs_say():
    assert error_share(bots.people_called_bots, [PEOPLE]) <= 2 / 170


@pytest.mark.parametrize(
    ("device", "most"), [("mobile", 0.01), ("tablet", 0.14), ("tv", 0.15), ("console", 0.42)]
)
def test_misses_no_more_devices_than_the_docs_say(device, most):
    assert error_share(bots.wrong_devices, [DEVICES], device) <= most
