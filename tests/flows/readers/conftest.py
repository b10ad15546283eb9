import pytest

from swarm_flows.readers.series import read_series


@pytest.fixture
def save(tmp_path):
    def save(text, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


@pytest.fixture
def read(save):
    return lambda text, **options: read_series([save(text)], **options)
