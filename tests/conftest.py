"""Loads the harness, which docs/development.md describes."""

import pytest

pytest.register_assert_rewrite("harness")
pytest_plugins = ["harness.fixtures", "harness.sanitizers", "harness.selection"]
