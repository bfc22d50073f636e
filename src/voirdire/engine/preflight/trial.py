"""Preflight: a few of each model's real rows, to find its settings before the rest is paid for."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest

import numpy as np

from voirdire.config.sweep import Sweep
from voirdire.engine.coordinator import Coordinator
from voirdire.engine.dispatcher import ActiveStage
from voirdire.engine.preflight.adjustments import (
    Adjustment,
    Rules,
    fall_back_to_text,
    was_cut_while_thinking,
)
from voirdire.engine.preflight.target_settings import Setting, TargetSettings
from voirdire.engine.reply_watch import USABLE_SHARE, WINDOW, is_free_rejection, unusable
from voirdire.engine.stage import Rows
from voirdire.errors import InputError
from voirdire.providers.call import Failure, Reply

NOT_CHECKED = Failure("transient", "the run ended before its preflight calls")

_ONE, PREFLIGHT_REPLIES, _MOST = 1, 3, 24
"""The sample grows through these sizes until its replies decide. The second is usually enough."""
_SAMPLED_ITEMS = 8
_ENOUGH_TO_HALT = 12

Replies = Sequence[tuple[str, Reply]]
"""The status of each row, with the reply that it was read from."""


class SettingsChanged(Exception):
    """A target has been adjusted, so its stages must be planned again."""


class Preflight:
    """Checks the models of each stage as it begins. The replies count as the rows' own."""

    def __init__(self, coordinator: Coordinator, sweep: Sweep, settings: TargetSettings) -> None:
        self._coordinator, self._source, self.settings = coordinator, sweep.source, settings
        self.unreachable: dict[str, Failure] = {}
        """The models that could not be checked, and so are not called again in this run."""

    async def check(self, active: ActiveStage) -> None:
        """
        Check the models that are new to the folder, or have no usable row in this stage.

        Raises InputError for a bad key, model or parameter, and SettingsChanged after an
        adjustment. A model that gives nothing usable is halted.
        """
        checks = self._checks(active)
        if checks:
            await asyncio.to_thread(self.settings.save)
        waiting, tried = checks, np.empty(0, np.intp)
        for size in (_ONE, PREFLIGHT_REPLIES, _MOST):
            if not waiting:
                break
            rows = np.concatenate([check.sample[:size] for check in waiting])
            untried = np.intersect1d(np.setdiff1d(rows, tried), active.status.unanswered)
            await self._coordinator.call(active, untried, is_preflight=True)
            replies, tried = await self._coordinator.replies(rows), rows
            waiting = [check for check in waiting if not check.decide(size, replies)]
        await asyncio.to_thread(self.settings.save)
        for check in checks:
            if check.unreachable:
                self.unreachable[check.model] = active.halted[check.model] = check.unreachable
        if any(check.has_adjusted for check in checks):
            raise SettingsChanged
        if errors := [f"{self._source}: {check.error}" for check in checks if check.error]:
            raise InputError("\n".join(sorted(errors)))
        for target in active.calls.stage.targets:
            for note in self.settings.of(active.calls.stage.name, target.model).notes:
                self._coordinator.note(note)

    async def review(self, active: ActiveStage) -> None:
        """
        Raise the output cap of any model whose thinking has used it up in this run. A model may
        think only about the hard rows, which preflight's few can miss.
        """
        stage, has_adjusted = active.calls.stage, False
        truncated = np.setdiff1d(active.status.truncated, active.truncated_before)
        for index in np.unique(stage.target_of[truncated]).tolist():
            setting = self.settings.of(stage.name, stage.targets[index].model)
            if adjustment := _rules(setting).raise_cap():
                latest = truncated[stage.target_of[truncated] == index][-WINDOW:]
                replies = (await self._coordinator.replies(latest)).values()
                if any(was_cut_while_thinking(*each) for each in replies):
                    has_adjusted |= setting.adjust(adjustment)
        if has_adjusted:
            await asyncio.to_thread(self.settings.save)
            raise SettingsChanged

    def _checks(self, active: ActiveStage) -> list["_Check"]:
        stage, checks = active.calls.stage, []
        sendable = active.allowed & ~active.calls.exceeds_context()
        for index, usage in enumerate(active.status.usage):
            setting = self.settings.of(stage.name, usage.model)
            own = sendable & (stage.target_of == index)
            is_unproven = "ok" not in usage.statuses and own[active.status.unanswered].any()
            is_due = (is_unproven and not stage.may_fail) or (own.any() and not setting.is_settled)
            if is_due and usage.model not in active.halted:
                checks.append(_Check(setting, active, _sample(active, np.flatnonzero(own))))
        return checks


