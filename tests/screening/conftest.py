import pytest

from links.screening.safe_browsing import SafeBrowsing
from tests.screening.google import KEY, Google


@pytest.fixture
def google():
    with Google() as stand_in:
        yield stand_in


@pytest.fixture
async def client(google):
    client = SafeBrowsing(KEY, google.url)
    yield client
    await client.close()
