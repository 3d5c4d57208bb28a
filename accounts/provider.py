"""The one adapter to a provider of OpenID Connect."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import httpx2
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import BaseApp, FrameworkIntegration
from authlib.integrations.base_client.async_app import AsyncOAuth2Mixin
from authlib.integrations.base_client.async_openid import AsyncOpenIDMixin
from authlib.integrations.httpx_client import AsyncOAuth2Client

from accounts import names
from schemas.people import Identity
from schemas.problems import Invalid, Unauthorized, Unavailable
from schemas.single_sign_on import SingleSignOn

_SECONDS = 10


class _Client(AsyncOAuth2Mixin[Any], AsyncOpenIDMixin, BaseApp[Any]):
    client_cls = AsyncOAuth2Client


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except AuthlibBaseError as error:
        raise Unauthorized(f"Single sign-on failed: {error}") from None
    except (httpx2.HTTPError, ValueError) as error:
        cause = str(error).partition("\n")[0] or "no answer in time"
        raise Unavailable(f"The provider of single sign-on cannot be used: {cause}") from None


def _verified_email(claims: Mapping[str, Any]) -> str | None:
    try:
        verified = claims.get("email_verified") in (True, "true")  # Cognito gives text.
        return names.email(str(claims.get("email"))) if verified else None
    except Invalid:
        return None


def _values(claims: Mapping[str, Any], name: str) -> tuple[str, ...]:
    """A name with dots may be a path, as Keycloak's realm_access.roles is."""
    found = claims.get(name)
    outer, _, inner = name.partition(".")
    if found is None and isinstance(claims.get(outer), dict):
        return _values(claims[outer], inner)
    return tuple(v for v in (found if isinstance(found, list) else [found]) if isinstance(v, str))


class Provider:
    def __init__(self, settings: SingleSignOn) -> None:
        self._claim = settings.claim
        self._client = _Client(
            FrameworkIntegration("provider"),
            client_id=settings.client_id,
            client_secret=settings.client_secret,
            server_metadata_url=f"{settings.issuer.rstrip('/')}/.well-known/openid-configuration",
            client_kwargs={"code_challenge_method": "S256", "timeout": _SECONDS},
        )

    async def address(self, callback: str, state: str, nonce: str, verifier: str) -> str:
        """Where the browser goes to sign in."""
        with _translated():
            offered = (await self._client.load_server_metadata()).get("scopes_supported", ())
            # Some providers give the claim only for a scope of its name, and others refuse that.
            scopes = ["openid", "email", "profile", *({self._claim} & set(offered))]
            request = await self._client.create_authorization_url(
                callback, scope=" ".join(scopes), state=state, nonce=nonce, code_verifier=verifier
            )
        return str(request["url"])

    async def identity(self, callback: str, code: str, nonce: str, verifier: str) -> Identity:
        with _translated():
            token = await self._client.fetch_access_token(
                callback, code=code, code_verifier=verifier
            )
            if not (signed := await self._client.parse_id_token(token, nonce)):
                raise Unauthorized("Single sign-on failed: the provider gave no ID token.")
            token["userinfo"] = signed
            told: Mapping[str, Any] = {}
            if "userinfo_endpoint" in self._client.server_metadata:
                told = await self._client.userinfo(token=token)
        claims = {**told, **signed}
        return Identity(
            subject=f"{signed['iss']} {signed['sub']}",
            # An address and its verdict must come from one source.
            email=_verified_email(signed) or _verified_email(told),
            name="".join(filter(str.isprintable, str(claims.get("name") or "")))[:100],
            groups=_values(claims, self._claim),
        )
