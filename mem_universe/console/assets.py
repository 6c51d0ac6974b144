"""The style sheet, script and icon. Their addresses carry a hash, so a browser keeps them until an upgrade."""

import hashlib
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_FILES = {
    path.name: (path.read_bytes(), _TYPES[path.suffix])
    for path in sorted(Path(__file__).with_name("static").iterdir())
    if path.suffix in _TYPES
}
VERSION = hashlib.sha256(b"".join(data for data, _ in _FILES.values())).hexdigest()[:10]


async def serve(request: Request) -> Response:
    if request.path_params["name"] not in _FILES:
        return Response(status_code=404)
    data, kind = _FILES[request.path_params["name"]]
    return Response(data, 200, {"Cache-Control": "max-age=31536000", "X-Content-Type-Options": "nosniff"}, kind)
