import re
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from links import aliases, codes

KEY = bytes(range(32))


@given(st.sets(st.integers(0, codes.SPACE - 1), min_size=2), st.binary(min_size=32, max_size=32))
def test_different_numbers_give_different_codes(numbers, key):
    made = {codes.code_for(number, key) for number in numbers}
    assert len(made) == len(numbers)
    assert all(re.fullmatch("[0-9A-Za-z]{7}", code) for code in made)


def test_the_permutation_is_one_to_one_on_a_whole_small_space(monkeypatch):
    monkeypatch.setattr(codes, "_HALF_BITS", 6)
    monkeypatch.setattr(codes, "_HALF_MASK", 63)
    monkeypatch.setattr(codes, "SPACE", 62**2)
    assert sorted(codes.permute(number, KEY) for number in range(62**2)) == list(range(62**2))


def test_neighbours_are_far_apart_and_depend_on_the_key():
    values = [codes.permute(number, KEY) for number in range(1000)]
    assert min(abs(a - b) for a, b in pairwise(values)) > 62**3
    assert not set(values) & {codes.permute(number, KEY[::-1]) for number in range(1000)}


@given(st.text(max_size=12), st.sampled_from(["", "/", ".", ").", "\u3002"]))
def test_every_alias_is_its_own_first_reading(text, tail):
    alias = aliases.normalize(text)
    if not aliases.objection(alias):
        assert aliases.readings(alias + tail)[0] == aliases.Reading(alias, exact=True)


def test_a_number_keeps_the_code_that_it_had_in_the_first_release():
    made = [codes.code_for(number, KEY) for number in (0, 1, 10**9, codes.SPACE - 1)]
    assert made == ["PJGjpo3", "TzeR377", "UrnjGTb", "PNwKAxn"]