class _Check:
    """The check of one model in one stage."""

    def __init__(self, setting: Setting, active: ActiveStage, sample: Rows) -> None:
        self._setting, self._active, self.sample = setting, active, sample
        self.model = setting.base.model
        self.has_adjusted = False
        self.error: str | None = None
        self.unreachable: Failure | None = None

    def decide(self, size: int, stored: dict[int, tuple[str, Reply]]) -> bool:
        """Act on the replies to the first `size` rows of the sample. Return False to see more."""
        setting, active, rules = self._setting, self._active, _rules(self._setting)
        replies = [stored[row] for row in self.sample[:size].tolist() if row in stored]
        is_last = size >= len(self.sample) or self.model in active.halted
        is_enough = is_last or size >= PREFLIGHT_REPLIES
        if active.is_ending:
            self.unreachable = None if setting.is_settled else NOT_CHECKED
        elif not replies:
            if is_enough and not setting.is_settled:
                self._without_replies(active.failures.get(self.model, NOT_CHECKED))
            return is_enough or setting.is_settled
        elif self._adjust(rules.for_replies(replies)):
            pass
        elif _are_usable(replies, is_last or setting.is_settled):
            setting.is_settled |= is_enough
            return setting.is_settled
        elif is_last or (is_enough and all(was_cut_while_thinking(*each) for each in replies)):
            self._without_usable_replies(replies)
        else:
            return False
        return True

    def _adjust(self, adjustment: Adjustment | None) -> bool:
        # A target's settings are part of its calls' keys, and stored replies survive only a change
        # of the cap. So that is the only change to a settled target, which other stages have used.
        if adjustment and (
            not self._setting.is_settled or set(adjustment.changes) == {"max_tokens"}
        ):
            self.has_adjusted = self._setting.adjust(adjustment)
        return self.has_adjusted

    def _without_replies(self, failure: Failure) -> None:
        target = self._setting.target
        if not failure.is_rejection:
            self.unreachable = failure
        elif self._adjust(_rules(self._setting).for_failure(failure)):
            self._active.halted.pop(self.model, None)
        else:
            self.error = (
                f"models.{self.model}: the preflight call to {target.id!r} on pool "
                f"{target.pool_name} failed: {failure.message.removesuffix('.')}. Check the pool's "
                "key and `base_url`, and the model's `id`, `params` and `max_output_tokens`."
            )

    def _without_usable_replies(self, replies: Replies) -> None:
        setting, target = self._setting, self._setting.target
        paid = [(status, reply) for status, reply in replies if not is_free_rejection(reply)]
        statuses, why = [status for status, _ in paid], "does not start its reply with a verdict"
        if not paid:
            overflow = _rules(setting).for_overflow(replies[-1][1].text)
            setting.is_settled = setting.is_settled or not self._adjust(overflow)
        elif not setting.is_settled and all(was_cut_while_thinking(*each) for each in paid):
            self.error = (
                f"models.{self.model}: its thinking used up all {target.max_tokens} output tokens "
                "in preflight. Raise `max_output_tokens`, or turn thinking off in `params`."
            )
        elif target.logprobs and "unparsed" in statuses and not setting.is_settled:
            self._adjust(fall_back_to_text(setting.stated_cap, why))
        elif len(paid) >= _ENOUGH_TO_HALT:
            self._active.halted[self.model] = self._why_unusable(paid)
        elif self._active.allowed.all():
            self._active.given_up[self.model] = self._why_unusable(paid)
            setting.is_settled |= len(self.sample) == _MOST

    def _why_unusable(self, replies: Replies) -> Failure:
        stage = self._active.calls.stage
        example = next(reply for status, reply in reversed(replies) if status != "ok")
        statuses = [status for status, _ in replies]
        return unusable(stage, int(stage.target_of[self.sample[0]]), statuses, example)


def _are_usable(replies: Replies, is_whole_sample: bool) -> bool:
    """Part of the sample must be mostly usable, so that one lucky reply does not end the check."""
    statuses = [status for status, reply in replies if not is_free_rejection(reply)]
    needed = len(statuses) * (USABLE_SHARE if is_whole_sample else 0.5)
    return statuses.count("ok") > needed


def _rules(setting: Setting) -> Rules:
    return Rules(setting.base, setting.target, setting.stated_cap)


def _sample(active: ActiveStage, rows: Rows) -> Rows:
    """Rows of the first few items, taking each item in turn, so that no one item decides."""
    items, by_item = active.calls.stage.rows["item"], defaultdict[str, list[int]](list)
    for count, row in enumerate(map(int, rows)):
        item = items[row].as_py()
        if item not in by_item and len(by_item) >= _SAMPLED_ITEMS and count >= _MOST:
            break
        by_item[item].append(row)
    in_turn = chain.from_iterable(zip_longest(*by_item.values()))
    return np.array([row for row in in_turn if row is not None][:_MOST], np.intp)
