"""The OpenAPI document, made from the endpoints' own types."""

import re
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from importlib.metadata import version
from inspect import getdoc
from types import NoneType
from typing import Any

import msgspec

from api.endpoints import Endpoint, parameter
from api.problems import ProblemDocument

_JSON = "application/json"


_FAILURES = (400, 401, 403, 404, 409, 413, 422, 429, 503)


def _with_items(schema: Any) -> Any:
    """Generators of clients refuse an array whose `items` is missing or false."""
    if isinstance(schema, list):
        return [_with_items(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    stated: dict[str, Any] = {"items": {}} if schema.get("type") == "array" else {}
    kept = {name: each for name, each in schema.items() if (name, each) != ("items", False)}
    return stated | {name: _with_items(each) for name, each in kept.items()}


class _Schemas:
    def __init__(self) -> None:
        self.components: dict[str, Any] = {}

    def of(self, kind: Any) -> dict[str, Any]:
        [schema], named = msgspec.json.schema_components(
            [kind], ref_template="#/components/schemas/{name}"
        )
        self.components |= _with_items(named)
        return dict(_with_items(schema))

    def content(self, kinds: Mapping[str, Any]) -> dict[str, Any]:
        return {
            media: {} if kind is bytes else {"schema": self.of(kind)}
            for media, kind in kinds.items()
        }

    def query(self, kind: Any) -> list[dict[str, Any]]:
        return [
            {
                "name": f.encode_name,
                "in": "query",
                "required": f.required,
                "schema": self.of(f.type),
            }
            for f in msgspec.structs.fields(kind)
        ]


def _operation(endpoint: Endpoint, schemas: _Schemas) -> dict[str, Any]:
    hints = endpoint.hints
    summary, _, details = (getdoc(endpoint.handler) or "").partition("\n\n")
    path_parts = re.findall(r"{(\w+)}", endpoint.path)
    success: dict[str, Any] = {"204": {"description": "Done"}}
    if hints["return"] is not NoneType:
        content = schemas.content(endpoint.produces or {_JSON: hints["return"]})
        success = {
            str(status): {"description": HTTPStatus(status).phrase, "content": content}
            for status in endpoint.statuses
        }
    problem = schemas.content({"application/problem+json": ProblemDocument})
    named = {str(status): HTTPStatus(status).phrase for status in _FAILURES}
    failures = {
        status: {"description": words, "content": problem}
        for status, words in (named | {"default": "Another problem"}).items()
    }
    operation = {
        "operationId": endpoint.handler.__name__,
        "summary": summary,
        "description": f"{details} Needs the {endpoint.role} role.".strip(),
        "parameters": [
            *({**parameter(name, "path"), "required": True} for name in path_parts),
            *(schemas.query(hints["query"]) if "query" in hints else ()),
            *endpoint.parameters,
            *([] if endpoint.role == "edge" else [parameter("workspace", examples=["default"])]),
        ],
        "responses": success | failures,
    }
    if body := endpoint.consumes or ({_JSON: hints["body"]} if "body" in hints else None):
        operation["requestBody"] = {
            "required": not endpoint.empty_body,
            "content": schemas.content(body),
        }
    return operation


def specification(endpoints: Sequence[Endpoint]) -> dict[str, Any]:
    schemas = _Schemas()
    paths: dict[str, dict[str, Any]] = {}
    for endpoint in endpoints:
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = _operation(endpoint, schemas)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Hopcount", "version": version("hopcount")},
        "security": [{"key": []}],
        "paths": paths,
        "components": {
            "schemas": schemas.components,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }
