"""Access is checked inside the services, whatever calls them."""

import inspect
from contextlib import AbstractAsyncContextManager
from dataclasses import fields
from unittest.mock import Mock

import pytest

from schemas.caller import Caller
from schemas.problems import Forbidden
from services.application import Services

# These read no store: `view` only reshapes a link that the caller was given.
OPEN = {("links", "view"), ("domains", "is_served")}
CALLS = [
    (field.type, name)
    for field in fields(Services)
    for name in vars(field.type)
    if field.name not in ("authenticator", "sign_in")
    and name[0] != "_"
    and (field.name, name) not in OPEN
]


class Nobody(Caller, frozen=True):
    def may(self, role):
        return False


@pytest.mark.parametrize(("service", "name"), CALLS)
async def test_every_call_refuses_a_caller_with_no_rights_before_it_touches_a_store(service, name):
    # With no stores at all, anything that comes before the check fails in another way.
    method = getattr(object.__new__(service), name)
    first, *rest = inspect.signature(method).parameters
    assert first == "caller"
    caller = Nobody(name="nobody", roles={"default": "read"})
    with pytest.raises(Forbidden):
        result = method(caller, **{parameter: Mock() for parameter in rest})
        result = anext(result) if inspect.isasyncgen(result) else result
        await (result.__aenter__() if isinstance(result, AbstractAsyncContextManager) else result)
