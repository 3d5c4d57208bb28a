"""The session cookie's name, and the tokens that tie a form to its browser."""

import hmac

from services.application import Services


def cookie_name(services: Services) -> str:
    """Cookies ignore ports, so two installs on one host need a name each."""
    return "hopcount_" + services.authenticator.signature("name")[:8]


def form_token(services: Services, cookie: str) -> str:
    return services.authenticator.signature("form", cookie)


def same_token(expected: str, sent: str) -> bool:
    return hmac.compare_digest(expected.encode(), sent.encode(errors="replace"))
