from tests.support.background import asleep, async_api  # noqa: F401
