"""The outside programs that tests run."""

import functools
import os

import pytest

from scripts.programs import find

_find_once = functools.cache(find)


def program(name: str) -> str:
    """The path of a program. Without it the test is skipped, except in CI, where it fails."""
    path = _find_once(name)
    if path is not None:
        return path
    message = f"{name} is not installed; `python -m scripts.programs {name}` tries to install it"
    if os.environ.get("CI"):
        pytest.fail(message, pytrace=False)
    pytest.skip(message)
