"""The host's ends of the two conversations with a guest: its agent (see agent.c) and QMP."""

import json
import os
import select
import struct
import sys
import time

HEADER = struct.Struct("<II")


class GuestError(Exception):
    """The guest died, hung or refused something."""


class Channel:
    def __init__(self, connection):
        self._connection = connection
        self._pending = b""

    def close(self):
        self._connection.close()

    def _send(self, data):
        self._connection.settimeout(None)
        try:
            self._connection.sendall(data)
        except OSError:
            raise GuestError("the guest has stopped") from None

    def _receive_more(self, deadline):
        self._connection.settimeout(deadline and max(deadline - time.monotonic(), 0.001))
        try:
            data = self._connection.recv(1 << 16)
        except TimeoutError:
            raise GuestError("the guest did not answer in time") from None
        except ConnectionError:
            data = b""
        if not data:
            raise GuestError("the guest has stopped")
        self._pending += data


class Agent(Channel):
    def start(self, argv, cwd, env):
        strings = [cwd, *(f"{name}={value}" for name, value in env.items()), "", *argv]
        body = b"".join(os.fsencode(string) + b"\0" for string in strings)
        self._send(HEADER.pack(ord("c"), len(body)) + body)

    def frame(self, deadline):
        """Returns the next (kind, bytes)."""
        kind, length = HEADER.unpack(self._take(HEADER.size, deadline))
        return chr(kind), self._take(length, deadline)

    def refuse_exit(self, seconds):
        """Waits a while, during which the command must not fail."""
        while self._pending or select.select([self._connection], [], [], seconds)[0]:
            kind, body = self.frame(None)
            if kind == "x" and body[0]:
                raise GuestError(f"the command ended with status {body[0]}")
            sys.stderr.write(body.decode(errors="replace"))

    def _take(self, length, deadline):
        while len(self._pending) < length:
            self._receive_more(deadline)
        taken, self._pending = self._pending[:length], self._pending[length:]
        return taken


class Qmp(Channel):
    def execute(self, command, arguments, deadline):
        self._send(json.dumps({"execute": command, "arguments": arguments}).encode())
        while True:
            while b"\n" not in self._pending:
                self._receive_more(deadline)
            line, self._pending = self._pending.split(b"\n", 1)
            message = json.loads(line)
            if "error" in message:
                raise GuestError(f"QMP {command}: {message['error']['desc']}")
            if "return" in message:
                return message["return"]
