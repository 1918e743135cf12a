import pytest

from tools.python import docstrings


@pytest.mark.parametrize(
    ("rest", "kept"),
    [
        ("\nArgs:\n    city: Where.", ""),
        ("\n\nArgs:\n\n    city: Where.", ""),
        ("\n\n@param city: Where.", ""),
        ("\n\nArgs:\n    city: Where.\n    Never twice.", "\n\nArgs:\n    Never twice."),
        ("\n\nArgs:\n    city: Where.\n\nRaises:\n    On a Sunday.", "\n\nRaises:\n    On a Sunday."),
        ("\n\n:param city: Where.\n\nNever twice.", "\n\nNever twice."),
    ],
)
def test_a_docstring_that_breaks_its_styles_grammar_loses_nothing(rest, kept):
    assert docstrings.split(f"Go.{rest}", {"city"}) == (f"Go.{kept}", {"city": "Where."})
