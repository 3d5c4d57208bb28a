"""Other people's programs for Node, which tests run unchanged."""

from testbed.kafka import CACHE
from testbed.site import run

PACKAGES = {"oidc-provider": "8.8.1", "@shlinkio/shlink-js-sdk": "3.2.1"}
FOLDER = CACHE / "node"


def is_fetched() -> bool:
    return all((FOLDER / "node_modules" / name).exists() for name in PACKAGES)


def fetch() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    wanted = [f"{name}@{version}" for name, version in PACKAGES.items()]
    run("npm", "install", "--silent", "--ignore-scripts", "--prefix", FOLDER, *wanted, timeout=900)
