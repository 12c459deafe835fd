import pytest

from ctxfold.pipelines.samples import write_samples
from tests.support import ctxfold


@pytest.fixture(scope="session")
def sample_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_samples(folder / "in", sessions=8, calls=30)
    ctxfold("run", folder / "in", "--store", folder / "store", "--workers", 1)
    ctxfold("replay", "--policy", "last-n,compact", "--store", folder / "store")
    return folder / "store"
