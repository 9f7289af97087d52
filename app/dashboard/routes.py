"""The dashboard's files. They hold no data, so they need no key."""

import hashlib
from functools import cache
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response

STATIC = Path(__file__).with_name("static")
MEDIA_TYPES = {
    ".html": "text/html",
    ".js": "text/javascript",
    ".css": "text/css",
    ".svg": "image/svg+xml",
}
"""Spelt out because `mimetypes` reads the host's tables, and a module must be labelled exactly."""

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
"""Plots are `data:` images, which run no script. Trusted types turn `innerHTML` into an error."""

HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # Always revalidate, or an upgrade would mix old and new modules.
}

router = APIRouter(include_in_schema=False)


@router.get("/")
def dashboard_page(request: Request) -> Response:
    return dashboard_file(request, "index.html")


@router.get("/static/{name}")
def dashboard_file(request: Request, name: str) -> Response:
    if (path := _files().get(name)) is None:
        raise HTTPException(404)
    content = path.read_bytes()
    headers = {**HEADERS, "ETag": f'"{hashlib.sha256(content).hexdigest()[:32]}"'}
    if headers["ETag"] in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(content, headers=headers, media_type=MEDIA_TYPES[path.suffix])


@cache
def _files() -> dict[str, Path]:
    return {path.name: path for path in STATIC.iterdir() if path.suffix in MEDIA_TYPES}
