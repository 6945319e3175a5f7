"""Programs outside Python that the tests of pages need."""

import os
import shutil

import pytest


def program(*names):
    """The path of the first that is installed. Without one the test skips, or in CI fails."""
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{names[0]} is not on the PATH")
