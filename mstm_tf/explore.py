"""`python -m mstm_tf.explore`: open a model, a campaign or simulations in a local web page."""

import threading
import webbrowser
from contextlib import closing
from pathlib import Path
from typing import Unpack

from mstm_tf.options import ReadArguments, Units, build_read_options, validate_between

_MAX_PORT = 65535


def explore(
    source: Path,
    *,
    runs: Path | None = None,
    units: Units = None,
    port: int = 0,
    no_browser: bool = False,
    designs: Path | None = None,
    **read_arguments: Unpack[ReadArguments],
) -> None:
    """Explore a model, a campaign or simulations in the browser, until Ctrl-C.

    Args:
        source: A run directory or an export, a campaign's directory, or simulation files.
        runs: Simulations to compare a model with.
        units: The units that the page shows, such as GPa km/s mm ns. By default, the data's.
        port: The port on 127.0.0.1. By default, a free one.
        no_browser: Only print the URL.
        designs: A CSV or .xlsx table of design parameters, with a column of run names.
        read_arguments: The options that `ReadArguments` lists.

    Raises:
        MstmError: An input is invalid, or the port is in use.
    """
    validate_between(0, _MAX_PORT, port=port)
    read_options = build_read_options(**read_arguments)

    from mstm_tf.reporting.display_units import DisplayUnits
    from mstm_tf.reporting.explorer.server import HOST, create_app, create_server
    from mstm_tf.workflows.exploration import open_catalog

    display_units = DisplayUnits(units)
    catalog = open_catalog(
        Path(source), Path(runs) if runs else None, read_options, Path(designs) if designs else None
    )
    with closing(catalog.checks), create_server(create_app(catalog, display_units), port) as server:
        url = f"http://{HOST}:{server.port}/"
        print(url, "Press Ctrl-C to stop.", sep="\n", flush=True)
        if not no_browser:
            # A text-mode browser blocks until it exits.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        server.serve_forever()


if __name__ == "__main__":
    from mstm_tf.cli import run_command

    run_command(explore)
