from types import SimpleNamespace

import pytest
from harness import User


@pytest.fixture
def alone(program, folder):
    """Somebody with no server, who is given no hub but the test's own."""

    def make(**variables):
        nowhere = SimpleNamespace(program=program, work=folder, state=folder)
        offline = {} if "HF_ENDPOINT" in variables else {"HF_HUB_OFFLINE": "1"}
        return User(nowhere, **offline, **variables)

    return make
