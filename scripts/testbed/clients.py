"""Other people's clients in Python. They need other versions than we do, so they live apart."""

import sys

from testbed.kafka import CACHE
from testbed.site import run

PACKAGES = ("yourls==1.2.3", "pyourls3==1.0.1", "urllib3<2", "openapi-python-client==0.26.2")
FOLDER = CACHE / "clients" / "bin"


def is_fetched() -> bool:
    return (FOLDER / "openapi-python-client").exists()


def fetch() -> None:
    run(sys.executable, "-m", "venv", FOLDER.parent)
    run(FOLDER / "python", "-m", "pip", "install", *PACKAGES, timeout=900)
