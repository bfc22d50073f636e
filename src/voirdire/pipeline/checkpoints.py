"""Where the judging of pairs pauses to see whether it may stop."""

from contextlib import suppress

import orjson

from voirdire.config.sweep import Sweep
from voirdire.engine.coordinator import Checkpoints
from voirdire.judging.early_stopping import StoppingRule, stopping_reason
from voirdire.judging.judgment_plan import JudgmentPlan
from voirdire.store.storage import Storage

_RULE_KEYS = ("target_width", "stop_when", "judges", "pairs", "seed")


def checkpoints_of(sweep: Sweep, pairs: JudgmentPlan, folder: Storage) -> Checkpoints | None:
    """A finished folder keeps its end, even if a later release would choose another."""
    if not (rule := StoppingRule.of(sweep, pairs)):
        return None
    if (end := _earlier_end(sweep, len(pairs), folder)) is None:
        return Checkpoints(rule.rows, rule.is_met)
    return Checkpoints([end], lambda _: True) if end < len(pairs) else None


def stop_note(sweep: Sweep, rows: int, planned: int) -> str:
    return f"{_stopped_after(rows, planned)}, when {stopping_reason(sweep)}."


def _earlier_end(sweep: Sweep, planned: int, folder: Storage) -> int | None:
    """The row at which the folder's last report ended, under the same plan and rule."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        run = orjson.loads(folder.read("report.json") or b"")["run"]
        end, config = int(run["planned"]), sweep.model_dump(mode="json", exclude_none=True)
        has_stopped = any(note.startswith(_stopped_after(end, planned)) for note in run["notes"])
        has_ended = has_stopped or (run["state"] == "complete" and end == planned)
        if has_ended and all(run["config"].get(key) == config.get(key) for key in _RULE_KEYS):
            return end
    return None


def _stopped_after(rows: int, planned: int) -> str:
    """Stored reports are searched for these words, so they must not change."""
    return f"Stopped after {rows:,} of {planned:,} judgments"
