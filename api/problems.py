"""Failures as problem documents."""

import logging
from http import HTTPStatus
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Struct

from api.bodies import json_response
from schemas.problems import Problem, SlowDown, Unauthorized

log = logging.getLogger(__name__)


class ProblemDocument(Struct, frozen=True, omit_defaults=True):
    """RFC 9457. `code` is stable; `detail` is for people."""

    type: str
    title: str
    status: int
    code: str
    detail: str
    field: str | None = None
    details: dict[str, Any] = {}


def document(problem: Problem) -> ProblemDocument:
    # Either may quote a request, whose bytes need not be UTF-8.
    detail, field = (
        t.encode(errors="replace").decode() for t in (problem.detail, problem.field or "")
    )
    title = HTTPStatus(problem.status).phrase
    return ProblemDocument(
        "about:blank",
        title,
        problem.status,
        problem.code,
        detail,
        field or None,
        dict(problem.details),
    )


def problem_response(problem: Problem) -> web.Response:
    response = json_response(document(problem), problem.status)
    response.content_type = "application/problem+json"
    if isinstance(problem, SlowDown):
        response.headers["Retry-After"] = str(problem.retry_after)
    if isinstance(problem, Unauthorized):
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


@web.middleware
async def problems(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPError as error:
        code = error.reason.lower().replace(" ", "_")
        problem = Problem(f"{request.method} {request.path[:200]}: {error.reason}.", code=code)
        problem.status = error.status
        response = problem_response(problem)
        response.headers.extend({k: v for k, v in error.headers.items() if k == "Allow"})
        return response
    except (web.HTTPException, ConnectionError):
        raise
    except Exception as error:
        if request.writer.output_size:
            raise  # A download has begun. Only a broken connection tells the caller it is short.
        if isinstance(error, Problem):
            return problem_response(error)
        log.exception("A request failed")
        return problem_response(Problem("Something went wrong. The server's log has the cause."))
