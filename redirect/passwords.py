"""The page that asks for a link's password, and the limits on guessing it."""

import secrets
from hashlib import blake2b

from links.passwords import verify_password
from redirect import answers
from redirect.answers import Answer
from redirect.visit import Visit
from resilience.limiter import Limiter
from schemas.problems import SlowDown
from visitors.addresses import network_of
from visitors.hit_fields import MAX_REFERRER

WRONG_PASSWORDS_PER_VISITOR = "10 per 10 minutes"
# One IPv6 subscriber may hold a whole /48, and must not be able to lock the link for everybody.
WRONG_PASSWORDS_PER_SITE = "50 per 10 minutes"
# Against guesses from many addresses.
WRONG_PASSWORDS_PER_LINK = "300 per 10 minutes"


class PasswordCheck:
    def __init__(self, limiter: Limiter) -> None:
        self._limiter = limiter

    async def check(self, visit: Visit, link_id: int, hashed: str) -> Answer | str | None:
        """The page, unless the right password came with the visit.

        Then it gives a token that is the same when one page is sent twice, as by a double click.
        """
        form = await visit.read_form() if visit.read_form else {}
        visit.referrer = form.get("referrer", visit.referrer)[:MAX_REFERRER]
        values = {"referrer": visit.referrer, "attempt": secrets.token_urlsafe(16)}
        if "password" not in form:
            return answers.page("password", 200, **values)
        limits = (
            (WRONG_PASSWORDS_PER_VISITOR, f"{link_id} {network_of(visit.address)}"),
            (WRONG_PASSWORDS_PER_SITE, f"{link_id} site {network_of(visit.address, 48)}"),
            (WRONG_PASSWORDS_PER_LINK, str(link_id)),
        )
        try:
            async with self._limiter.attempt("wrong passwords", *limits) as fail:
                if await verify_password(hashed, form["password"]):
                    return _token(visit, link_id, form["attempt"]) if "attempt" in form else None
                await fail()
        except SlowDown as slow:
            error = f"Too many attempts. Try again in {-(-slow.retry_after // 60)} min."
            page = answers.page("password", 429, **values, error=error)
            return answers.retry_after(page, slow.retry_after)
        return answers.page("password", 403, **values, error="That password is wrong.")


def _token(visit: Visit, link_id: int, attempt: str) -> str:
    """It holds the visitor too, so that a form which is passed on lets nobody else in."""
    whole = f"{link_id} {attempt} {visit.address} {visit.agent}"
    return blake2b(whole.encode(), digest_size=16).hexdigest()
