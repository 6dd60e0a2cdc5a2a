"""The README and the docs stay true: their examples run, and their links lead somewhere."""

import re
import shutil

import pytest
from harness import ROOT

PAGES = {str(path.relative_to(ROOT)): path.read_text()
         for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
# These build or install ktrail, which test_install.py and test_demo.py try.
SET_UP_LINE = re.compile(r"^(sudo )?(\./run|apt|git|meson|ninja) .*\n", re.M)
# A reader's shell, but for stopping at the first failure.
PRELUDE = 'set +o pipefail; sudo() { "$@"; }\n'


def examples(page):
    blocks = re.findall(r"^```sh\n(.*?)^```$", PAGES[page], re.M | re.S)
    return [script for block in blocks if (script := SET_UP_LINE.sub("", block)).strip()]


@pytest.mark.kernels("6.12")
@pytest.mark.parametrize("page", filter(examples, PAGES))
def test_examples_run(kernel, page):
    """A page's examples share a folder, which starts with examples/ and a trace.ktr."""
    (kernel.dir / "examples").symlink_to(ROOT / "examples")
    shutil.copy(ROOT / "examples/demo.ktr", kernel.dir / "trace.ktr")
    for script in examples(page):
        kernel.sh(PRELUDE + script)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    prose = re.sub(r"^```.*?^```$|`[^`\n]*`", "", PAGES[page], flags=re.M | re.S)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not ((ROOT / page).parent / target).exists()] == []


def test_readme_lists_every_page():
    assert [page for page in PAGES
            if page.startswith("docs/") and f"({page})" not in PAGES["README.md"]] == []
