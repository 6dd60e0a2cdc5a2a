"""What a build of ktrail promises to programs, as data.

    python3 tests/release_contract.py RELEASED_BINARY >tests/samples/release-1.0/contract.json

test_release.py asks the same questions of today's build. The answers of a release are never made
again from a later build.
"""

import hashlib
import json
import lzma
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

SAMPLES = Path(__file__).resolve().parent / "samples"
RELEASED = SAMPLES / "release-1.0"
LINKS = ("ktracer", "ktracedump", "lket-b2a")
TRACES = ("groups.ktr", "ftrace-engine.ktr", "ring.ktr", "rotated")

# Each is asked for JSON and for CSV.
QUESTIONS = [
    "info groups.ktr",
    "info ring.ktr",
    "report groups.ktr",
    "report groups.ktr -e file.open",
    "report groups.ktr -e syscalls",
    "report groups.ktr -e calls",
    "report groups.ktr -e ios",
    "report groups.ktr -e requests",
    "report dropped.dat.gz",
    "report dropped.dat.gz -e trace.lost",
    "summary groups.ktr",
    "io count groups.ktr",
    "io latency groups.ktr",
    "io top groups.ktr",
    "io top groups.ktr --interval 1s",
    "io files groups.ktr",
    "io files groups.ktr --interval 1s",
    "io reads groups.ktr",
    "watch groups.ktr --when ios.q2c>1us",
    "watch groups.ktr --when file.open.ret<0",
    "sql --schema groups.ktr",
    "list events",
    "doctor",
]
# What tells apart the kinds of rows in one answer.
ROW_KINDS = ("section", "event")
JSON_TYPES = {int: "number", float: "number", str: "string", bool: "boolean", list: "list"}

LUA_SURVEY = """
local function name(kind, object)
  for key in pairs(object) do print(kind, key) end
end
local function try(kind, object, methods)
  for method in methods:gmatch("%S+") do
    if object[method] then print(kind, method) end
  end
end
name("ktrail", ktrail)
try("ring", ktrail.ring(1), "add print items clear")
try("histogram", ktrail.histogram(), "add count sum min mean max percentile buckets clear")
local function survey(event)
  for key, value in pairs(event) do print(event.event, key .. ":" .. type(value)) end
end
ktrail.on("*", survey)
for _, result in ipairs({"ios", "syscalls", "calls"}) do ktrail.on_result(result, survey) end
ktrail.on("end", function() name("info", ktrail.info()) end)
"""


def unpack(folder):
    """Puts the inputs of the questions into a folder."""
    shutil.copytree(RELEASED, folder, dirs_exist_ok=True)
    shutil.copy(SAMPLES / "trace-dat/dropped.dat.gz", folder)
    for packed in folder.glob("*.xz"):
        packed.with_suffix("").write_bytes(lzma.decompress(packed.read_bytes()))
    (folder / "survey.lua").write_text(LUA_SURVEY)


def commands(help_text):
    return re.findall(r"^  (\S+(?: \S+)?)  ", help_text, re.M)


def flags(help_text):
    """{flag: what the help calls its value, or ""}, with a letter and its long name apart."""
    found = {}
    pattern = r"^ {2,6}(-[^\s,]+)(?:, (--\S+))?(?: (\S+))?(?:  |$| \w)"
    for first, second, value in re.findall(pattern, help_text, re.M):
        found.update({flag: value for flag in (first, second) if flag})
    return found


def leaves(value, path=""):
    """Each (path, value) in a JSON value. The objects of a list share one path."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for item in value:
            yield from leaves(item, f"{path}[]")
    else:
        yield path, value


def row_kind(row):
    return next((row[key] for key in ROW_KINDS if key in row and "about" not in row), "row")


def json_shape(rows, typed=True):
    """{kind of row: "key:type ..."}. A null shows that its key is there, whatever its type."""
    shapes = defaultdict(set)
    for row in rows:
        for path, value in leaves(row):
            shapes[row_kind(row)].add(path)
            if typed and value is not None:
                shapes[row_kind(row)].add(f"{path}:{JSON_TYPES[type(value)]}")
    return {kind: " ".join(sorted(keys)) for kind, keys in shapes.items()}


def digests(rows):
    """{event: {key: a digest of that key's values, in order}}."""
    hashes = defaultdict(lambda: defaultdict(hashlib.sha256))
    for row in rows:
        for path, value in leaves(row):
            hashes[row["event"]][path].update(json.dumps(value).encode() + b"\n")
    return {event: " ".join(f"{path}={digest.hexdigest()[:8]}" for path, digest in keys.items())
            for event, keys in hashes.items()}


def sql_columns(schema_rows):
    """{table: "column:type ..."} from the rows of `sql --schema`."""
    tables = defaultdict(list)
    for row in schema_rows:
        tables[row["table"]].append(f"{row['column']}:{row['type']}")
    return {table: " ".join(columns) for table, columns in tables.items()}


def lua_names(survey_output):
    """{table or event: "name ..."}."""
    names = defaultdict(set)
    for line in survey_output.splitlines():
        owner, name = line.split("\t")
        names[owner].add(name)
    return {owner: " ".join(sorted(found)) for owner, found in names.items()}


def describe(binary, folder):
    def text(*arguments, program=binary):
        return subprocess.run([program, *arguments], cwd=folder, capture_output=True,
                              text=True).stdout

    def rows(*arguments):
        return [json.loads(line) for line in text(*arguments, "--format", "json").split("\n")[:-1]]

    def link_flags(name):
        shown = subprocess.run([binary.with_name(name), "--help"], capture_output=True, text=True)
        return flags(shown.stdout + shown.stderr)

    return {
        "commands": {name: flags(text(*name.split(), "--help"))
                     for name in commands(text("--help"))},
        "links": {name: link_flags(name) for name in LINKS},
        "exports": re.findall(r"export --to (\w+)", text("export", "--help")),
        "json": {question: json_shape(rows(*question.split()), typed=question != "doctor")
                 for question in QUESTIONS},
        "csv": {question: text(*question.split(), "--format", "csv").split("\n")[0]
                for question in QUESTIONS},
        "events": {row["event"]: " ".join(row["fields"]) for row in rows("list", "events")},
        "sql": sql_columns(rows("sql", "--schema", "groups.ktr")),
        "lua": lua_names(text("script", "survey.lua", "groups.ktr")),
        "info": {trace: rows("info", trace)[0] for trace in TRACES},
        "values": {trace: digests(rows("report", trace)) for trace in TRACES},
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        unpack(Path(scratch))
        print(json.dumps(describe(Path(sys.argv[1]).resolve(), Path(scratch)), indent=1))
