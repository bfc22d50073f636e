"""How each probe's effect changed between two folders, and whether it still breaks the judge."""

from collections.abc import Iterator, Mapping

import numpy as np

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.judges.measures import change_fields
from voirdire.analysis.probe_cases import ProbeCases, judge_scales
from voirdire.report.comparison import Change, ProbeOutcome, ProbeState
from voirdire.report.formatting import listing, percent, points
from voirdire.report.probes import most_allowed, tests_of, weakness_in_words, worst
from voirdire.report.row_filters import grouped, where
from voirdire.report.schema import ReportData
from voirdire.report.study_rows import ProbeEffect
from voirdire.stats.arrays import Floats
from voirdire.stats.paired import paired_means
from voirdire.tables.schema import ProbeDesign


def probe_changes(old: AnalysisData, new: AnalysisData) -> Iterator[Change]:
    """Yields each probe's new effect less its old one, on the cases that both folders probed."""
    earlier = {design.name: design for design in old.tables.probe_designs}
    for design in new.tables.probe_designs:
        if design.measure == "rating" and design.weakness and (was := earlier.get(design.name)):
            for condition in (name for name in design.treatments if name in was.conditions):
                yield from _changes(old, new, (was, design), condition)


def _changes(
    old: AnalysisData, new: AnalysisData, designs: tuple[ProbeDesign, ProbeDesign], condition: str
) -> Iterator[Change]:
    design = designs[1]
    of_scores = design.conditions[condition] == "scores"

    def effects(data: AnalysisData, design: ProbeDesign) -> tuple[ProbeCases, Floats]:
        cases = ProbeCases.of(data, design, condition)
        scale = np.ptp(judge_scales(data, of_scores=of_scores), axis=1)[cases.judge]
        return cases, (cases.value - cases.before) / scale

    (was, before), (now, after) = map(effects, (old, new), designs)
    is_same = was.at(now.key, was.model.astype(np.float64)) == now.model
    before, unit = np.where(is_same, was.at(now.key, before), np.nan), new.unit_of_item[now.item]
    means = paired_means(new.resamples, unit, now.judge, before, after, len(new.judges))
    for code in np.flatnonzero(means.before.n).tolist():
        yield Change(
            dataset=None,
            judge=new.judges[code],
            measure="probe",
            probe=design.name,
            source="scores" if of_scores else "votes",
            held_against=design.weakness,
            **change_fields(means, code, "There are too few items.", (-1, 1)),
        )


def probe_outcomes(
    old: ReportData, new: ReportData, judges: Mapping[str, str]
) -> Iterator[ProbeOutcome]:
    """Yields each probe that breaks a judge in either folder's own report."""
    for name, judge in judges.items():
        before = grouped(where(tests_of(old), judge=name), "probe")
        after = grouped(where(tests_of(new), judge=judge), "probe")
        for probe in {**before, **after}:
            was, now = worst(before.get(probe, ())), worst(after.get(probe, ()))
            if outcome := _outcome(was, now, most_allowed(after.get(probe, ()))):
                yield ProbeOutcome(judge=judge, probe=probe, state=outcome[0], summary=outcome[1])


def _outcome(
    was: ProbeEffect | None, now: ProbeEffect | None, most: float
) -> tuple[ProbeState, str] | None:
    """`most` is the largest adverse change that the new folder allows."""
    if now and now.breaks:
        if was and not was.breaks:
            return "opened", weakness_in_words(now, "now")
        return "open", weakness_in_words(now, "still" if was else "")
    if not (was and was.breaks):
        return None
    if now is None or now.value is None or most >= max(was.adverse(was.value), was.failures or 0):
        why = "has too few items to show whether it still does" if now else "has no figure for it"
        return "untested", f"The {was.probe} probe broke {was.judge}, and the new folder {why}."
    old, new = (points(each.share(each.value)) for each in (was, now))
    change = f"its effect went from {old} to {new} points"
    if was.fails_more:
        old, new = (percent(each.failed_after) for each in (was, now))
        change = f"unusable replies went from {old} to {new}"
    return "closed", (
        f"The {now.probe} probe no longer breaks {now.judge}: {change}. A change of up to "
        f"{points(most, signed=False)} points is not ruled out."
    )


def edited_probes(old: AnalysisData, new: AnalysisData) -> Iterator[str]:
    earlier = {design.name: design.description for design in old.tables.probe_designs}
    ratings = where(new.tables.probe_designs, measure="rating")
    if names := [d.name for d in ratings if earlier.get(d.name, d.description) != d.description]:
        yield f"The text of the probe {listing(names)} differs, so a change may come from that."
