"""Traces that the tests of all three databases load."""

import ktr

TEXTS = [b"it's \"q\" `b` \\", b"\xff\xfe bad", b"a\0b\n\t\r\x1a", b"NULL", b"\\N", b"'),('", b"",
         b"'); drop table tasks; --", "\U0001f600é".encode(), b"\xbf'", b"x" * 65536]
NUMBERS = [2**63 - 1, -2**63, 2**64 - 4096, 2**53 + 1, 0]
# A field's name, and its column's.
NAMES = {"pid": "field_pid", "TIME": "field_TIME", "select": "select", "a'b\"c`d e": "a'b\"c`d e",
         "back\\slash": "back\\slash", b"bad\xff": "bad\\xff", "end ": "end\\x20", "host": "host"}


def hostile(folder):
    """Event n of `odd:one` has TEXTS[n], NUMBERS[n] while they last, and n in each of NAMES."""
    trace = ktr.Trace(kinds={"number": ktr.HEX, "blob": ktr.BYTES})
    for n, text in enumerate(TEXTS):
        trace.add(n, "odd:one", comm=TEXTS[0], text=text, blob=text, fields=dict.fromkeys(NAMES, n),
                  number=NUMBERS[n] if n < len(NUMBERS) else None)
    trace.add(99, "it's `odd\"\\:" + "long" * 30, tid=None, cpu=None, device=(8, 1))
    return trace.write(folder / "hostile.ktr")


def signed_numbers():
    return [n - 2**64 * (n >= 2**63) for n in NUMBERS] + [None] * (len(TEXTS) - len(NUMBERS))


def calls(path, count, host="testhost", padding=0):
    """Call n takes n nanoseconds. A long task name makes the rows large."""
    trace = ktr.Trace(host=host)
    for n in range(count):
        trace.call(n * count, n, "write" if n % 4 else "read", ret=n, comm="cat" + " " * padding)
    return trace.write(path)


def one_line(result):
    assert result.stderr.count("\n") == 1 and not result.stdout
    return result.stderr
