"""Compares `ktrail syscalls` with strace, when both have watched the very same run.

strace is the reference for every argument that it shows as a number, a name, a descriptor or a
string. Where it opens a buffer or a struct that ktrail leaves as a pointer, nothing is compared.
"""

import re
from collections import Counter, defaultdict

STRACE = "strace -f -y -qq -s 4096 -e signal=none"
TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|<[^"]*?>(?=$|[,\])}]|\(deleted)|/\*.*?\*/|.', re.S)
POINTER = re.compile(r"0x[0-9a-f]{6,}$")
SOCKET = re.compile(r"<(socket|TCP|UDP|UNIX|NETLINK)\w*:.*>")
# strace names their arguments, or gives them in another order or number.
OWN_LAYOUT = {"clone", "clone3", "rt_sigreturn", "prctl", "preadv", "pwritev"}


def split(arguments):
    """At the commas that are outside any string, path and bracket."""
    parts, depth = [""], 0
    for token in TOKEN.findall(arguments):
        depth += (token in "([{") - (token in ")]}")
        if token == "," and not depth:
            parts.append("")
        elif not token.startswith("/*"):
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]


def read(path):
    """Each thread's (name, arguments, result), without the calls that never returned."""
    calls, begun = defaultdict(list), {}
    for line in path.read_text(errors="replace").splitlines():
        tid, text = line.split(None, 1)
        if text.endswith("<unfinished ...>"):
            begun[tid] = text[:-len("<unfinished ...>")]
            continue
        if resumed := re.match(r"<\.\.\. \w+ resumed>(.*)", text):
            text = begun.pop(tid) + resumed[1]
        call = re.match(r"(\w+)\((.*)\) += (?!\?$)(.*)", text)
        if call:
            calls[int(tid)].append((call[1], split(call[2]), call[3]))
    return calls


def plain(value):
    """What is left of a value without the ways of writing it."""
    value = SOCKET.sub("<socket>", value).replace("NULL", "0")
    if re.fullmatch(r"-?(0x[0-9a-f]+|[1-9]\d*|0)", value):
        return int(value, 0) % 2**32
    return value if value[0] in '"[{' else frozenset(value.split("|"))


def agree(ours, theirs):
    if POINTER.match(ours) and theirs[0] in '"[{~':
        return None
    if ours.startswith(("{AF_", "{msg_name")):
        words = re.findall(r"[^\s,{}\":\[\]=@]+", ours.replace(", ...", ""))
        return all(word in theirs for word in words)
    if ours.startswith("[exited with"):
        return ours.split()[-1][:-1] in theirs
    if ours.startswith("[") and not ours.startswith('["'):
        theirs = re.sub(r"<[^,]*>", "", theirs)
    return plain(ours) == plain(theirs)


def result_agrees(name, ours, theirs):
    theirs = re.sub(r"^\? ", "-1 ", re.sub(r" \(.*\)$", "", theirs))
    # ktrail does not describe the descriptor that F_DUPFD gives.
    return plain(ours) == plain(theirs) or (name == "fcntl" and theirs.startswith(f"{ours}<"))


def compare(reference, rows):
    """Returns the differences, and how many arguments of each call were equal."""
    differences, equal, ours = [], Counter(), defaultdict(list)
    for row in rows:
        if row["event"] == "syscalls":
            ours[row["tid"]].append(row["fields"])
    for tid, calls in reference.items():
        # strace's child makes a few calls before it is traced.
        mine = ours[tid][-len(calls):]
        assert [call["syscall"] for call in mine] == [call[0] for call in calls]
        for call, (name, arguments, result) in zip(mine, calls):
            shown = split(call["args"])
            verdicts = [agree(*pair) for pair in zip(shown, arguments)]
            if name in OWN_LAYOUT:
                verdicts = []
            elif len(shown) < len(arguments):
                verdicts.append(False)
            if name != "rt_sigreturn":
                verdicts.append(result_agrees(name, call["result"], result))
            equal[name] += verdicts.count(True)
            if False in verdicts:
                differences.append(f"{name}({call['args']}) = {call['result']}\n"
                                   f"{name}({', '.join(arguments)[:500]}) = {result}")
    return differences, equal
