"""The packaged unit, under real systemd."""

import pytest
from captured import events, info, where
from harness import ROOT

UNIT = ROOT / "packaging/ktrail.service"


@pytest.mark.kernels("6.12")
@pytest.mark.slow
def test_the_unit_saves_and_explains_each_stall_and_stops_in_good_order(boot):
    kernel = boot(memory_mb=1024)
    kernel.sh(f"""
        . $ROOT/tests/systemd.sh
        start_systemd
        mkdir -p /etc/default
        sed "s|^ExecStart=ktrail|ExecStart=$(command -v ktrail)|" {UNIT} \\
            >/etc/systemd/system/ktrail.service
        echo 'KTRAIL_WHEN=syscalls.duration > 300ms and syscalls.syscall == flock' \\
            >/etc/default/ktrail
        journal() {{ in_systemd journalctl --no-pager -o cat -u ktrail; }}
        stall() {{
            flock /tmp/lock sh -c 'touch /tmp/held; sleep 2' &
            until rm /tmp/held 2>/dev/null; do sleep 0.1; done
            flock /tmp/lock true; wait $!
        }}
        in_systemd systemctl is-enabled ktrail >enabled || true
        in_systemd systemctl start ktrail
        until [ $(ls /var/lib/ktrail | wc -l) -ge 2 ]; do stall; sleep 2; done
        in_systemd systemctl stop ktrail
        in_systemd systemctl show -p Result,NRestarts ktrail >result
        journal >journal
        cp /var/lib/ktrail/* .
    """, timeout=600)
    assert (kernel.dir / "enabled").read_text() == "disabled\n"
    assert sorted((kernel.dir / "result").read_text().split()) == ["NRestarts=0", "Result=success"]
    saved = sorted(kernel.dir.glob("hit-*.ktr"))
    journal = (kernel.dir / "journal").read_text()
    assert len(saved) >= 2 and all(path.name in journal for path in saved)
    assert "to release the lock on /tmp/lock" in journal
    for path in saved:
        assert info(kernel, path)["complete"]
        assert where(events(kernel, path, "-e", "syscall.entry"), syscall="flock")
