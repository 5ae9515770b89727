"""The routes of the page, and a server that answers only this machine's own browser."""

import io
import socket
import struct
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import flask
import msgspec
import numpy as np
from plotly.offline import get_plotlyjs
from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from mstm_tf.core.errors import InputError, MstmError
from mstm_tf.reporting.display_units import DisplayUnits
from mstm_tf.reporting.explorer import downloads
from mstm_tf.reporting.explorer.catalog import RunCatalog
from mstm_tf.reporting.explorer.views import build_preview, build_setup, build_view
from mstm_tf.reporting.html import render_page

HOST = "127.0.0.1"
_TEMPLATE_DIRECTORY = Path(__file__).parents[1] / "templates"
_RESPONSE_HEADERS = {
    # Plotly sets inline styles, and draws its heat maps and exports through data and blob URLs.
    "Content-Security-Policy": "default-src 'self'; style-src 'unsafe-inline'; "
    "img-src data: blob:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _QuietRequestHandler(WSGIRequestHandler):
    disable_nagle_algorithm = True

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Log nothing, since a slider sends many requests a second."""


def create_server(app: flask.Flask, port: int) -> BaseWSGIServer:
    """Bind a threaded server for `app` to loopback. A `port` of 0 selects a free one.

    Raises:
        InputError: The port is in use or reserved.
    """
    # Werkzeug would exit the process if it could not bind.
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"--port {port}: {error.strerror}") from error
    with listener:
        return make_server(
            HOST, port, app, True, request_handler=_QuietRequestHandler, fd=listener.fileno()
        )


def create_app(catalog: RunCatalog, display_units: DisplayUnits) -> flask.Flask:
    """Create the application. Requests name runs by their keys in `catalog`, never by path."""
    app = flask.Flask(__name__)
    app.config["TRUSTED_HOSTS"] = [HOST, "localhost"]
    app.before_request(_reject_other_origins)
    app.after_request(_add_response_headers)
    app.register_error_handler(MstmError, _format_error)
    request = flask.request

    @app.get("/")
    def get_page() -> str:
        return render_page("explorer.html", title=catalog.title)

    @app.get("/static/plotly.js")
    def get_plotly() -> flask.Response:
        return flask.Response(get_plotlyjs(), mimetype="text/javascript")

    @app.get("/static/plots.js")
    def get_shared_plots() -> flask.Response:
        return flask.send_file(_TEMPLATE_DIRECTORY / "plots.js")

    @app.get("/api/setup")
    def get_setup() -> flask.Response:
        return _encode_response(build_setup(catalog, display_units))

    @app.get("/api/view")
    def get_view() -> flask.Response:
        keys = [request.args["run"], *request.args.getlist("reference")[:1]]
        return _encode_response(build_view(catalog, display_units, keys, request.args["field"]))

    @app.get("/api/preview")
    def get_preview() -> flask.Response:
        frame = max(request.args.get("frame", 0, int), 0)
        return _encode_response(
            build_preview(catalog, display_units, request.args["run"], request.args["field"], frame)
        )

    @app.post("/api/check")
    def poll_check() -> flask.Response:
        design = catalog.parse_design(request.args["run"])
        progress = catalog.checks.poll_check(catalog.get_model().experiment, design)
        return _encode_response({"progress": progress})

    @app.delete("/api/check")
    def cancel_check() -> flask.Response:
        catalog.checks.cancel_check(catalog.parse_design(request.args["run"]))
        return _encode_response({})

    @app.get("/download/<any('run.hdf5', 'quantities.csv', 'history.csv', 'cell.csv'):name>")
    def download_file(name: str) -> flask.Response:
        result = catalog.load_result(request.args["run"])
        point = [request.args.get(axis, 0.0, float) for axis in "xy"]
        writers: dict[str, Callable[[Path], None]] = {
            "run.hdf5": lambda path: downloads.write_run(result, path),
            "quantities.csv": lambda path: downloads.write_quantities(result, path, display_units),
            "history.csv": lambda path: downloads.write_history(
                result, path, display_units, request.args.get("history", "")
            ),
            "cell.csv": lambda path: downloads.write_cell_history(
                result, path, display_units, point
            ),
        }
        with tempfile.TemporaryDirectory() as directory:
            writers[name](Path(directory, name))
            content = io.BytesIO(Path(directory, name).read_bytes())
        return flask.send_file(content, as_attachment=True, download_name=name)

    return app


def _reject_other_origins() -> None:
    """Refuse requests that another site's page makes. Such a page may still link to this one."""
    request = flask.request
    # Browsers send no Origin for an image or a script, but they do send Sec-Fetch-Site.
    is_from_other_site = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    if request.origin not in (None, f"http://{request.host}") or (
        is_from_other_site and request.path != "/"
    ):
        flask.abort(403)


def _add_response_headers(response: flask.Response) -> flask.Response:
    response.headers.update(_RESPONSE_HEADERS)
    return response


def _format_error(error: MstmError) -> flask.Response:
    return flask.Response(str(error), 400, mimetype="text/plain")


def _encode_response(data: Any) -> flask.Response:
    """Encode `data` as a header length, a JSON header, and its arrays as little-endian float32.

    In the header, an array is `{"$offset": index of its first value, "shape": [...]}`.
    """
    values = bytearray()

    def encode_array(array: np.ndarray) -> dict[str, Any]:
        offset = len(values) // 4
        values.extend(array.astype("<f4").tobytes())
        return {"$offset": offset, "shape": array.shape}

    header = msgspec.json.encode(data, enc_hook=encode_array)
    # A Float32Array must start at a multiple of 4 bytes.
    header += b" " * (-len(header) % 4)
    body = struct.pack("<I", len(header)) + header + values
    return flask.Response(body, mimetype="application/octet-stream")
