"""Text formatting that messages and reports share."""

from collections.abc import Mapping


def format_count(count: int, noun: str) -> str:
    """Return `count` with the singular or plural of `noun`: `1 run`, `2 runs`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def format_notes(notes: Mapping[str, int], run_count: int) -> list[str]:
    """Return a summary line for each note, with its count if it concerns only some of the runs."""
    return [
        f"Note     {note}" + (f" ({count} of {run_count} runs)" if count < run_count else "")
        for note, count in notes.items()
    ]


def format_design(design: Mapping[str, float]) -> str:
    """Return `design` in the syntax of `--design`: `porosity=0.5 angle=20`."""
    return " ".join(f"{name}={value:g}" for name, value in design.items()) or "no parameters"


def format_cause(error: BaseException) -> str:
    """Return the message of a library's `error` on one line, or else the name of its class."""
    return " ".join(str(error).split()) or type(error).__name__
