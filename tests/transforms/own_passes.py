import pytest

from shaderir.transforms import available, registry


@pytest.fixture
def own_passes(monkeypatch):
    """Forgets the passes that the test registers."""
    monkeypatch.setattr(registry, "_registered", available())
