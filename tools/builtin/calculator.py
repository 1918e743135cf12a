"""Arithmetic on exact fractions. Floats appear only where a result is irrational."""

import ast
import math
import operator
from collections.abc import Callable
from decimal import Context, Decimal, Inexact
from fractions import Fraction
from typing import Any

from tools import tool

Number = Fraction | float

MAX_LENGTH = 2_000
MAX_DIGITS = 20_000
_TOO_LARGE = f"The result is too large: the limit is {MAX_DIGITS:,} digits"


@tool(read_only=True)
def calculator(expression: str) -> str:
    """Evaluate an arithmetic expression exactly. Use it for any calculation instead of working it out
    yourself. It takes + - * / // % ** and parentheses, the constants pi and e, and the functions sqrt, abs,
    round, floor, ceil, min, max, factorial, exp, log, log2, log10, sin, cos and tan. It returns the number
    as text: exact where it has an end, else to 15 or more significant digits.

    Args:
        expression: Such as "(17.5 + 4) * 2**10". Write no thousands separators or units.
    """
    source = " ".join(expression.translate(_SPELLINGS).split())
    if not source:
        raise ValueError("expression cannot be empty")
    if len(source) > MAX_LENGTH:
        raise ValueError(f"expression is longer than {MAX_LENGTH:,} characters")
    try:
        return _format(_evaluate(ast.parse(source, mode="eval").body, source))
    except SyntaxError as error:
        raise ValueError(f"expression is not valid arithmetic: {error.msg}") from None
    except ZeroDivisionError:
        raise ValueError("Division by zero") from None
    except OverflowError:
        raise ValueError("The result is too large to approximate") from None
    except (RecursionError, MemoryError):
        raise ValueError("expression is nested too deeply") from None


def _evaluate(node: ast.expr, source: str) -> Number:
    match node:
        case ast.Constant(value=int(value)) if not isinstance(value, bool):
            return Fraction(value)
        case ast.Constant(value=float()):  # Read from the text, because Python has rounded `value`.
            literal = Decimal(ast.get_source_segment(source, node) or "")
            _check_digits(abs(literal.adjusted()))
            return Fraction(literal)
        case ast.Name(id=name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
            function = _OPERATORS[type(op)]
            operands = [operand]
        case ast.BinOp(op=op, left=left, right=right) if type(op) in _OPERATORS:
            function = _OPERATORS[type(op)]
            operands = [left, right]
        case ast.Call(func=ast.Name(id=name), args=operands, keywords=[]) if name in _FUNCTIONS:
            function = _FUNCTIONS[name]
        case _:
            raise ValueError(f'"{ast.get_source_segment(source, node)}" is not supported in expression')
    values = [_evaluate(operand, source) for operand in operands]
    try:
        return _checked(function(*values))
    except TypeError:
        raise ValueError(f'"{ast.get_source_segment(source, node)}" has the wrong arguments') from None


def _checked(value: Number | int | complex) -> Number:
    if isinstance(value, complex):
        raise ValueError("The result is not a real number")
    if isinstance(value, float):
        if not math.isfinite(value):
            raise OverflowError
        return value
    _check_digits(_digits(Fraction(value)))
    return Fraction(value)


def _digits(value: Fraction) -> float:
    return math.log10(max(abs(value.numerator), value.denominator))


def _check_digits(digits: float | Fraction) -> None:
    if digits >= MAX_DIGITS:
        raise ValueError(_TOO_LARGE)


def _power(base: Number, exponent: Number) -> Any:
    if not (isinstance(base, Fraction) and isinstance(exponent, Fraction)):
        return base**exponent
    if exponent.denominator > 1:
        root = _exact_root(base, exponent.denominator)
        if root is not None:
            return _power(root, Fraction(exponent.numerator))
        if base < 0:
            raise ValueError("The result is not a real number")
    elif Fraction(_digits(base)) * abs(exponent) < MAX_DIGITS:
        return base**exponent
    elif base.denominator == 1 or _digits(exponent) > 100:
        raise ValueError(_TOO_LARGE)
    # Irrational or, as with compound interest, a modest value but a vast fraction.
    context = Context(prec=140, Emax=MAX_DIGITS, Emin=-MAX_DIGITS, traps=[])
    near = context.power(*(context.divide(each.numerator, each.denominator) for each in (base, exponent)))
    if not 1e-300 < abs(near) < 1e300:
        raise ValueError(_TOO_LARGE)
    return float(near)


def _exact_root(value: Fraction, degree: int) -> Fraction | None:
    if value < 0 or degree > 100 or _digits(value) > 300:
        return None
    context = Context(prec=170)
    parts = (context.power(each, context.divide(1, degree)) for each in (value.numerator, value.denominator))
    numerator, denominator = (round(each) for each in parts)
    if Fraction(numerator, denominator) ** degree != value:
        return None
    return Fraction(numerator, denominator)


def _sqrt(value: Number) -> Any:
    return _power(value, Fraction(1, 2))


def _whole(value: Number) -> int:
    if value != int(value):
        raise TypeError
    return int(value)


def _factorial(value: Number) -> int:
    _check_digits(value)  # From 25 up, n! has more than n digits.
    return math.factorial(_whole(value))


def _round(value: Number, places: Number = Fraction(0)) -> Number:
    """Halves round away from zero, as people do it. Python's round() would make 2.5 into 2."""
    _check_digits(abs(_whole(places)))
    scale = Fraction(10) ** _whole(places)
    rounded = math.floor(abs(_as_shown(value)) * scale + Fraction(1, 2)) / scale
    return _like(value, rounded if value >= 0 else -rounded)


def _as_shown(value: Number) -> Fraction:
    """A float's last digits are noise: log(1000, 10) is 2.9999999999999996, and must not floor to 2."""
    return Fraction(_format(value)) if isinstance(value, float) else value


def _like(source: Number, result: Fraction | int) -> Number:
    """What comes from a float is no more exact than it."""
    return float(result) if isinstance(source, float) else Fraction(result)


def _format(value: Number) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    # Decimal, because str() refuses an int of over 4,300 digits.
    exact = Context(prec=4 * MAX_DIGITS, traps=[Inexact])
    try:
        return f"{exact.divide(value.numerator, value.denominator):f}"
    except Inexact:
        whole_digits = int(_digits(Fraction(int(value))))
        return str(Context(prec=whole_digits + 20).divide(value.numerator, value.denominator))


_SPELLINGS = str.maketrans({"^": "**", "×": "*", "÷": "/", "−": "-"})
_CONSTANTS = {"pi": math.pi, "e": math.e}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: _power,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "sqrt": _sqrt,
    "abs": abs,
    "round": _round,
    "floor": lambda value: _like(value, math.floor(_as_shown(value))),
    "ceil": lambda value: _like(value, math.ceil(_as_shown(value))),
    "min": min,
    "max": max,
    "factorial": _factorial,
    **{name: getattr(math, name) for name in ("exp", "log", "log2", "log10", "sin", "cos", "tan")},
}
