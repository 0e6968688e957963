"""The GPU code path on a simulated device. It finds misplaced tensors, and is not a GPU run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from torch.utils import backend_registration

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parent


def test_networks_encoders_explanations_and_exports_on_a_second_device():
    pytest.importorskip("sentence_transformers")
    if not hasattr(backend_registration, "_setup_privateuseone_for_python_backend"):
        pytest.skip("this version of torch cannot define a device in Python")
    # A device cannot be removed again, so it gets a process of its own.
    command = sys.executable, "-m", "pytest", "-q", str(TESTS / "gpu/whole_runs.py")
    environment = os.environ | {"PYTHONPATH": str(TESTS / "gpu")}
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout[-6_000:]
