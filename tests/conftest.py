import os
import random

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ.setdefault("CUDA_VISIBLE_DEVICES", "-1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from tests.plugins import without_plugins

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def _seed():
    """Keras and scikit-learn draw from these where a test gives them no seed."""
    random.seed(0)
    np.random.seed(0)


_seed()  # for the tables of cases
_seeded_module = pytest.fixture(_seed, autouse=True, scope="module", name="_seeded_module")
_seeded_test = pytest.fixture(_seed, autouse=True, name="_seeded_test")


@pytest.fixture(autouse=True, scope="module")
def _fast_protobuf():
    """Importing onnxruntime-extensions asks for protobuf in pure Python, which children inherit."""
    os.environ.pop("PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION", None)


@pytest.fixture(autouse=True)
def _no_plugins_of_other_tests():
    with without_plugins():
        yield
