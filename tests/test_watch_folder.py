"""watch --save FOLDER/: a whole recording for each hit, while the watch goes on."""

import pytest
from captured import events, info

pytestmark = pytest.mark.kernels("dev")

WHEN = "--when 'file.open.path ~ \"/no/such/*\"' --count 0 --last 2"


def opened(kernel, path):
    return [row["path"] for row in events(kernel, path, "-e", "file.open") if "such" in row["path"]]


def test_each_hit_is_whole_before_the_next_and_the_newest_stay(kernel):
    kernel.sh(f"""
        mkdir hits; echo precious >hits/notes.ktr
        ktrail watch {WHEN} --save hits/ --keep 2 2>messages -- sh -c '
            for i in 1 2 3; do
                cat /no/such/$i 2>/dev/null
                until test $(grep -c saved messages) = $i; do sleep 0.05; done
            done'
    """, timeout=50)
    saved = sorted((kernel.dir / "hits").glob("hit-*"))
    assert [opened(kernel, path) for path in saved] == [["/no/such/2"], ["/no/such/3"]]
    assert all(info(kernel, path)["complete"] and not info(kernel, path)["gaps"] for path in saved)
    assert (kernel.dir / "hits/notes.ktr").exists()


def test_keep_needs_a_folder_and_the_folder_must_be_writable(kernel):
    assert "FOLDER/" in kernel.sh(f"ktrail watch {WHEN} --save a --keep 2 -- true", status=2).stderr
    done = kernel.sh(f"ktrail watch {WHEN} --save no/such/ -- touch ran", status=1)
    assert "cannot save into no/such/" in done.stderr and not (kernel.dir / "ran").exists()
