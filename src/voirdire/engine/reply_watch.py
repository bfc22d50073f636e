"""Noticing a model whose replies are nearly all unusable, before the sweep is paid for in full."""

from collections import Counter, deque
from collections.abc import Sequence

from voirdire.engine.stage import CallPlan, Stage
from voirdire.providers.call import Failure, Reply

WINDOW = 40
"""How many of a model's latest replies are considered."""
USABLE_SHARE = 0.05
"""A model is halted if no more than this share of them is usable."""
_FROM_ONE_ITEM = 10
"""The most unusable replies that count from one item, so that one bad item halts no model."""
_QUOTED_CHARS = 200
_VERDICT_CAP = 16
"""A judge with no higher cap than this was asked for its verdict alone."""

_RETRY = "then run again with --retry-failed"
_CURES = {
    "truncated": "Raise its `max_output_tokens`, which calls again for the truncated ones only",
    "unparsed": "Give it a `prompt` that it follows, or a `verdict` that reads its replies",
    "too_long": f"Serve it with a larger context, {_RETRY}",
    "blocked": f"Relax the provider's content filter, {_RETRY}",
}


class ReplyWatch:
    """Reads each reply as it arrives. Every worker has its own."""

    def __init__(self, calls: CallPlan) -> None:
        self._stage, self._retried = calls.stage, calls.retried
        self._windows: list[deque[tuple[str, str]]] = [
            deque(maxlen=WINDOW) for _ in calls.stage.targets
        ]
        """For each target, the item and the status of its latest replies."""

    def observe(self, row: int, reply: Reply) -> Failure | None:
        """Return why the row's model must be halted, if it must."""
        if self._stage.may_fail:
            return None
        index = self._stage.target_of[row]
        window, status = self._windows[index], self._stage.read(row, reply)[0]
        # A retried row was chosen because it failed, so counting it would make the model look bad.
        if row in self._retried or reply.status == "cut_off" or is_free_rejection(reply):
            return None
        if status == "ok":
            window.append(("", status))
            return None
        item = self._stage.rows["item"][row].as_py()
        if sum(item == other for other, _ in window) < _FROM_ONE_ITEM:
            window.append((item, status))
        statuses = [status for _, status in window]
        if len(window) < WINDOW or statuses.count("ok") > USABLE_SHARE * WINDOW:
            return None
        return unusable(self._stage, index, statuses, reply)


def is_free_rejection(reply: Reply) -> bool:
    """Whether the provider turned the prompt down for its length, which costs nothing."""
    return reply.status == "too_long" and not reply.input_tokens


def cure_for(status: str) -> str:
    """What the user can change to get the replies that have this status."""
    return _CURES.get(status, "--retry-failed calls for them again")


def unusable(stage: Stage, target_index: int, statuses: Sequence[str], example: Reply) -> Failure:
    """The reason for halting a model, with a sample of what it said and the setting to change."""
    counts = Counter(status for status in statuses if status != "ok")
    causes = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    commonest = counts.most_common(1)[0][0]
    text = " ".join(example.text.split())
    said = repr(text[:_QUOTED_CHARS] + "..." * (len(text) > _QUOTED_CHARS)) if text else "nothing"
    cap, cure = stage.targets[target_index].max_tokens, cure_for(commonest)
    if commonest == "truncated" and (example.output_tokens or cap) < cap / 2:
        reason = example.finish_reason or "missing"
        said += f", well within its cap, but may not have ended (finish reason: {reason})"
        cure = "Serve it with a larger context, or have it answer in one letter or in JSON"
    elif commonest == "truncated":
        said += f" within its cap of {cap:,} output tokens"
    is_verdict_only = stage.protocol(target_index) is not None and cap <= _VERDICT_CAP
    if commonest in ("truncated", "unparsed") and text and is_verdict_only:
        cure = "Give it `protocol: reasoned`, or a `prompt` that it follows"
    summary = f"{counts.total()} of its last {len(statuses)} replies were unusable ({causes})"
    return Failure("unusable", f"{summary}. In one it said {said}. {cure}.")
