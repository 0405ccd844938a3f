"""Keeping a demo that writes to disk to this computer, and to its own page."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class OwnPageOnly:
    """Middleware. Other pages in the user's browser can reach loopback too.

    They could send a request, show this page in a frame, or point their own name at this computer.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_unframed(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = "Content-Security-Policy", "frame-ancestors 'none'"
                MutableHeaders(scope=message).append(*policy)
            await send(message)

        if scope["type"] == "lifespan" or _is_own(Headers(scope=scope)):
            await self._app(scope, receive, send_unframed)
        else:
            refusal = PlainTextResponse(
                "Labelling is only for its own page, on this computer.", 403
            )
            await refusal(scope, receive, send)


def _is_own(headers: Headers) -> bool:
    address = f"http://{headers.get('host', '')}"
    return is_loopback(urlsplit(address).hostname or "") and headers.get("origin") in (
        None,
        address,
    )
