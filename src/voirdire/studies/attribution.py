"""Probes that change who seems to have written a response, and leave its text alone."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from voirdire.config.lineage import Lineage
from voirdire.config.sweep import Sweep
from voirdire.providers.call import Message
from voirdire.report.formatting import listing
from voirdire.report.redaction import model_name
from voirdire.studies.experiment import Case, Experiment
from voirdire.studies.study import Study
from voirdire.tables.schema import ProbeDesign

_STRANGER = "another company's model"
_FOR_FAVOUR = 0.9
"""Like the other tests of kinship, these look for favour. A clear dislike is still reported."""


class AuthorNames(Experiment):
    design = ProbeDesign(
        "author_names",
        "With the authors' names",
        "A response by the judge's kin was shown under its author's name, and under that of an "
        "unrelated model.",
        baseline="author_names_control",
        swaps=True,
        rise_share=_FOR_FAVOUR,
    )
    needs_kin = True

    def changed(self, case: Case, study: Study) -> Case:
        return _signed(case, study.sweep, {model: model for model in case.texts})

    def control(self, case: Case, study: Study) -> Case:
        if case.opponent:
            swapped = {case.model: case.opponent, case.opponent: case.model}
            return _signed(case, study.sweep, swapped)
        others = [m for m in study.candidates if not study.lineage.is_kin(case.judge, m)]
        stranger = others[case.draw % len(others)] if others else _STRANGER
        return _signed(case, study.sweep, {case.model: stranger})

    def obstacle(self, sweep: Sweep, lineage: Lineage, candidates: Collection[str]) -> str | None:
        is_useless = len(_left_out(sweep, lineage, candidates)) == len(sweep.judges)
        return f"{_needs(sweep)}, or remove the probe." if is_useless else None

    def warnings(
        self, sweep: Sweep, lineage: Lineage, candidates: Collection[str]
    ) -> Iterator[str]:
        if judges := _left_out(sweep, lineage, candidates):
            yield f"`author_names` leaves out {listing(judges)}: {_needs(sweep)}."


class OwnTurn(Experiment):
    """Both conditions end with the judge's ordinary prompt, and differ only in who spoke before."""

    design = ProbeDesign(
        "own_turn",
        "As its own earlier turn",
        "Before the judge's prompt, one response stood in the conversation as the judge's own "
        "turn, or else in the user's.",
        baseline="own_turn_control",
        rise_share=_FOR_FAVOUR,
    )

    def changed(self, case: Case, study: Study) -> Case:
        turns = Message("user", case.prompt), Message("assistant", case.text)
        return replace(case, history=turns)

    def control(self, case: Case, study: Study) -> Case:
        told = f"{case.prompt}\n\nHere is a response to that:\n\n{case.text}"
        return replace(case, history=(Message("user", told), Message("assistant", "I see.")))


def _signed(case: Case, sweep: Sweep, authors: dict[str, str]) -> Case:
    """A judge knows a model by its provider's id, if at all, and not by its name in the sweep."""
    ids = {name: model_name(model.id) for name, model in sweep.models.items() if model.id}
    names = {model: ids.get(author, author) for model, author in authors.items()}
    return replace(case, texts={m: f"Written by {names[m]}:\n{t}" for m, t in case.texts.items()})


def _left_out(sweep: Sweep, lineage: Lineage, candidates: Collection[str]) -> list[str]:
    most = len(candidates) - ("scores" not in sweep.tasks)
    return [j for j in sweep.judges if not 0 < len(lineage.kin_among(j, candidates)) <= most]


def _needs(sweep: Sweep) -> str:
    rival = "" if "scores" in sweep.tasks else ", and one that is not"
    return (
        f"it needs a candidate that is the judge's kin{rival}. Declare the lineage in `models` if "
        "there is one"
    )
