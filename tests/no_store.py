"""Stands in for MLflow's client in the tests that are not about tracking."""

import uuid
from types import SimpleNamespace


class _Page(list):
    token = None


class NoStore:
    """It takes what is logged. Nothing can be read back, so a test that tries that fails."""

    tracking_uri = "none"

    def __getattr__(self, name):
        if not name.startswith(("log_", "set_", "update_", "finalize_")):
            raise AssertionError(f"MLflow's {name} needs the fixture `store`")
        return lambda *_, **__: None

    def get_experiment_by_name(self, name):
        return SimpleNamespace(experiment_id="1", lifecycle_stage="active")

    def create_run(self, *_, **__):
        return self.get_run(uuid.uuid4().hex)

    def get_run(self, run_id):
        state = {"artifact_uri": "none:", "lifecycle_stage": "active", "status": "FINISHED"}
        state["start_time"] = 0
        return SimpleNamespace(
            info=SimpleNamespace(run_id=run_id, **state), data=SimpleNamespace(tags={})
        )

    def create_logged_model(self, *_):
        return SimpleNamespace(model_id="m-0", artifact_location="none:")

    def search_experiments(self, **_):
        return _Page()
