"""The command line that runs the user's hydrocode for a design."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from mstm_tf.core.errors import InputError
from mstm_tf.data.readers import SUFFIXES

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
_ALL_PARAMETERS = "{parameters}"
_OUTPUT_SUFFIXES = (*SUFFIXES, ".csv", ".log", ".out")
"""A copy of such a file could pass for the output of a run."""
_PROGRAM_SUFFIXES = (".py", ".sh", ".jl", ".m", ".pl", ".r", ".jar", ".sif")


@dataclass(frozen=True)
class CommandTemplate:
    """The words of a command line, with placeholders such as `{porosity}`.

    Attributes:
        input_files: As in `CommandJob`.
    """

    words: Sequence[str]
    input_files: dict[str, str]

    @classmethod
    def parse_text(
        cls, text: str, flag: str, parameters: Collection[str], free_parameters: Collection[str]
    ) -> CommandTemplate:
        """Split `text` as a shell would, and find the files that its arguments name.

        Args:
            flag: The option that error messages name.
            parameters: The valid placeholders, beside `{name}` and `{parameters}`.
            free_parameters: Those that the command must receive.

        Raises:
            InputError: The program is missing, or a placeholder is unknown or missing.
        """
        try:
            program, *words = shlex.split(text)
        except ValueError:
            raise InputError(f"{flag}: is empty, or has an unclosed quotation mark") from None
        if not (program_path := shutil.which(program)):
            raise InputError(f"{flag}: {program} is not an executable file, or not on the PATH")
        names = {n for w in words if w != _ALL_PARAMETERS for n in _PLACEHOLDER.findall(w)}
        if unknown_names := names - {"name", *parameters}:
            raise InputError(
                f"{flag}: has the unknown placeholder {{{min(unknown_names)}}}; "
                f"the parameters are {', '.join(parameters)}"
            )
        missing_names = [name for name in free_parameters if name not in names]
        if missing_names and _ALL_PARAMETERS not in words:
            raise InputError(f"{flag}: needs {{{missing_names[0]}}}, or {_ALL_PARAMETERS}")
        input_files: dict[str, str] = {}
        arguments = [_resolve_file_argument(word, input_files) for word in words]
        return cls([str(Path(program_path).absolute()), *arguments], input_files)

    def format_arguments(self, name: str, design: Mapping[str, float]) -> list[str]:
        """Return the arguments for the run `name`. `{parameters}` becomes a `K=V` word for each."""
        values = {key: repr(float(value)).removesuffix(".0") for key, value in design.items()}
        replacements = values | {"name": name}
        arguments = []
        for word in self.words:
            if word == _ALL_PARAMETERS:
                arguments += [f"{key}={value}" for key, value in values.items()]
            else:
                arguments.append(_PLACEHOLDER.sub(lambda m: replacements.get(m[1], m[0]), word))
        return arguments


def _resolve_file_argument(word: str, input_files: dict[str, str]) -> str:
    """Return `word` as it applies in a run's directory, and add the file to copy there, if any.

    The command may write to a file, so each run gets its own copy. A program stays where it is,
    beside the modules that it imports.
    """
    path = Path(word)
    suffix = path.suffix.lower()
    if path.is_absolute() or suffix in _OUTPUT_SUFFIXES or not path.is_file():
        return word
    if suffix in _PROGRAM_SUFFIXES or os.access(path, os.X_OK):
        return str(path.absolute())
    copy_path = str(Path(*("__" if part == ".." else part for part in path.parts)))
    input_files[copy_path] = str(path.absolute())
    return copy_path
