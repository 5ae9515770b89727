"""The `mstm` program. Each command is a function, whose signature defines its options."""

import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib import import_module
from typing import Any, NoReturn

from cyclopts import App, CycloptsError, Parameter

from mstm_tf import __version__
from mstm_tf.core.errors import MstmError, TrainingInterrupted
from mstm_tf.core.formatting import format_cause
from mstm_tf.core.startup import IS_COMMAND_LINE

COMMANDS = (
    "simulate",
    "measure",
    "convert",
    "ingest",
    "fit",
    "evaluate",
    "rollout",
    "export",
    "calibrate",
    "optimize",
    "campaign",
    "explore",
    "sensitivity",
    "infer",
)
_ERROR_STATUS = 2
_SIGNAL_STATUS_OFFSET = 128


def main(arguments: Sequence[str] | None = None) -> None:
    """Run `mstm NAME`, with `arguments` or else those of the process."""
    app = _create_app("mstm")
    app.help = "Train and use surrogates for shock propagation."
    for index, name in enumerate(COMMANDS):
        app.command(getattr(import_module(f"mstm_tf.{name}"), name), sort_key=index)
    _run_app(app, arguments)


def run_command(command: Callable[..., Any]) -> None:
    """Run one command's function as `python -m mstm_tf.NAME`."""
    app = _create_app(f"python -m mstm_tf.{command.__name__}")
    app.default(command)
    _run_app(app, None)


def _create_app(name: str) -> App:
    return App(
        name=name,
        version=__version__,
        default_parameter=Parameter(negative_iterable=(), negative_bool=(), negative_none=()),
        print_error=False,
        exit_on_error=False,
        result_action="return_none",
    )


def _run_app(app: App, arguments: Sequence[str] | None) -> None:
    with ExitStack() as stack:
        stack.enter_context(IS_COMMAND_LINE.set(True))
        # As an exception, SIGTERM unwinds the stack, which removes temporary files.
        previous_handler = signal.signal(signal.SIGTERM, _exit_on_signal)
        stack.callback(signal.signal, signal.SIGTERM, previous_handler)
        try:
            app(arguments)
        except TrainingInterrupted as interruption:
            print(interruption, file=sys.stderr)
            _exit_on_signal(interruption.signal_number)
        except CycloptsError as error:
            _exit_with_errors([format_cause(error)])
        except (MstmError, OSError) as error:
            _exit_with_errors(str(error).splitlines())


def _exit_on_signal(signal_number: int, _frame: object = None) -> NoReturn:
    sys.exit(_SIGNAL_STATUS_OFFSET + signal_number)


def _exit_with_errors(lines: Sequence[str]) -> NoReturn:
    for line in lines:
        print("error:", line, file=sys.stderr)
    sys.exit(_ERROR_STATUS)
