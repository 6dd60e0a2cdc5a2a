"""Recordings that belong to other projects, and so lie beside the checkout and not in it."""

import os
from pathlib import Path

import pytest
from harness import ROOT, run


def _folders():
    if "KTRAIL_PUBLIC_SAMPLES" in os.environ:
        return [Path(os.environ["KTRAIL_PUBLIC_SAMPLES"])]
    # A linked worktree lies elsewhere than the clone that it belongs to.
    git = run(["git", "-C", ROOT, "rev-parse", "--git-common-dir"], status=None)
    checkouts = [ROOT, (ROOT / git.stdout.strip()).resolve().parent] if git.status == 0 else [ROOT]
    return [folder / "shared/samples/public" for path in checkouts for folder in path.parents]


def public_sample(name):
    """The file's path. Without it the test is skipped, so mark the test with may_skip."""
    for folder in _folders():
        if (folder / name).exists():
            return folder / name
    pytest.skip(f"{name} is neither in ../shared/samples/public nor in $KTRAIL_PUBLIC_SAMPLES")
