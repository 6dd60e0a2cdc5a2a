"""ktrail script on a running kernel: what it captures, and what errors and slowness do."""

import pytest

COUNTING = """
    local count = 0
    ktrail.on("syscall.return", function(e)
      if e.syscall == "pwrite64" and e.ret < 0 then count = count + 1 end
    end)
    ktrail.on("end", function() ktrail.emit("app.total", {count = count}) print(count) end)
"""


@pytest.mark.kernels("dev")
def test_handlers_alone_decide_what_is_captured(kernel, ktrail):
    (kernel.dir / "s.lua").write_text(COUNTING)
    result = kernel.sh("ktrail script s.lua --save saved.ktr -- noisy_reads /dev/zero 0 500")
    assert result.lines == ["500"]
    counts = ktrail.row("info", "saved.ktr")["counts"]
    assert {name for name, count in counts.items() if count and "process" not in name} == {
        "syscall.return", "app.total"}
    assert ktrail.row("report", "-e", "app.total", "saved.ktr")["fields"] == {"count": 500}


@pytest.mark.kernels("dev")
def test_timers_fire_while_nothing_happens(kernel):
    (kernel.dir / "s.lua").write_text("""
        ktrail.every("20ms", function(time)
          print(time - ktrail.info().start)
          if time - ktrail.info().start >= 60000000 then ktrail.exit(5) end
        end)""")
    assert kernel.sh("ktrail script s.lua -- sleep 200", status=5).lines == [
        "20000000", "40000000", "60000000"]


@pytest.mark.kernels("dev")
def test_a_misspelt_event_is_refused_before_anything_runs(kernel):
    for pattern, meant in ("block.isue", "block.issue"), ("sched:sched_swich", "sched_switch"):
        (kernel.dir / "s.lua").write_text(f"ktrail.on('{pattern}', print)")
        assert meant in kernel.sh("ktrail script s.lua -- touch ran", status=2).stderr
    assert not (kernel.dir / "ran").exists()


@pytest.mark.kernels("6.12")
def test_an_error_or_a_loop_leaves_the_kernel_clean(kernel, ktrail):
    """A tracepoint needs an ftrace instance, which unlike BPF would outlive the process."""
    handlers = 'ktrail.on("sched:sched_switch", function()'
    (kernel.dir / "error.lua").write_text(f"{handlers}\nerror('wrong') end)")
    (kernel.dir / "loop.lua").write_text(f"{handlers} print('looping')\nwhile true do end end)")
    result = kernel.sh("""
        mountpoint -q /sys/kernel/tracing || mount -t tracefs tracefs /sys/kernel/tracing
        state() { (cd /sys/kernel/tracing; ls instances; cat set_event); }
        state >before
        ktrail script error.lua -a --save saved.ktr || echo $?
        state | diff before -
        mkfifo /tmp/looping.$$
        ktrail script loop.lua -a >/tmp/looping.$$ &
        read -r </tmp/looping.$$
        rm /tmp/looping.$$
        state >during
        kill -INT $!
        wait $! || echo $?
        state | diff before -
    """)
    assert result.lines == ["1", "1"]
    assert (kernel.dir / "during").read_text() != (kernel.dir / "before").read_text()
    assert "error.lua:2: wrong" in result.stderr and "loop.lua: interrupted" in result.stderr
    assert ktrail.row("info", "saved.ktr")["complete"]


@pytest.mark.kernels("dev")
def test_ctrl_c_runs_end(kernel):
    (kernel.dir / "s.lua").write_text("""
        ktrail.on("file.open", function(e) if e.path == "/dev/zero" then seen = true end end)
        ktrail.on("end", function() print(seen) end)""")
    result = kernel.sh("ktrail script s.lua -- sh -c ': </dev/zero; kill -INT $PPID; sleep 200'")
    assert result.lines == ["true"]


@pytest.mark.kernels("dev")
def test_ctrl_c_does_not_wait_for_a_slow_script(kernel):
    (kernel.dir / "s.lua").write_text("""
        local seen = 0
        ktrail.on("file.read", function(e)
          if e.path ~= "/dev/zero" then return end
          if seen == 0 then
            os.execute("until [ -e done ]; do sleep 0.02; done; kill -INT $PPID")
          end
          seen = seen + 1
          local start = os.clock()
          while os.clock() < start + 0.005 do end
        end)
        ktrail.on("end", function() print(seen) end)""")
    result = kernel.sh("ktrail script s.lua -- sh -c 'noisy_reads /dev/zero 0 5000; : >done'")
    seen = int(result.stdout)
    assert 0 < seen < 200 and f"{5000 - seen:,} events were lost" in result.stderr


@pytest.mark.kernels("dev")
def test_a_slow_script_loses_events_and_memory_stays_flat(kernel):
    """The first event's handler waits until the whole workload is over."""
    (kernel.dir / "s.lua").write_text("""
        local seen, lost = 0, 0
        ktrail.on("syscall", function()
          if seen == 0 then os.execute("until [ -e done ]; do sleep 0.02; done") end
          seen = seen + 1
        end)
        ktrail.on("trace.lost", function(e) lost = lost + e.count end)
        ktrail.on("end", function()
          print(seen, lost, io.open("/proc/self/status"):read("a"):match("VmHWM:%s*(%d+)"))
        end)""")
    peaks = []
    for calls in 30_000, 300_000:
        result = kernel.sh(f"""
            rm -f done
            $KTRAIL_RELEASE script s.lua --buffer 1M -- \\
                sh -c 'noisy_reads /dev/zero 0 {calls}; : >done'""")
        seen, lost, peak_kib = map(int, result.stdout.split())
        assert lost > 0 and 4 * calls <= seen + lost < 4 * calls + 1000
        assert f"{lost:,} events were lost" in result.stderr
        peaks.append(peak_kib)
    assert peaks[1] < peaks[0] + 4096
