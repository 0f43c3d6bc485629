import pytest

from synshield.data.file import FileSource


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(tmp_path / name)

    return write


@pytest.fixture
def read(save):
    return lambda name, content, **keys: FileSource(test=save(name, content), **keys).split("test")
