import os
import socket
import sys
from http.client import HTTPConnection
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest
from dask import delayed
from distributed import Client

from flows.clusters.cluster_tools import listeners, opened, results
from swarm_core.errors import InputError
from swarm_flows.clusters.profiles import LocalProfile
from swarm_flows.clusters.ticket import Credentials

PAGES = ["/info/main/logs.html", "/info/main/workers.html", "/json/identity.json", "/metrics"]


def status(port, page):
    link = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        link.request("GET", page)
        return link.getresponse().status
    finally:
        link.close()


@pytest.mark.parametrize("processes", [False, True])
def test_only_loopback_is_used_and_http_serves_nothing(tmp_path, monkeypatch, processes):
    reached = set()
    connect = socket.socket.connect

    def noting(self, address):
        reached.add(address[0])
        assert address[0] == "127.0.0.1"
        return connect(self, address)

    monkeypatch.setattr(socket.socket, "connect", noting)
    before = listeners([os.getpid()])
    with opened(LocalProfile(workers=1, processes=processes), tmp_path) as session:
        list(results(session, [delayed(abs)(1)]))
        family = [os.getpid(), *(child.pid for child in psutil.Process().children(recursive=True))]
        scheduler = session.client.cluster.scheduler
        (worker,) = scheduler.workers.values()
        ports = [urlsplit(scheduler.address).port, urlsplit(worker.address).port]
        http = scheduler.http_server.port
        assert listeners(family) - before == {("127.0.0.1", port) for port in [*ports, http]}
        assert scheduler.address.startswith("tls://")
        assert worker.address.startswith("tls://")
        assert {status(http, page) for page in [*PAGES, "/status"]} == {404}
        assert Path(worker.local_directory).parent.parent.stat().st_mode & 0o077 == 0
    assert reached == {"127.0.0.1"}


def test_a_client_without_the_runs_key_is_refused(tmp_path):
    with opened(LocalProfile(workers=1), tmp_path) as session:
        address = session.client.scheduler.address
        stranger = Credentials.generate().security()
        stranger.tls_ca_file = session.client.security.tls_ca_file
        for where, security in [(address.replace("tls", "tcp"), None), (address, stranger)]:
            with pytest.raises(OSError):  # its wording depends on who hangs up first
                Client(where, security=security, timeout=0.5, set_as_default=False)
        assert set(session.client.cluster.scheduler.clients) == {
            session.client.id,
            "fire-and-forget",
        }


@pytest.mark.skipif(not find_spec("bokeh"), reason="needs the dashboard extra")
def test_the_dashboard_is_on_loopback_and_has_no_logs(tmp_path):
    notes = []
    with opened(LocalProfile(workers=1, dashboard=True), tmp_path, notes):
        link = urlsplit(notes[0].split()[-1])
        assert {host for host, _ in listeners([os.getpid()])} == {"127.0.0.1"}
        assert status(link.port, link.path) == 200
        assert {status(link.port, page) for page in PAGES} == {404}


def test_the_dashboard_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "bokeh", None)
    with (
        pytest.raises(InputError, match=r"swarm-flows\[dashboard\]"),
        opened(LocalProfile(dashboard=True), tmp_path),
    ):
        pass
