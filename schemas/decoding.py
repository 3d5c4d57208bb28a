"""Reading a record from JSON or from text, with a refusal that names the field at fault.

msgspec tells what is wrong only in prose. So after a refusal the value is held against its type
one part at a time, and the message is made from the type of the part that does not fit.
"""

import re
from collections.abc import Iterator, Mapping
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec import Struct, inspect

from schemas.problems import FieldName, Invalid, Unreadable

T = TypeVar("T")


def decode_json(data: bytes | msgspec.Raw, kind: type[T]) -> T:
    try:
        try:
            return msgspec.json.decode(data, type=kind)
        except msgspec.ValidationError:
            raise _refusal(msgspec.json.decode(data), kind, "", strict=True) from None
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"The body is not JSON: {error}") from None


def convert(value: object, kind: type[T], *, strict: bool = True) -> T:
    try:
        return msgspec.convert(value, kind, strict=strict)
    except msgspec.ValidationError:
        raise _refusal(value, kind, "", strict=strict) from None
    except UnicodeError:
        raise Invalid("A value is not valid UTF-8.") from None


def from_text(values: Mapping[str, Any], kind: type[T]) -> T:
    """Reads a query string or a form, where numbers and truth values are text."""
    return convert(dict(values), kind, strict=False)


def bare_type(kind: Any) -> Any:
    """Without its limits, and without None."""
    while get_origin(kind) in (Annotated, Union, UnionType):
        kind = get_args(kind)[0]
    return kind


def _fits(value: object, kind: Any, strict: bool) -> bool:
    try:
        msgspec.convert(value, kind, strict=strict)
    except (msgspec.ValidationError, UnicodeError):
        return False
    return True


def _refusal(value: object, kind: Any, path: str, *, strict: bool) -> Invalid:
    """Why `value`, which lies at `path`, is no `kind`."""
    bare, info = bare_type(kind), _info(kind)
    parts: Iterator[tuple[object, Any, str]] = iter(())
    if isinstance(value, dict) and isinstance(bare, type) and issubclass(bare, Struct):
        if problem := _wrong_names(value, bare, path):
            return problem
        types = {field.encode_name: field.type for field in msgspec.structs.fields(bare)}
        parts = ((value[n], types[n], _within(path, n)) for n in value if n in types)
    elif (
        isinstance(value, list | tuple)
        and isinstance(info, inspect.CollectionType)
        and len(value) <= (info.max_length or len(value))
    ):
        parts = ((item, get_args(bare)[0], f"{path}[{n}]") for n, item in enumerate(value))
    for part, its_kind, its_path in parts:
        if not _fits(part, its_kind, strict):
            return _refusal(part, its_kind, its_path, strict=strict)
    expected = _expected(info)
    return Invalid(
        FieldName(path) if path else "The body",
        f" must be {expected}.",
        field=path or None,
        details={"expected": expected},
    )


def _within(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _wrong_names(value: dict[str, object], kind: type[Struct], path: str) -> Invalid | None:
    fields = {field.encode_name: field for field in msgspec.structs.fields(kind)}
    for name in value:
        if name not in fields and kind.__struct_config__.forbid_unknown_fields:
            unknown = _within(path, name[:100])
            return Invalid(
                f"Unknown field {unknown!r}. The valid ones are: {', '.join(fields)}.",
                field=unknown,
                code="unknown_field",
                details={"valid": list(fields)},
            )
    for name, field in fields.items():
        if field.required and name not in value:
            missing = _within(path, name)
            return Invalid(FieldName(missing), " is required.", field=missing)
    return None


def whole(pattern: str) -> str:
    """For `Meta`. In Python, `$` alone would allow a last line break."""
    return rf"^{pattern}$(?!\n)"


def parse_id(text: str) -> int | None:
    return int(text) if re.fullmatch("[0-9]{1,18}", text) else None


def _info(kind: Any) -> inspect.Type:
    info = inspect.type_info(kind)
    while isinstance(info, inspect.Metadata | inspect.UnionType):
        info = info.type if isinstance(info, inspect.Metadata) else info.types[0]
    return info


def _expected(info: inspect.Type) -> str:
    match info:
        case inspect.StrType(min_length=int(least), max_length=int(most)):
            return f"text of {least} to {most:,} characters"
        case inspect.StrType(max_length=int(most)):
            return f"text of at most {most:,} characters"
        case inspect.StrType(pattern=str(pattern)):
            return f"text that matches {pattern}"
        case inspect.StrType():
            return "text"
        case inspect.IntType(ge=int(least), le=int(most)):
            return f"a whole number from {least:,} to {most:,}"
        case inspect.IntType():
            return "a whole number"
        case inspect.BoolType():
            return "true or false"
        case inspect.DateTimeType():
            return "a time with an offset, such as 2030-01-31T09:00:00Z or one ending in +02:00"
        case inspect.LiteralType(values=values):
            return f"one of: {', '.join(map(str, values))}"
        case inspect.CollectionType(max_length=int(most)):
            return f"a list of at most {most:,} items"
        case inspect.CollectionType():
            return "a list"
        case _:
            return "an object"
