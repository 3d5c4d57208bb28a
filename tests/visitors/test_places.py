import gc
import gzip
import ipaddress
import logging
import random
import tempfile

import geoip2.database
import geoip2.errors
import pytest

from schemas.problems import Invalid
from tests.visitors.geo_files import SHARED, one_city, record, write
from visitors import geo_file, places
from visitors.places import Locator, Place, check_database

LEEDS = Place("GB", "England", "Leeds")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def path(tmp_path):
    return tmp_path / "city.mmdb"


def test_maxminds_own_test_file():
    path = SHARED / "GeoLite2-City-Test.mmdb"
    if not path.exists():
        pytest.skip("../shared/data is absent")
    check_database(path)
    locator = Locator(path)
    assert locator.locate("81.2.69.142") == Place("GB", "England", "London")
    assert locator.locate("::ffff:89.160.20.112").city == "Linköping"
    assert locator.locate("2001:480::1") == Place("US", "California", "San Diego")
    assert "MaxMind" in locator.credit.text


def test_without_a_file_the_registries_give_the_country():
    locator = Locator(None)
    locator.refresh()
    assert locator.locate("8.8.8.8") == locator.locate("::ffff:808:808") == Place("US")
    assert locator.locate("2001:4860:4860::8888") == Place("US")
    assert locator.credit is None


@pytest.mark.parametrize(
    "address", ["", "10.0.0.1", "::1", "81.2.1", "81.2.1.1\0", "\udce9", ":", "fe80::1%eth0", "x"]
)
def test_no_place(path, address):
    assert (
        Locator(one_city(path, "Leeds")).locate(address) == Locator(None).locate(address) == Place()
    )


def test_a_gap_in_the_file_is_filled_by_address(path):
    locator = Locator(one_city(path, "Leeds"))
    # All three lie in one empty half of the tree.
    found = [locator.locate(each).country for each in ("133.11.0.1", "141.1.1.1", "200.147.0.1")]
    assert found == ["JP", Locator(None).locate("141.1.1.1").country, "BR"]


def test_country_file_with_only_ipv4(path):
    locator = Locator(write(path, {"8.8.8.0/24": record("NZ")}, "DBIP-Country-Lite", ip_version=4))
    assert locator.locate("8.8.8.8") == locator.locate("::ffff:8.8.8.8") == Place("NZ")
    assert locator.locate("2001:4860:4860::8888") == Place("US")
    assert locator.credit.url == "https://db-ip.com"


@pytest.mark.parametrize("limit", [20, 100_000])
def test_cached_answers_equal_geoip2s(path, monkeypatch, limit):
    monkeypatch.setattr(places, "MAX_NETWORKS", limit)
    rng = random.Random(4)
    networks = []
    for whole in ("10.0.0.0/18", "2001:db8::/42"):
        parts = [ipaddress.ip_network(whole)]
        for _ in range(150):
            chosen = rng.choice([part for part in parts[-6:] + parts[:3] if part.num_addresses > 1])
            parts.remove(chosen)
            parts += chosen.subnets()
        networks += parts
    write(path, {str(net): record("GB", "", str(net)) for net in networks if rng.random() < 0.8})
    locator = Locator(path)
    with geoip2.database.Reader(path) as reader:
        for _ in range(4000):
            network = rng.choice(networks)
            address = str(network[rng.choice([0, -1, rng.randrange(network.num_addresses)])])
            try:
                expected = reader.city(address).city.name
            except geoip2.errors.AddressNotFoundError:
                expected = ""
            assert locator.locate(address).city == expected
    assert len(locator._networks._places) <= limit


def test_a_block_that_comes_again_is_read_no_more(path, monkeypatch):
    locator = Locator(one_city(path, "Leeds"))
    assert locator.locate("81.2.0.1") == locator.locate("81.2.0.2") == LEEDS
    monkeypatch.delattr(geo_file.GeoFile, "find")
    assert locator.locate("81.2.0.255") == locator.locate("::ffff:81.2.0.9") == LEEDS


def test_follows_a_file_that_appears_and_is_replaced(path, tmp_path):
    locator = Locator(path)
    assert locator.locate("81.2.69.142") == Place("GB")
    one_city(path, "Leeds")
    locator.refresh()
    assert locator.locate("81.2.69.142") == LEEDS
    one_city(tmp_path / "new", "Derby", "GeoLite2-City").replace(path)
    locator.refresh()
    assert locator.locate("81.2.69.142").city == "Derby"
    assert "MaxMind" in locator.credit.text


@pytest.mark.parametrize("damage", [None, b"", b"rubbish" * 1000])
def test_keeps_the_last_good_file(path, caplog, damage):
    locator = Locator(one_city(path, "Leeds"))
    path.unlink() if damage is None else path.write_bytes(damage)
    assert locator.locate("81.2.69.142") == LEEDS  # A mapped file, truncated, would kill us here.
    locator.refresh()
    locator.refresh()
    assert locator.locate("81.2.1.1") == LEEDS
    assert [entry.levelno for entry in caplog.records] == [logging.WARNING]
    one_city(path, "Derby")
    locator.refresh()
    assert locator.locate("81.2.1.1").city == "Derby"


@pytest.mark.parametrize(
    "bad",
    [{"country": "x"}, {"country": {"iso_code": 7}}, record("GB") | {"city": {"names": {"en": 7}}}],
)
def test_a_bad_record_is_survived_and_its_address_is_not_logged(path, caplog, bad):
    locator = Locator(write(path, {"8.0.0.0/16": record("GB"), "8.8.0.0/16": bad}))
    assert locator.locate_all(["8.0.0.1", "", "x"]) == [Place("GB"), Place(), Place()]
    assert "damaged" not in caplog.text
    assert locator.locate_all(["8.8.8.8", "8.0.0.1"]) == [Place("US"), Place("GB")]
    assert "damaged" in caplog.text
    assert "8.8.8.8" not in caplog.text


def test_readers_share_one_snapshot_and_leave_none(path, scratch):
    locators = [Locator(one_city(path, "Leeds")), Locator(path)]
    assert len(list(scratch.glob("*/*.mmdb"))) == 1
    one_city(path, "Derby")
    locators[0].refresh()
    assert len(list(scratch.glob("*/*.mmdb"))) == 1
    assert [locator.locate("81.2.1.1").city for locator in locators] == ["Derby", "Leeds"]
    locators.clear()
    gc.collect()
    assert not list(scratch.glob("*/*.mmdb"))


def test_works_with_no_room_for_a_snapshot(path, scratch):
    scratch.rmdir()
    locator = Locator(one_city(path, "Leeds"))
    assert locator.locate("81.2.1.1") == LEEDS
    path.write_bytes(b"")
    assert locator.locate("8.8.8.8") == Place("US")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.mkdir(), "not a file"),
        (lambda path: path.touch(), "not a MaxMind DB"),
        (lambda path: path.write_bytes(one_city(path, "Leeds").read_bytes()[:300]), "cut short"),
        (lambda path: path.write_bytes(gzip.compress(b"x")), "Unpack"),
        (lambda path: one_city(path, "Leeds", "GeoLite2-ASN"), "GeoLite2-ASN"),
        (lambda path: write(path, {"8.0.0.0/8": {"country_code": "US"}}), "no places"),
    ],
)
def test_check_names_the_cause(path, make, cause):
    make(path)
    with pytest.raises(Invalid, match=cause) as caught:
        check_database(path)
    assert str(path) in caught.value.detail
    assert Locator(path).locate("8.8.8.8") == Place("US")
