#!/usr/bin/env python3
"""embed.py OUTPUT PAGE STYLE SCRIPT...: writes the page, before and after its rows, as C arrays."""
import sys
from pathlib import Path


def array(name, text):
    numbers = ",".join(str(byte) for byte in text.encode())
    return f"static const unsigned char {name}[] = {{ {numbers} }};\n"


def main(output, *inputs):
    page, style, *scripts = (Path(path).read_text(encoding="utf-8") for path in inputs)
    page = page.replace("@STYLE@\n", style).replace("@SCRIPT@\n", "\n".join(scripts))
    head, tail = page.split("@ROWS@\n")
    Path(output).write_text(array("page_head", head) + array("page_tail", tail))


main(*sys.argv[1:])
