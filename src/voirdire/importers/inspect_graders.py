"""Which model gave each grade in an Inspect log.

A scorer's value is often not one grader's: a panel reduces several, and a cascade may stop before
it calls any. The log has three records of who said what: the scorer's options, which list its
members in order; a panel's votes, in that order; and each member's reply among the events.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from voirdire.importers.context import get_nested
from voirdire.importers.conversation import as_list
from voirdire.importers.inspect_log import Call, Spec

MATCHERS = ("match", "includes", "exact", "pattern", "answer", "choice")
"""The scorers that compare a response with its target, and so say whether it is correct."""


class Scoring(NamedTuple):
    """What one scorer did with one sample."""

    value: Any
    """None if the scorer failed."""
    votes: list[Any] | None
    decided_by: str | None
    calls: list[Call] | None
    """None if the log does not record them."""
    explanation: str | None = None


class Vote(NamedTuple):
    grader: str
    value: Any


class _Member(NamedTuple):
    """One scorer in a panel or a cascade, or a scorer that stands alone."""

    scorer: str
    models: list[str]
    writes_grades: bool
    """Whether Inspect looks for `GRADE: X` in the replies of its models."""


class Graders:
    """The models behind one scorer."""

    def __init__(
        self, scorer: str, options: Mapping[str, Any], spec: Spec, scorings: Sequence[Scoring]
    ) -> None:
        calls = [call for each in scorings for call in each.calls or ()]
        self._spec, self._called = spec, list(dict.fromkeys(call.model for call in calls))
        self._members = self._read_members(scorer, options)
        members = self._members.values()
        self._declared = [model for member in members for model in member.models]
        self.models = list(dict.fromkeys(self._called or self._declared))
        self._is_cascade = any(each.decided_by for each in scorings)
        self.is_panel = not self._is_cascade and (
            len(members) > 1 or any(each.votes for each in scorings)
        )
        self._collects = "collect" in str(options.get("reducer"))
        self._has_order = set(self._called) <= set(self._declared) and all(
            len(member.models) <= 1 for member in members
        )
        self._write_grades = {call.model for call in calls if call.grade}.union(
            *(member.models for member in members if member.writes_grades)
        )
        """The models for which a reply with no grade is a failure, and not another format."""

    def votes(self, scoring: Scoring) -> list[Vote] | None:
        """Return the vote of each grader that was asked, or None if they cannot be told apart."""
        if scoring.calls == [] and self._called:
            return []
        if self._is_cascade:
            return self._by_stage(scoring)
        if self.is_panel:
            in_order = self._by_position(scoring)
            return self._by_replies(scoring) if in_order is None else in_order
        asked = {call.model for call in scoring.calls or ()} or set(self.models)
        if len(asked) > 1 and len(self._declared) == 1:
            asked = set(self._declared)
        return [Vote(asked.pop(), scoring.value)] if len(asked) == 1 else self._by_replies(scoring)

    def _by_position(self, scoring: Scoring) -> list[Vote] | None:
        """Read a majority's votes or what `collect` lists, unless a member is missing from them."""
        cast = scoring.value if self._collects else scoring.votes
        if not self._has_order or not isinstance(cast, list) or len(cast) != len(self._members):
            return None
        pairs = zip(self._members.values(), cast, strict=True)
        return [Vote(model, value) for member, value in pairs for model in member.models]

    def _by_replies(self, scoring: Scoring) -> list[Vote] | None:
        """Read each grader's own reply, unless that disagrees with the votes that were recorded."""
        calls = scoring.calls or []
        if scoring.votes and len(scoring.votes) >= len(calls):
            recorded = Counter(None if v is None else str(v).upper() for v in scoring.votes)
            is_sure = Counter(call.grade for call in calls) <= recorded
        else:
            is_sure = all(call.model in self._write_grades for call in calls)
        return [Vote(*call) for call in calls] if calls and is_sure else None

    def _by_stage(self, scoring: Scoring) -> list[Vote] | None:
        """Read a cascade, whose value is that of one stage. Others may have been asked as well."""
        stage = self._members.get(scoring.decided_by or "")
        asked = [call.model for call in scoring.calls or ()]
        if stage and not asked and (not stage.models or len(self._declared) == 1):
            return [Vote(model, scoring.value) for model in stage.models]
        if not (stage and len(asked) == 1 and asked == stage.models):
            if (votes := self._by_replies(scoring)) is not None:
                return votes
            if len(asked) != 1 or (stage and stage.scorer in MATCHERS):
                return None
        return [Vote(asked[0], scoring.value)]

    def _read_members(self, scorer: str, options: Mapping[str, Any]) -> dict[str, _Member]:
        """Return the members in the order declared, by their stage's name or else by number."""
        listed = {str(n): each for n, each in enumerate(as_list(options.get("scorers")))}
        nested = {
            name: self._member(str(each.get("name")), each.get("params"))
            for name, each in (listed or options).items()
            if get_nested(each, "type") == "scorer"
        }
        # A user's own scorer may take another as an argument and do anything with it.
        if nested and scorer.rstrip("0123456789") in ("multi_scorer", "cascade"):
            return nested
        if "model_graded_" not in scorer:
            return {}
        alone = self._member(scorer, options)
        return {str(n): alone._replace(models=[model]) for n, model in enumerate(alone.models)}

    def _member(self, scorer: str, params: Any) -> _Member:
        """Find a scorer's `model`, or else its role's, or else the task's."""
        params = params if isinstance(params, Mapping) else {}
        if "model_graded_" not in scorer:
            named = (name for value in params.values() for name in model_names(value))
            return _Member(scorer, [name for name in named if name in self._called], False)
        role = params.get("model_role") or "grader"
        bound = get_nested(self._spec.model_roles, str(get_nested(role, "name") or role))
        models = model_names(params.get("model") or bound) or [self._spec.model]
        return _Member(scorer, models, not params.get("grade_pattern"))


def model_names(option: Any) -> list[str]:
    """Return the names in an option that holds one model or a list, by name or as objects."""
    return [str(get_nested(model, "model") or model) for model in as_list(option)]
