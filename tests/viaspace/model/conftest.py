import pytest

from viaspace.model import load_model


@pytest.fixture
def model(tmp_path):
    def load(text):
        (tmp_path / "model.ant").write_text(text)
        return load_model(tmp_path / "model.ant")

    return load
