"""Reporting unreadable files, and collecting the errors of invalid runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mstm_tf.core.errors import InputError, MstmError
from mstm_tf.core.formatting import format_cause


class ErrorCollector(list[InputError]):
    """The errors of invalid runs, collected so that all are reported in one pass."""

    @contextmanager
    def collect_errors(self) -> Iterator[None]:
        """Record and suppress an `InputError` that the block raises."""
        try:
            yield
        except InputError as error:
            self.append(error)

    def raise_errors(self) -> None:
        """Raise one `InputError` with a line for each distinct error, if there are any."""
        if self:
            raise InputError("\n".join(dict.fromkeys(map(str, self))))


@contextmanager
def translate_read_errors(path: Path) -> Iterator[None]:
    """Convert any exception that a library raises for a corrupt file to a one-line `InputError`."""
    try:
        yield
    except MstmError:
        raise
    except Exception as error:
        raise InputError(
            f"{path}: cannot be read; truncated, damaged or incomplete ({format_cause(error)})"
        ) from error
