"""What a caller can do with conversions."""

from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from msgspec.structs import astuple, replace

from clickhouse import conversions as history
from clickhouse.clock import floor_millis, from_millis
from database.connection import Write
from links import catalog, conversions
from links.domains import Domains
from links.routing.routes import workers_key_from
from links.validation import clean_text
from schemas import money
from schemas.caller import Caller
from schemas.conversion import (
    REFUND,
    Conversion,
    ConversionPage,
    ConversionRecord,
    ConversionView,
    NewConversion,
)
from schemas.hop_id import Tracked, hop_id, read_hop_id
from schemas.link import Link
from schemas.problems import Conflict, FieldName, Invalid, Problem
from schemas.stats import StatsQuery
from services.downloads import Download, Format, download
from services.reports.scopes import Scopes, confined
from services.stores import Stores
from services.upkeep import expired_through

_CLOCK_SLACK = timedelta(days=1)
_NO_CURSOR = 2**63
_EXPORT_BATCH = 20_000


def view(conversion: Conversion, link: Link, domains: Domains, secret: bytes) -> ConversionView:
    same = ("id", "event", "customer_id", "amount", "currency", "time", "link_id")
    return ConversionView(
        **{name: getattr(conversion, name) for name in same},
        click_id=hop_id(workers_key_from(secret), *conversion.click),
        short_url=domains.short_url(link),
    )


def _cleaned(new: NewConversion, now: datetime) -> NewConversion:
    for field in ("id", "event", "customer_id"):
        clean_text(getattr(new, field) or "", field)
    currency = new.currency and new.currency.strip().upper()
    if currency is not None and currency not in money.exponents():
        raise Invalid(
            f"{new.currency!r} is no currency of ISO 4217, such as EUR.",
            field="currency",
            code="unknown_currency",
        )
    is_refund = new.event.lower() == REFUND
    if (new.amount is None) != (currency is None) or (is_refund and not new.amount):
        lacking = "currency" if new.amount is not None and currency is None else "amount"
        raise Invalid("Money needs both an amount and a currency.", field=lacking)
    if not (new.click_id or new.customer_id):
        raise Invalid("Give the click's hop_id as click_id, or a customer_id.", field="click_id")
    if new.time and not (new.time.year > 1971 and new.time < now + _CLOCK_SLACK):
        raise Invalid(FieldName("time"), " is in the future, or before 1972.", field="time")
    return replace(
        new,
        amount=-abs(new.amount or 0) if is_refund else new.amount,
        currency=currency,
        time=from_millis(floor_millis(min(new.time or now, now))),
    )


def _unknown_click() -> Invalid:
    return Invalid(
        "This click_id is no hop_id of this workspace, or its click is erased or past retention.",
        field="click_id",
        code="unknown_click",
    )


class _Ledger:
    """What one call's conversions meet, under the write lock."""

    def __init__(
        self, workspace: str, marks: Mapping[int, datetime | None], oldest: datetime | None
    ) -> None:
        self._workspace, self._marks, self._oldest = workspace, marks, oldest
        self._by_id: dict[str, Conversion] = {}
        self._first_clicks: dict[str, Tracked] = {}
        self.added: list[Conversion] = []

    def note(self, conversion: Conversion) -> None:
        ours = conversion.link_id in self._marks
        if ours or conversion.origin == self._workspace:
            self._by_id.setdefault(conversion.id, conversion)
        if conversion.customer_id and self._is_kept(conversion.click):
            self._first_clicks.setdefault(conversion.customer_id, conversion.click)

    def _is_kept(self, click: Tracked) -> bool:
        marks = filter(None, (self._marks.get(click.link_id), self._oldest))
        return click.link_id in self._marks and all(click.time > floor_millis(m) for m in marks)

    def enter(self, new: NewConversion, click: Tracked | None, revision: int) -> Conversion:
        if earlier := self._by_id.get(new.id):
            return self._repeated(earlier, new, click)
        first = self._first_clicks.get(new.customer_id or "")
        if new.click_id and not (click and (first or self._is_kept(click))):
            raise _unknown_click()
        if not (click := first or click):
            raise Invalid(
                "No earlier conversion has this customer_id. The first one needs a click_id.",
                field="customer_id",
                code="unknown_customer",
            )
        assert new.time
        if self._oldest and new.time <= self._oldest:
            raise Invalid(FieldName("time"), " is older than the history is kept.", field="time")
        conversion = Conversion(
            **{name: getattr(new, name) for name in new.__struct_fields__ if name != "click_id"},
            revision=revision,
            origin=self._workspace,
            link_id=click.link_id,
            click_time=click.time,
            token=click.token,
        )
        self.note(conversion)
        self.added.append(conversion)
        return conversion

    def _repeated(
        self, earlier: Conversion, new: NewConversion, click: Tracked | None
    ) -> Conversion:
        """A retry may have another time, as many clients take that from the clock."""
        fields = ("event", "customer_id", "amount", "currency")
        same = all(getattr(earlier, name) == getattr(new, name) for name in fields)
        if not same or not (new.customer_id or click == earlier.click):
            raise Conflict("Another conversion has this id.", field="id", code="id_reused")
        if earlier.link_id not in self._marks:
            raise Conflict("It was counted, and its link has since left the workspace.", field="id")
        return earlier


