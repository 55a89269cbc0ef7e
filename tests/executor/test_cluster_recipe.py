"""The manual's recipe for a cluster, run as written but on loopback."""

import contextlib
import http.client
import os
import re
import shlex
import shutil
import socket
import ssl
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

psutil = pytest.importorskip("psutil")
pytest.importorskip("distributed")
pytestmark = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("openssl"), reason="needs sh and openssl")

MANUAL = (Path(__file__).parents[2] / "docs/assemblies.md").read_text(encoding="utf-8")
MAKE_KEYS, START = re.findall(r"^```sh\n(.*?)^```", MANUAL[MANUAL.index("## Clusters") :], re.MULTILINE | re.DOTALL)
JOB = """import sys, numpy, psutil
from cryomend.executor import Executor
with Executor(scheduler=sys.argv[1]) as executor:
    assert not [each for each in psutil.Process().net_connections() if each.status == "LISTEN"]
    print(executor.map(lambda number, stop: number + 1, [41]))
"""


def with_new_keys(home):
    """The environment of a shell that has followed the recipe."""
    script = f"{MAKE_KEYS}{START.splitlines()[0]}\nprintenv DASK_CONFIG"
    made = subprocess.run(["sh", "-ec", script], env=os.environ | {"HOME": str(home)}, capture_output=True, check=True)
    return os.environ | {"DASK_CONFIG": made.stdout.decode().strip()}


def job(address, environment):
    command = [sys.executable, "-c", JOB, address]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, check=False)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    home, processes = tmp_path_factory.mktemp("home"), []
    environment, address = with_new_keys(home), "127.0.0.1:0"
    try:
        for line, ready in zip(START.splitlines()[1:3], ("Scheduler at: ", "Registered to: "), strict=True):
            line = re.sub(
                r"\w+-node", "127.0.0.1", line.replace("head-node:8786", address).replace("port 8786", "port 0")
            )
            command = [sys.executable, "-m", *shlex.split(line)]
            processes.append(psutil.Popen(command, cwd=home, env=environment, stderr=subprocess.PIPE, text=True))
            address = next(said for said in processes[-1].stderr if ready in said).split("tls://")[1].strip()
        yield SimpleNamespace(address=f"tls://{address}", environment=environment, processes=processes)
    finally:
        for process in processes:
            for each in (*process.children(recursive=True), process)[::-1]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    each.kill()
            process.communicate()


def test_the_key_s_holder_gets_work_done(cluster):
    done = job(cluster.address, cluster.environment)
    assert done.stdout == "[42]\n", done.stderr


def test_another_key_or_plain_tcp_is_refused_in_words(cluster, tmp_path):
    for address, environment in (
        (cluster.address, with_new_keys(tmp_path)),
        (cluster.address, os.environ),
        (cluster.address.replace("tls", "tcp"), cluster.environment),
    ):
        assert "InputError: No Dask scheduler answers" in job(address, environment).stderr


def test_every_port_asks_for_the_key_or_serves_nothing(cluster):
    family = [each for process in cluster.processes for each in (process, *process.children(recursive=True))]
    ports = [each.laddr for process in family for each in process.net_connections() if each.status == "LISTEN"]
    assert {port.ip for port in ports} == {"127.0.0.1"}
    keyless = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    keyless.check_hostname, keyless.verify_mode = False, ssl.CERT_NONE

    def answer(port):
        with contextlib.suppress(ConnectionError, http.client.HTTPException):
            statuses = set()
            for page in ("/health", "/metrics", "/info/main/workers.html", "/json/identity.json"):
                with contextlib.closing(http.client.HTTPConnection(*port, timeout=30)) as connection:
                    connection.request("GET", page)
                    statuses.add(connection.getresponse().status)
            return f"HTTP {statuses}"
        # Dask greets whoever it admits.
        with (
            contextlib.suppress(ssl.SSLError, ConnectionError),
            keyless.wrap_socket(socket.create_connection(port, 30)) as tls,
        ):
            if tls.recv(1):
                return "admitted"
        return "refused"

    assert sorted(map(answer, ports)) == ["HTTP {404}"] * 2 + ["refused"] * 3
