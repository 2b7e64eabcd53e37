"""Opening a Trainer that the first release pickled. Nobody who reads the source needs this file."""

from __future__ import annotations

from typing import Any

from minitorch.train.checkpoints import process_from_version_1
from minitorch.utils.data.state import state_of_parts


class Denominator:
    """Those pickles name this class. The losses declare their own denominators now."""


def upgrade(trainer: Any, old: dict[str, Any], initialize: Any) -> None:
    """Build the Trainer anew from its old attributes, and put the run back where it was."""
    old_run, old_feed, stepper = vars(old["run"]), vars(old["_feed"]), old["_stepper"]
    initialize(
        trainer,
        *(old[name] for name in ("model", "loss_fn", "optimizer", "scheduler", "_metrics")),
        old["accumulate"],
        stepper.clip_norm,
        scheduler_interval=old["scheduler"] and old["_schedule"].interval,
        constraints=old["constraints"],
    )
    vars(trainer).update({name: x for name, x in old.items() if name not in vars(trainer)})
    run = trainer.run
    vars(run).update({name: x for name, x in old_run.items() if not name.startswith("_")})
    run.epoch_scores, run.epoch_seconds = vars(trainer).pop("_tally"), old_run["_seconds"]
    run.last_lr, run.last_results = old_run["_rate"], old_run["_results"]
    generators = old_feed["_saved"] or state_of_parts(old_feed["loader"])
    process = {"generators": generators, "start": old_feed["_start"]}
    trainer._feed.pause_at(process_from_version_1(process, run.batch))
