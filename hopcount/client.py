"""The command line's client of the running API."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import msgspec
import urllib3

from hopcount import settings
from hopcount.runtime.data_folder import DataFolder, recall
from schemas.problems import Problem, Unavailable

Query = Mapping[str, object] | Iterable[tuple[str, object]]


def path_part(text: str) -> str:
    return quote(text, safe="", errors="surrogateescape")


class Client:
    def __init__(self, url: str, key: str, workspace: str | None = None) -> None:
        self.url, self._workspace = url.rstrip("/"), workspace
        self._headers = {"Authorization": f"Bearer {key}"}
        self._pool = urllib3.PoolManager(retries=False)

    @classmethod
    def from_settings(cls) -> "Client":
        given = settings.load()
        folder = DataFolder(given.data_dir)
        url = given.api_listen.local_url
        if given.api_listen == settings.Settings.api_listen:
            url = recall(folder.url_file) or url
        # This machine's key is never sent to another machine.
        local = urlsplit(given.api_url or url).hostname in (urlsplit(url).hostname, "localhost")
        key = given.api_key or (recall(folder.key_file) if local else None)
        if not key:
            raise Problem("No API key. Start `hopcount serve` here, or set HOPCOUNT_API_KEY.")
        return cls(given.api_url or url, key, given.workspace)

    @contextmanager
    def open(
        self,
        method: str,
        path: str,
        query: Query = (),
        body: bytes | Iterable[bytes] | None = None,
        *,
        headers: Mapping[str, str] = {},
        seconds: float = 90,
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        """A successful response whose body is still to be read. None values are left out."""
        given = query.items() if isinstance(query, Mapping) else query
        pairs = [*given, ("workspace", self._workspace)]
        encoded = urlencode([(name, value) for name, value in pairs if value is not None])
        try:
            response = self._pool.request(
                method,
                f"{self.url}/api/v1{path}?{encoded}".removesuffix("?"),
                body=body,
                headers={**self._headers, **headers},
                timeout=urllib3.Timeout(connect=5, read=seconds),
                preload_content=False,
            )
            if response.status >= 300:
                raise self._problem(response)
            yield response
        except urllib3.exceptions.ConnectTimeoutError:
            raise Unavailable(
                f"The API at {self.url} cannot be reached. Is `hopcount serve` running?"
            ) from None
        except urllib3.exceptions.HTTPError as error:
            raise Unavailable(f"The API at {self.url} did not finish its answer: {error}") from None

    def call(
        self, method: str, path: str, query: Query = (), json: object = None, seconds: float = 90
    ) -> Any:
        body = None if json is None else msgspec.json.encode(json)
        with self.open(method, path, query, body, seconds=seconds) as response:
            return response.json() if response.status != 204 else None

    def _problem(self, response: urllib3.BaseHTTPResponse) -> Problem:
        if response.headers.get("Content-Type") == "application/problem+json":
            document = response.json()
            return Problem(document["detail"], code=document["code"])
        return Problem(f"{self.url} answered {response.status}. Is that the API's port?")
