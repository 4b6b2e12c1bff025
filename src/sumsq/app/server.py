"""The server: it listens on loopback alone, and answers only a browser that has its address."""

import secrets
import signal
import socket
import threading
from collections.abc import Callable
from importlib import import_module
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from sumsq.app.choices import Choices
from sumsq.app.remarks import take_warnings
from sumsq.app.shelf import Shelf
from sumsq.app.views import DOWNLOADS, View, asset
from sumsq.messages import Message, SumsqError, speaking
from sumsq.writing import cause_of

HOST = "127.0.0.1"
MAX_UPLOAD_MEGABYTES = 1000
MAX_ADDRESS_BYTES = 1 << 20  # which holds a tab's choices
ASSETS = {
    "": ("shell.html", "text/html"),
    "page.js": ("page.js", "text/javascript"),
    "page.css": ("page.css", "text/css"),
}
FILES = {name + ending for name, ending in DOWNLOADS.items()}
FILES |= {"comparison.docx", "predictions.xlsx", "predictions.csv"}
HEADERS = {
    # Tables carry their own styles. No script runs but the page's, and nothing is loaded from elsewhere.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """Refuses a request that lacks the token, or that is meant for another host or made by another site."""

    def __init__(self, app: ASGIApp, token: str, port: int) -> None:
        self.app, self.token = app, token.encode()
        self.hosts = {f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost")}

    def allows(self, scope: Scope) -> bool:
        headers, token = Headers(scope=scope), scope["path"].removeprefix("/").partition("/")[0]
        host = headers.get("host")
        is_own = host in self.hosts and headers.get("origin") in (None, f"http://{host}")
        return is_own and secrets.compare_digest(token.encode(), self.token)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Any) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        if self.allows(scope):
            await self.app(scope, receive, with_headers)
        else:
            refusal = "\n".join(Message("app.error.address").text(lang) for lang in ("en", "ko"))
            await PlainTextResponse(refusal, 403)(scope, receive, with_headers)


def _language(request: Request) -> str:
    """That which was chosen in the tab, or else the browser's first."""
    asked = request.query_params.get("lang") or request.headers.get("accept-language", "")
    return "ko" if asked.lower().startswith("ko") else "en"


def application(shelf: Shelf, token: str, port: int) -> ASGIApp:
    def viewing(answer: Callable[[View, Request], Response]) -> Callable[[Request], Response]:
        """An endpoint, which Starlette runs on a thread, so that long work holds up no other tab."""

        def endpoint(request: Request) -> Response:
            view = View(shelf, Choices.of(request.url.query))
            with speaking(_language(request)):
                try:
                    return answer(view, request)
                except SumsqError as error:
                    return PlainTextResponse(view.sentence(error.message), 422)

        return endpoint

    def static(request: Request) -> Response:
        name, kind = ASSETS[request.url.path.rpartition("/")[2]]
        return Response(asset(name), media_type=kind)

    def download(view: View, request: Request) -> Response:
        file = request.url.path.rpartition("/")[2]
        name, dot, ending = file.partition(".")
        headers = {"Content-Disposition": f'attachment; filename="{file}"'}
        return Response(
            view.download(name, dot + ending), headers=headers, media_type="application/octet-stream"
        )

    async def upload(request: Request) -> Response:
        def refusal(key: str, status: int, **facts: Any) -> Response:
            return PlainTextResponse(Message(f"app.error.{key}", **facts).text(_language(request)), status)

        size = request.headers.get("content-length", "")  # beyond which the protocol reads nothing
        if (
            not size.isdecimal()
            or "transfer-encoding" in request.headers
            or int(size) > MAX_UPLOAD_MEGABYTES * 10**6
        ):
            return refusal("large", 413, most=MAX_UPLOAD_MEGABYTES)
        key, file = shelf.place_for(request.query_params.get("name", ""))
        try:
            with file.path.open("wb") as stream:
                async for chunk in request.stream():
                    stream.write(chunk)
            shelf.files[key] = file
        except OSError as error:
            return refusal("unsaved", 507, cause=cause_of(error))
        finally:
            if key not in shelf.files:
                file.path.unlink(missing_ok=True)
        return PlainTextResponse(key)

    routes = [
        *(Route(f"/{name}", static) for name in ASSETS),
        *(Route(f"/{name}", viewing(download)) for name in FILES),
        Route("/view", viewing(lambda view, _: HTMLResponse(view.markup(MAX_UPLOAD_MEGABYTES)))),
        Route(
            "/plot", viewing(lambda view, _: Response(view.download("plot", ".png"), media_type="image/png"))
        ),
        Route("/upload", upload, methods=["POST"]),
    ]
    return Guard(Starlette(routes=[Mount(f"/{token}", routes=routes)]), token, port)


def serve(named: str | None, port: int, announce: Callable[[str], None]) -> None:
    """Serve until the process is told to end, and then delete the uploads. `announce` gets the address."""
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError):
        raise SumsqError.of("app.error.port", port=port) from None
    token, port, shelf = secrets.token_urlsafe(24), listener.getsockname()[1], Shelf(named)
    settings: dict[str, Any] = {"http": "h11", "ws": "none", "lifespan": "off", "proxy_headers": False}
    settings |= {"h11_max_incomplete_event_size": MAX_ADDRESS_BYTES, "timeout_graceful_shutdown": 1}
    server = uvicorn.Server(uvicorn.Config(application(shelf, token, port), log_level="error", **settings))
    # uvicorn raises a signal again once it has stopped, and that must not end the process before this does.
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), server.handle_exit)
    take_warnings()
    try:
        announce(f"http://{HOST}:{port}/{token}/")
        threading.Thread(target=import_module, args=["sumsq.present.plots.drawing"], daemon=True).start()
        server.run([listener])
    finally:
        shelf.close()
