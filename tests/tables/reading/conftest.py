import pytest


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """Save text exactly as given, line ends included, and return the file's path."""
    folder = tmp_path_factory.mktemp("reading")

    def save(text, name="hz.txt", encoding="utf-8"):
        path = folder / name
        path.write_bytes(text.encode(encoding))
        return path

    return save
