import random

from hypothesis import given
from hypothesis import strategies as st

from schemas import money
from schemas.experiment import judge, wilson
from schemas.hop_id import hop_id, read_hop_id

KEY = bytes(range(16))


@given(st.integers(1, 2**63 - 1), st.integers(0, 2**42), st.integers(1, 2**32 - 1))
def test_a_hop_id_reads_back_only_under_its_key(link_id, time, token):
    text = hop_id(KEY, link_id, time, token)
    assert read_hop_id(KEY, text) == (link_id, time, token)
    assert read_hop_id(bytes(16), text) is None


def test_money_is_written_with_its_own_digits():
    written = [money.written(-123_450, code) for code in ("EUR", "JPY", "KWD")]
    assert written == ["-1,234.50 EUR", "-123,450 JPY", "-123.450 KWD"]


def test_the_interval_holds_the_true_rate_95_times_in_100():
    chance = random.Random(1)
    trials = [sum(chance.random() < 0.1 for _ in range(200)) for _ in range(2000)]
    held = sum(low <= 0.1 <= high for low, high in (wilson(won, 200) for won in trials))
    assert 0.93 < held / len(trials) < 0.975


def test_equal_arms_are_seldom_called_however_often_one_looks():
    chance, called = random.Random(2), 0
    for _ in range(300):
        won = {"a": 0, "b": 0}
        for visitors in range(100, 2001, 100):
            won = {
                arm: n + sum(chance.random() < 0.05 for _ in range(100)) for arm, n in won.items()
            }
            if judge("ab", dict.fromkeys("ab", visitors), won).winner:
                called += 1
                break
    assert called <= 15
