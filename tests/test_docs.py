"""The README and the docs stay true: their examples run, and their links lead somewhere."""

import re
import shutil

import pytest
from harness import ROOT

PAGES = {str(path.relative_to(ROOT)): path.read_text()
         for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
# These build or install ktrail, which test_install.py and test_demo.py try.
SET_UP_LINE = re.compile(r"^(sudo )?(\./run|apt|git|meson|ninja) .*\n", re.M)
# A reader's shell, but for stopping at the first failure, also inside a pipe.
PRELUDE = 'sudo() { "$@"; }\n'
# A text block directly after an example shows some of its output.
EXAMPLE = re.compile(r"^```sh\n(.*?)^```$(?:\n\n```text\n(?!\$ )(.*?)^```$)?", re.M | re.S)
# What differs from run to run: numbers, with their units and signs, and the bars that draw them.
FIGURE = re.compile(r"-?\b(0x[0-9a-f]+|\d[\d,.]*)([KMGT]iB|[num]?s|B|%)?|[\u2580-\u259f]+")


def examples(page):
    """Each (script, the output that the page shows)."""
    return [(script, shown) for block, shown in EXAMPLE.findall(PAGES[page])
            if (script := SET_UP_LINE.sub("", block)).strip()]


def wording(line):
    return " ".join(FIGURE.sub("#", line).split())


def lines_not_printed(shown, output):
    """Figures aside, each line must be one of the output's. "..." stands for any text."""
    printed = "\n".join(map(wording, output.splitlines()))
    patterns = {line: ".*".join(map(re.escape, wording(line).split("...")))
                for line in shown.splitlines() if line.strip()}
    return [line for line, pattern in patterns.items()
            if not re.search(f"^{pattern}$", printed, re.M)]


def test_shown_output_may_differ_only_in_figures():
    output = "calls  total\n  12  1.50ms read\nlost 0\n"
    assert lines_not_printed("calls total\n7 980us read\n...\nlost ...", output) == []
    assert lines_not_printed("7 980us write\ncalls", output) == ["7 980us write", "calls"]


@pytest.mark.kernels("6.12")
@pytest.mark.parametrize("page", filter(examples, PAGES))
def test_examples_run(kernel, page):
    """A page's examples share a folder, which starts with examples/ and a trace.ktr."""
    (kernel.dir / "examples").symlink_to(ROOT / "examples")
    shutil.copy(ROOT / "examples/demo.ktr", kernel.dir / "trace.ktr")
    for script, shown in examples(page):
        done = kernel.sh(PRELUDE + script)
        assert lines_not_printed(shown, done.stdout + done.stderr) == [], done


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files(page):
    prose = re.sub(r"^```.*?^```$|`[^`\n]*`", "", PAGES[page], flags=re.M | re.S)
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [target for target in targets if not ((ROOT / page).parent / target).exists()] == []


def test_readme_lists_every_page():
    assert [page for page in PAGES
            if page.startswith("docs/") and f"({page})" not in PAGES["README.md"]] == []
