from tests.builtins.conftest import needs, runner  # noqa: F401
