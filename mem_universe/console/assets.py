"""The style sheet, script and icon. Their addresses carry a hash, so a browser keeps them until an upgrade."""

import hashlib
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

_SECONDS_IN_A_YEAR = 365 * 86400
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# Each file's bytes and media type, by its name.
_FILES = {
    path.name: (path.read_bytes(), _TYPES[path.suffix])
    for path in sorted(Path(__file__).with_name("static").iterdir())
    if path.suffix in _TYPES
}
VERSION = hashlib.sha256(b"".join(data for data, _ in _FILES.values())).hexdigest()[:10]


async def serve(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _FILES:
        return Response(status_code=404)
    data, media_type = _FILES[name]
    headers = {"Cache-Control": f"max-age={_SECONDS_IN_A_YEAR}", "X-Content-Type-Options": "nosniff"}
    return Response(data, headers=headers, media_type=media_type)
