"""The one gate before the API, the UI, its websocket and its media."""

import hmac
from urllib.parse import parse_qs, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from openworld_services.api import API_PATHS
from openworld_services.settings import is_loopback

SESSION_SECONDS = 30 * 24 * 3600  # a browser asks for the token monthly
MAX_FORM_BYTES = 4096  # the form holds only the token, and anyone may send it

_SIGN_IN = """<!doctype html><html lang="en"><meta charset="utf-8"><title>openworld</title>
<meta name="referrer" content="same-origin">
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<form method="post" style="font:1rem system-ui;display:grid;gap:.75rem;max-width:20rem;margin:25vh auto">
<h1 style="margin:0">openworld</h1><label for="token">{prompt}</label>
<input id="token" name="token" type="password" autofocus required style="font:inherit;padding:.5rem">
<button style="font:inherit;padding:.5rem">Sign in</button></form></html>"""


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token or ""
        # The cookie is derived from the token, so it outlives restarts. Cookies ignore ports, hence the varying name.
        self._session = self._signature("session")
        self._cookie = f"openworld_{self._session[:6]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_unframeable(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).setdefault("x-frame-options", "SAMEORIGIN")
            await send(message)

        refusal = None if scope["type"] == "lifespan" else self._refusal(self._as_sent(scope))
        if refusal and scope["type"] == "websocket":
            refusal = WebSocketClose()
        await (refusal or self._app)(scope, receive, send_unframeable)

    def _as_sent(self, scope: Scope) -> HTTPConnection:
        """Restores a `Host` that a proxy has changed, if the cookie shows that the browser signed in at this origin."""
        request = HTTPConnection(scope)
        origin = request.headers.get("origin", "")
        if self._token and "://" in origin and _same(request.cookies.get(self._cookie, ""), self._ticket(origin)):
            MutableHeaders(scope=scope)["host"] = origin.partition("://")[2]
        return HTTPConnection(scope)

    def _refusal(self, request: HTTPConnection) -> ASGIApp | None:
        headers, path = request.headers, request.scope["path"]
        # A web page can point its own name at 127.0.0.1. With a token that gains it nothing.
        if not self._token and not is_loopback(_hostname(headers.get("host", ""))):
            return JSONResponse({"detail": "Without a token, this server answers only as localhost."}, 403)
        for_person = "text/html" in headers.get("accept", "")
        sign_in = RequestBodyLimitMiddleware(self._sign_in, MAX_FORM_BYTES)
        if for_person and headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
            return sign_in  # whoever sends the form, and even if another tab has signed in meanwhile
        if _from_another_site(request):
            return JSONResponse({"detail": "Pages from other origins may not use this server."}, 403)
        if not self._token or path == "/healthz" or self._signed_in(request):
            return None
        if for_person:
            return sign_in
        if path.startswith(API_PATHS):
            detail = "Send the server's token in the header 'Authorization: Bearer TOKEN'."
            return JSONResponse({"detail": detail}, 401, {"www-authenticate": "Bearer"})
        # An open page shows this answer in its connection dialog, as plain words only if it is a JSON string.
        return JSONResponse("You are signed out. Reload this page to sign in.", 401)

    def _signed_in(self, request: HTTPConnection) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        by_header = scheme.lower() == "bearer" and _same(token.strip(), self._token)
        return by_header or _same(request.cookies.get(self._cookie, "").partition(".")[0], self._session)

    async def _sign_in(self, scope: Scope, receive: Receive, send: Send) -> None:
        """The form posts to the page that was asked for, so the link in an alert still leads to its group."""
        request = Request(scope, receive)
        typed = parse_qs((await request.body()).decode("latin-1")).get("token", [""])[0].strip()
        response = Response(status_code=303, headers={"location": "?" + scope["query_string"].decode("latin-1")})
        if self._token and _same(typed, self._token):
            origin = request.headers.get("origin", "")
            secure = origin.startswith("https:") or scope["scheme"] == "https"
            response.set_cookie(self._cookie, self._ticket(origin), SESSION_SECONDS, secure=secure, httponly=True)
        elif self._token and not self._signed_in(request):
            prompt = "That is not this server's token. Try again." if typed else "Enter this server's token."
            response = HTMLResponse(_SIGN_IN.format(prompt=prompt), 401)
        await response(scope, receive, send)

    def _ticket(self, origin: str) -> str:
        return f"{self._session}.{self._signature(f'origin {origin}')}"

    def _signature(self, text: str) -> str:
        return hmac.digest(self._token.encode(), text.encode(), "sha256").hex()


def _from_another_site(request: HTTPConnection) -> bool:
    """Following a link is allowed. Anything else that another site's page sends is not."""
    headers = request.headers
    if "origin" in headers:
        return headers["origin"].partition("://")[2] != headers.get("host")
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and headers.get("sec-fetch-dest") != "document"


def _hostname(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(), secret.encode())
