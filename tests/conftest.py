import gc
import os

import pytest

# Each core has a worker already, so more threads for linear algebra only wait for each other.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# No test, and no program that it starts, may reach the Hugging Face hub, its cache or a token.
for name in [name for name in os.environ if name.startswith(("HF_", "HUGGING"))]:
    del os.environ[name]
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HOME": os.path.join(os.path.dirname(__file__), "no-hub")}
# Tests keep many designs alive, which the collector would walk again and again.
gc.set_threshold(200_000)


def pytest_collection_finish() -> None:
    gc.freeze()  # the modules and the tests themselves


@pytest.fixture
def short_replays(monkeypatch):
    """For tests of what a solve does with its replays, and not of how exact those are."""
    for name in "REQUESTS", "SEARCH_REQUESTS":
        monkeypatch.setattr(f"fabricopt.tails.checks.{name}", 3000)
    monkeypatch.setattr("fabricopt.tails.checks.PRECISION", 0.1)
