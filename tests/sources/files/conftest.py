import pytest

from monitor.sources.files import content
from tests.support.files import read_path


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes as a file, and reads it."""

    def read(saved, name="events.csv", **source):
        (tmp_path / name).write_bytes(saved.encode() if isinstance(saved, str) else saved)
        return read_path(tmp_path / name, **source)

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    """Has even a small file come in many pieces."""
    monkeypatch.setattr(content, "BLOCK", 40)
