import threading

import pytest
from dask import delayed
from distributed import Client

from flows.clusters import cluster_tools as tools
from flows.clusters.cluster_tools import eventually, opened
from swarm_core.errors import SwarmError
from swarm_flows.clusters.launch import Session
from swarm_flows.clusters.profiles import LocalProfile, SchedulerProfile
from swarm_flows.clusters.ticket import Credentials


@pytest.fixture
def theirs(tmp_path):
    """The client of a cluster that the code under test did not start."""
    with opened(LocalProfile(workers=1), tmp_path) as session:
        yield session.client
    (tmp_path / "go").touch()


def profile_for(client, security, folder):
    (folder / "cert.pem").write_text(security.tls_client_cert)
    (folder / "key.pem").write_text(security.tls_client_key)
    return SchedulerProfile(
        address=client.scheduler.address,
        tls_ca_file=folder / "cert.pem",
        tls_cert=folder / "cert.pem",
        tls_key=folder / "key.pem",
    )


def test_a_named_scheduler_is_used_and_left_running(theirs, tmp_path):
    with opened(profile_for(theirs, theirs.security, tmp_path), tmp_path) as session:
        assert list(tools.results(session, [delayed(abs)(-3)])) == [3]
    assert list(tools.results(Session(theirs), [delayed(abs)(-4)])) == [4]
    assert theirs.status == "running"


def test_wrong_tls_files_are_named(theirs, tmp_path):
    profile = profile_for(theirs, Credentials.generate().security(), tmp_path)
    with (
        pytest.raises(SwarmError, match="check the address and the TLS files"),
        opened(profile, tmp_path),
    ):
        pass


def test_a_file_that_is_no_certificate_is_named(theirs, tmp_path):
    profile = profile_for(theirs, theirs.security, tmp_path)
    profile.tls_cert.write_text("not a certificate")
    with pytest.raises(SwarmError, match="TLS files"), opened(profile, tmp_path):
        pass


def test_losing_the_scheduler_ends_the_wait(theirs, tmp_path):
    def stop_scheduler():
        eventually(lambda: tools.holders(tmp_path))
        theirs.cluster.close()

    stopper = threading.Thread(target=stop_scheduler)
    with Client(theirs.scheduler.address, security=theirs.security, set_as_default=False) as client:
        stopper.start()
        with pytest.raises(SwarmError, match="lost the Dask scheduler"):
            list(tools.results(Session(client), [delayed(tools.held)(str(tmp_path))]))
        stopper.join()


def test_a_cancelled_task_ends_the_wait(theirs, tmp_path):
    future = theirs.submit(tools.held, str(tmp_path))
    future.cancel()
    with pytest.raises(SwarmError, match="task held was cancelled"):
        list(Session(theirs).completed([future]))
