"""Real database servers for tests and benchmarks: each in its own folder, on its own address."""

import contextlib
import getpass
import json
import os
import selectors
import socket
import subprocess
import threading
import time
import unittest
import urllib.error
import urllib.request

LOOPBACK = "127.0.0.1"
START_SECONDS = 120


def free_ports(count):
    with contextlib.ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]


class Server:
    """Subclasses set .argv and .address, and have .query(). A `with` starts and kills it."""

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        with open(self.dir / "log", "a") as log:
            self.process = subprocess.Popen(self.argv, stdin=subprocess.DEVNULL, stdout=log,
                                            stderr=log, cwd=self.dir)
        deadline = time.monotonic() + START_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                return self.query("select 1")
            time.sleep(0.05)
        self.kill()
        raise RuntimeError(f"{self.argv[0]} did not start:\n{(self.dir / 'log').read_text()}")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def connect(self):
        connection = socket.socket(socket.AF_UNIX if isinstance(self.address, str)
                                   else socket.AF_INET)
        connection.connect(self.address)
        return connection

    @contextlib.contextmanager
    def dying_after(self, size):
        """A loopback port that leads to the server, which is killed once it has had `size` bytes.

        It is running again after the `with`.
        """
        with socket.create_server((LOOPBACK, 0)) as listener:
            relay = threading.Thread(target=self._relay, args=(listener, size), daemon=True)
            relay.start()
            yield listener.getsockname()[1]
            relay.join(START_SECONDS)
        self.kill()
        self.start()

    def _relay(self, listener, left):
        with selectors.DefaultSelector() as selector, contextlib.ExitStack() as stack:
            selector.register(listener, selectors.EVENT_READ)
            while left > 0:
                key, _ = selector.select()[0]
                if key.fileobj is listener:
                    client, server = map(stack.enter_context,
                                         (listener.accept()[0], self.connect()))
                    selector.register(client, selectors.EVENT_READ, (server, True))
                    selector.register(server, selectors.EVENT_READ, (client, False))
                elif data := key.fileobj.recv(1 << 16):
                    key.data[0].sendall(data)
                    left -= len(data) * key.data[1]
                else:
                    selector.unregister(key.fileobj)
                    with contextlib.suppress(OSError):
                        key.data[0].shutdown(socket.SHUT_WR)
            self.kill()


class MariaDB(Server):
    """.env makes a client find it, and keeps the user's own option files out."""

    def __init__(self, folder, *options):
        self.dir = folder
        self.address = str(folder / "socket")
        self.env = {"MYSQL_UNIX_PORT": self.address, "MYSQL_HOST": "localhost", "HOME": str(folder)}
        self.client = ["mariadb", "--no-defaults", f"--socket={self.address}", "--batch",
                       "--skip-ssl"]
        common = ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}",
                  f"--tmpdir={folder}", *options]
        # From 11.4 on, a server makes up a certificate unless it is told not to.
        if not any("ssl-cert" in option for option in options):
            common.append("--skip-ssl")
        self.argv = ["/usr/sbin/mariadbd", *common, "--skip-networking", f"--socket={self.address}"]
        subprocess.run(["mariadb-install-db", *common, "--skip-test-db"], check=True,
                       stdout=subprocess.DEVNULL)

    def query(self, sql, database=None, heading=False):
        """Rows as lists of text, as the client prints them."""
        result = subprocess.run(
            [*self.client, "--default-character-set=utf8mb4", f"--column-names={int(heading)}",
             *filter(None, [database])], input=sql.encode(), capture_output=True)
        if result.returncode:
            raise OSError(result.stderr.decode())
        return [line.split("\t") for line in result.stdout.decode().splitlines()]


CLICKHOUSE_CONFIG = """<yandex>
<logger><level>warning</level><console>1</console></logger>
<listen_host>{host}</listen_host><http_port>{http}</http_port><tcp_port>{tcp}</tcp_port>
<path>{folder}/data/</path><users_config>users.xml</users_config>
<default_profile>default</default_profile><mark_cache_size>100000000</mark_cache_size>
<timezone>UTC</timezone><remote_servers><both>{shards}</both></remote_servers>
</yandex>"""
CLICKHOUSE_SHARD = "<shard><replica><host>{host}</host><port>{tcp}</port></replica></shard>"
CLICKHOUSE_USERS = """<yandex>
<profiles><default><background_pool_size>2</background_pool_size></default></profiles>
<quotas><default/></quotas><users>{users}</users>
</yandex>"""
CLICKHOUSE_USER = """<{name}><password>{password}</password><networks><ip>{host}</ip></networks>
<profile>default</profile><quota>default</quota></{name}>"""


class ClickHouse(Server):
    """Its cluster `both` has a shard at each of `shard_ports`. `loader` has a password."""

    PASSWORD = "open sesame"

    def __init__(self, folder, http, tcp, shard_ports):
        if not os.path.exists("/usr/sbin/clickhouse-server"):
            raise unittest.SkipTest("this release of Debian has no clickhouse-server")
        self.dir = folder
        self.address = (LOOPBACK, http)
        self.url = f"http://{LOOPBACK}:{http}/"
        self.env = {"CLICKHOUSE_URL": self.url, "no_proxy": LOOPBACK, "HOME": str(folder)}
        self.argv = ["/usr/sbin/clickhouse-server", f"--config-file={folder}/config.xml"]
        shards = "".join(CLICKHOUSE_SHARD.format(host=LOOPBACK, tcp=port) for port in shard_ports)
        users = "".join(CLICKHOUSE_USER.format(name=name, password=password, host=LOOPBACK)
                        for name, password in (("default", ""), ("loader", self.PASSWORD)))
        os.makedirs(folder / "data")
        (folder / "users.xml").write_text(CLICKHOUSE_USERS.format(users=users))
        (folder / "config.xml").write_text(CLICKHOUSE_CONFIG.format(
            host=LOOPBACK, http=http, tcp=tcp, folder=folder, shards=shards))

    def query(self, sql):
        """Rows as tuples of values."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        settings = "?default_format=JSONCompact&output_format_json_quote_64bit_integers=0"
        try:
            with opener.open(self.url + settings, sql.encode(), START_SECONDS) as answer:
                return [tuple(row) for row in json.loads(answer.read() or '{"data": []}')["data"]]
        except urllib.error.HTTPError as error:
            raise OSError(error.read().decode()) from None
