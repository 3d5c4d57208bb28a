"""Calling the API and printing its answer, as most commands do."""

from collections.abc import Callable, Sequence
from typing import Any

from hopcount.cli.terminal import print_json, print_table, printable
from hopcount.client import Client


def show_list(path: str, columns: Sequence[str], as_json: bool) -> None:
    answer = Client.from_settings().call("GET", path)
    if as_json:
        print_json(answer)
    else:
        print_table(columns, ([item[name] for name in columns] for item in answer["items"]))


def send(route: str, body: object, as_json: bool, words: Callable[[Any], str]) -> Any:
    method, path = route.split()
    answer = Client.from_settings().call(method, path, json=body)
    if as_json:
        print_json(answer or {})
    else:
        print(printable(words(answer)))
    return answer
