"""Arithmetic on the design parameters, as problem files write it."""

import ast
import math
import textwrap
from collections.abc import Mapping
from functools import lru_cache

import simpleeval

from mstm_tf.core.errors import InputError
from mstm_tf.core.formatting import format_cause

Formula = float | str
"""A number, or arithmetic on the design parameters."""

MAX_FORMULA_LENGTH = 2000
MAX_FORMULA_DEPTH = 100

_FUNCTIONS = {"sqrt": math.sqrt, "min": min, "max": max, "abs": abs}
# A float power overflows at once, where an integer power would take minutes and gigabytes.
_OPERATORS = simpleeval.DEFAULT_OPERATORS | {ast.Pow: math.pow}
_UNSUPPORTED_NODES = (ast.BitOr, ast.BitAnd, ast.LShift, ast.RShift, ast.Attribute, ast.JoinedStr)


def evaluate_formula(
    formula: Formula, design: Mapping[str, float], label: str, low: float, high: float
) -> float:
    """Evaluate `formula` with the parameter values of `design`.

    Raises:
        InputError: The formula is invalid, or its value is outside [low, high]. The message starts
            with `label`.
    """
    try:
        value = float(_evaluate_text(formula, design) if isinstance(formula, str) else formula)
    except (simpleeval.InvalidExpression, ArithmeticError, TypeError, ValueError) as error:
        excerpt = textwrap.shorten(repr(formula)[:80], 80)
        cause = format_cause(error)
        raise InputError(f"{label} = {excerpt} cannot be evaluated: {cause}") from error
    if not low <= value <= high:
        raise InputError(f"{label} is {value:g}, but the solver needs {low:g} to {high:g}")
    return value


def _evaluate_text(text: str, design: Mapping[str, float]) -> float:
    return simpleeval.SimpleEval(_OPERATORS, _FUNCTIONS, design).eval(text, _parse_formula(text))


@lru_cache(1024)
def _parse_formula(text: str) -> ast.AST:
    """Parse `text`. Raises `ValueError` unless it is arithmetic on numbers, within the limits."""
    if len(text) > MAX_FORMULA_LENGTH:
        raise ValueError(f"it exceeds the limit of {MAX_FORMULA_LENGTH:,} characters")
    try:
        root = ast.parse(" ".join(text.split()), mode="eval").body
    except SyntaxError as error:
        raise ValueError(error.msg) from error
    nodes: list[ast.AST] = [root]
    for _ in range(MAX_FORMULA_DEPTH):
        for node in nodes:
            _validate_node(node)
        nodes = [child for node in nodes for child in ast.iter_child_nodes(node)]
    if nodes:
        raise ValueError(f"it exceeds the limit of {MAX_FORMULA_DEPTH} nested operations")
    return root


def _validate_node(node: ast.AST) -> None:
    if isinstance(node, ast.BitXor):
        raise ValueError("write ** for a power, not ^")
    if isinstance(node, ast.Tuple):
        raise ValueError("write decimals with a point, not a comma")
    is_text = isinstance(node, ast.Constant) and not isinstance(node.value, int | float)
    if is_text or isinstance(node, _UNSUPPORTED_NODES):
        raise ValueError("only arithmetic on numbers and parameters is supported")
