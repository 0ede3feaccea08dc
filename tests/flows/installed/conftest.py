import pytest

from support.engine import START
from support.wheels import install


@pytest.fixture
def site(tmp_path):
    return install(tmp_path / "site-packages", "1.0", START)
