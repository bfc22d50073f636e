"""
The settings that preflight has found for each model, as an output folder stores them.

An adjustment changes the calls' keys, so a resumed run must arrive at the same ones.
"""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic import BaseModel, Field

from voirdire.config.sweep import Sweep
from voirdire.engine.adjustments import Adjustment, fall_back_to_text
from voirdire.providers.call import Target
from voirdire.store.json_files import read_json_file, write_json_file
from voirdire.store.storage import Storage

_FILE = "preflight.json"
_SAVING = threading.Lock()
"""The service checks its judges at once, and each adds to the same file."""
_LARGEST_EARLIER_CAP = 2**17


class _Stored(BaseModel):
    changes: dict[str, Any] = Field(default_factory=dict)
    """New values for fields of the target."""
    notes: list[str] = Field(default_factory=list)
    earlier_caps: list[int] = Field(default_factory=list)
    """The output caps under which the folder may already hold replies."""
    stated_cap: int | None = None
    """The model's `max_output_tokens` when this was stored."""


class Setting:
    """One model in one role: its target as the sweep file gives it, and the adjustments to it."""

    def __init__(self, sweep: Sweep, role: str, base: Target, stored: Mapping[str, Any]) -> None:
        self.base, self.stated_cap = base, sweep.models[base.model].max_output_tokens
        name = f"{base.model} {_digest(base)}"
        self.name = f"{role} {name}"
        # Release 0.1.0 stored no role.
        own = stored.get(self.name, stored.get(name))
        self.is_settled = own is not None
        """Whether preflight has passed. After that only the output cap may change."""
        self._stored = _inherited(role, base, stored) if own is None else _Stored(**own)
        self._tried = [self.target]
        if self.is_settled:
            self._follow_stated_cap()
        elif self.target.logprobs and not base.spec.supports_logprobs:
            self.adjust(fall_back_to_text(self.stated_cap, "has no logprobs"))

    @property
    def target(self) -> Target:
        target = replace(self.base, **self._stored.changes)
        lower = {cap for cap in self._stored.earlier_caps if cap < target.max_tokens}
        return replace(target, earlier_caps=tuple(sorted(lower)))

    @property
    def notes(self) -> list[str]:
        return [f"{self.base.model} {note}." for note in self._stored.notes]

    def adjust(self, adjustment: Adjustment) -> bool:
        """Apply the adjustment, unless it leads to settings that this run has tried already."""
        before, stored = self._stored, self._stored.model_copy(deep=True)
        if adjustment.starts_over:
            stored.changes = {k: v for k, v in stored.changes.items() if k == "cap_field"}
            stored.notes = []
        elif "max_tokens" in adjustment.changes:
            stored.earlier_caps.append(self.target.max_tokens)
        stored.changes |= adjustment.changes
        stored.notes += filter(None, [adjustment.note])
        self._stored = stored
        if self.target in self._tried:
            self._stored = before
            return False
        self._tried.append(self.target)
        return True

    def as_stored(self) -> dict[str, Any]:
        return self._stored.model_dump() | {"stated_cap": self.stated_cap}

    def _follow_stated_cap(self) -> None:
        """Apply a raised `max_output_tokens` to a judge whose base target has a cap of one."""
        stored, target = self._stored, self.target
        if "stated_cap" in stored.model_fields_set:
            has_changed = stored.stated_cap != self.stated_cap
        else:
            has_changed = not target.logprobs
        if has_changed and (self.stated_cap or 0) > target.max_tokens:
            self.adjust(Adjustment({"max_tokens": self.stated_cap}))


class TargetSettings:
    """The settings of every model in every role."""

    def __init__(
        self, folder: Storage | None, sweep: Sweep, roles: Mapping[str, Sequence[Target]]
    ) -> None:
        self._folder = folder
        stored = self._read()
        self._settings = {
            role: {target.model: Setting(sweep, role, target, stored) for target in targets}
            for role, targets in roles.items()
        }

    @property
    def roles(self) -> dict[str, list[Target]]:
        """Each role's targets, with their adjustments."""
        return {role: [s.target for s in each.values()] for role, each in self._settings.items()}

    def all(self) -> list[Setting]:
        return [setting for each in self._settings.values() for setting in each.values()]

    def of(self, stage_name: str, model: str) -> Setting:
        """A stage that is not named after a role is one of those that the judges do."""
        return self._settings[stage_name if stage_name in self._settings else "judge"][model]

    def save(self) -> None:
        """Store the settings that have passed preflight."""
        settled = {each.name: each.as_stored() for each in self.all() if each.is_settled}
        with _SAVING:
            stored = self._read()
            if self._folder and stored | settled != stored:
                write_json_file(self._folder, _FILE, targets=stored | settled)

    def _read(self) -> dict[str, Any]:
        return dict(read_json_file(self._folder, _FILE).get("targets", {})) if self._folder else {}


def _inherited(role: str, base: Target, stored: Mapping[str, Any]) -> _Stored:
    """Start from what the folder has for the same requests under another name or a lower cap."""
    by_digest = {name[-16:]: fields for name, fields in stored.items()}
    by_digest |= {name[-16:]: each for name, each in stored.items() if name.startswith(f"{role} ")}
    if (digest := _digest(base)) in by_digest:
        return _Stored(**by_digest[digest])
    inherited = _Stored()
    # A stored name holds only a hash of its target, so the way to find its cap is to try each.
    for cap in range(1, min(base.max_tokens, _LARGEST_EARLIER_CAP)) if stored else ():
        if fields := by_digest.get(_digest(replace(base, max_tokens=cap))):
            lower = _Stored(**fields)
            used = lower.changes.pop("max_tokens", cap)
            lower.earlier_caps += [used, *inherited.earlier_caps]
            lower.notes = [note for note in lower.notes if "output cap" not in note]
            inherited = lower
    return inherited


def _digest(target: Target) -> str:
    return target.digest().hex()[:16]
