#!/usr/bin/env bash
# Runs the GPU tests and benchmarks. It needs only torch and transformers, and no network. The time
# limits add up to less than ten minutes.
set -uo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH=framework:plugins HF_HUB_OFFLINE=1
device="${1:-cuda}"
python="${PYTHON:-python3}"
status=0

"$python" -c "import torch; torch.zeros(1, device='$device')" || exit 1
timeout 120 "$python" -m unittest discover tests/gpu || status=1
timeout 150 "$python" benchmarks/han_speed.py --device "$device" || status=1
timeout 120 "$python" benchmarks/fine_tuning_speed.py --device "$device" || status=1
if "$python" -c "import hypothesis, pytest, sentence_transformers, textsweep_conf" 2>/dev/null; then
    TEXTSWEEP_TEST_DEVICE="$device" timeout 150 "$python" -m pytest -q tests/gpu/whole_runs.py || status=1
else
    echo "Whole runs are skipped, since they need textsweep's development install."
fi
exit $status
