import pytest

from tests.support.programs import program


@pytest.fixture(params=["promtool", "promtool3"])
def promtool(request):
    """Each test runs on Prometheus 2 and on Prometheus 3."""
    return program(request.param)
