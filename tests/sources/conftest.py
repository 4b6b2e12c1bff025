import pytest


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Saves text or bytes in a fresh working folder, and gives the file's short name."""
    monkeypatch.chdir(tmp_path)

    def save(data, name="t.csv"):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return name

    return save
