"""Where a model keeps its progress, so that the same command with `resume=true` finds it."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path

from textsweep.config.settings import Settings
from textsweep.data.corpus import Corpus, digest
from textsweep.plugin.context import Context

# Keys that training does not depend on. The data counts by its content instead of its options.
_IGNORED = ("resume", "tracking", "cache_dir", "explainer", "dataset")


def prepare_checkpoint(settings: Settings, corpus: Corpus, context: Context) -> Path:
    """In the cache and not the run's folder, because each command gets a new one of those."""
    kept = {key: v for key, v in settings.flat.items() if key.partition(".")[0] not in _IGNORED}
    identity = [kept, digest(corpus.train, corpus.dev), context.device, version("textsweep")]
    name = hashlib.sha256(json.dumps(identity, sort_keys=True, default=str).encode()).hexdigest()
    path = context.cache_dir / "checkpoints" / name[:32]
    if not settings.host.resume:
        path.unlink(missing_ok=True)
    elif not path.exists():
        context.note("No unfinished run has these settings and data, so this one starts afresh.")
    return path
