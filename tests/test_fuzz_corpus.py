"""Replays each fuzz target's seeds, and the inputs that once broke it."""

import pytest
from harness import BUILD, ROOT, run

TARGETS = sorted(source.stem for source in (ROOT / "tests/fuzz").glob("*.c"))


@pytest.mark.parametrize("target", TARGETS)
def test_corpus_replays(target, tmp_path):
    inputs = sorted((ROOT / "tests/fuzz/corpus" / target).glob("*"))
    assert inputs, f"tests/fuzz/corpus/{target}/ has no seeds"
    done = run([BUILD / "tests/fuzz" / target, *inputs], cwd=tmp_path)
    assert done.stderr.count("replaying ") == len(inputs)