def _placed(problem: Problem, place: int, count: int) -> Problem:
    if count == 1:
        return problem
    words = f"Nothing was stored. Conversion [{place}]: {problem.detail}"
    return type(problem)(words, field=f"[{place}].{problem.field}", code=problem.code)


class ConversionService:
    def __init__(self, stores: Stores) -> None:
        self._stores, self._database = stores, stores.database
        self._scopes = Scopes(stores.database, stores.link_copy)

    async def add(
        self, caller: Caller, posted: Sequence[NewConversion]
    ) -> tuple[list[ConversionView], bool]:
        """All or none, and on disk when it returns. Also says whether any of them was new."""
        caller.require("write")
        stores, now = self._stores, datetime.now(UTC)
        key = workers_key_from(stores.secret)
        clicks = [read_hop_id(key, new.click_id or "") for new in posted]
        entered = []
        async with self._database.write(max(1, len(posted))) as write:
            ledger = await self._ledger(write, caller, posted, clicks)
            for place, (new, click) in enumerate(zip(posted, clicks, strict=True)):
                try:
                    entered.append(ledger.enter(_cleaned(new, now), click, write.revision + place))
                except (Invalid, Conflict) as problem:
                    raise _placed(problem, place, len(posted)) from None
            await conversions.add(write, ledger.added)
        links = await catalog.by_id(self._database, {each.link_id for each in entered})
        views = [view(c, links[c.link_id], stores.domains, stores.secret) for c in entered]
        return views, bool(ledger.added)

    async def _ledger(
        self,
        write: Write,
        caller: Caller,
        posted: Sequence[NewConversion],
        clicks: Sequence[Tracked | None],
    ) -> _Ledger:
        # What holds a control character is refused in its turn, and PostgreSQL would choke on it.
        ids, customers = (
            {text for new in posted if (text := getattr(new, name)) and "\0" not in text}
            for name in ("id", "customer_id")
        )
        known = [*await conversions.firsts_of(write, customers)]
        known += await conversions.with_ids(write, ids)
        link_ids = {each.link_id for each in known} | {c.link_id for c in clicks if c}
        marks = await conversions.erased_through(write, caller.workspace, link_ids)
        keep = self._stores.keep_history
        ledger = _Ledger(caller.workspace, marks, expired_through(keep) if keep else None)
        for conversion in known:
            ledger.note(conversion)
        return ledger

    async def _asked(self, caller: Caller, query: StatsQuery) -> StatsQuery:
        await self._stores.conversion_copy.reach(await conversions.last_revision(self._database))
        await self._stores.link_copy.reach(
            await catalog.last_arrival(self._database, caller.workspace)
        )
        return await self._scopes.for_history(confined(caller, query))

    async def page(
        self, caller: Caller, query: StatsQuery, cursor: str | None, limit: int
    ) -> ConversionPage:
        caller.require("read")
        before = catalog.parse_cursor(cursor) if cursor else _NO_CURSOR
        asked = await self._asked(caller, query)
        rows = await history.read(self._stores.history, asked, before, limit + 1)
        last = str(rows[limit - 1][0]) if len(rows) > limit else None
        return ConversionPage([record for _, record in rows[:limit]], last)

    async def export(self, caller: Caller, query: StatsQuery, kind: Format) -> Download:
        caller.require("read")
        asked = await self._asked(caller, query)

        async def batches() -> AsyncIterator[list[ConversionRecord]]:
            before = _NO_CURSOR
            while rows := await history.read(self._stores.history, asked, before, _EXPORT_BATCH):
                before = rows[-1][0]
                yield [record for _, record in rows]

        return download("conversions", kind, ConversionRecord.__struct_fields__, batches(), astuple)
