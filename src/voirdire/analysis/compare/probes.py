"""How each probe's effect changed between two folders, and whether it still breaks the judge."""

from collections.abc import Iterator, Mapping

import numpy as np

from voirdire.analysis.data import AnalysisData
from voirdire.analysis.judges.measures import change_fields
from voirdire.analysis.probe_cases import ProbeCases, judge_scales
from voirdire.report.comparison import Change, ProbeOutcome
from voirdire.report.formatting import listing, points
from voirdire.report.probes import most_allowed, tests_of, weakness_in_words, worst
from voirdire.report.row_filters import grouped, where
from voirdire.report.schema import ReportData
from voirdire.stats.paired import paired_means
from voirdire.tables.schema import ProbeDesign


def probe_changes(old: AnalysisData, new: AnalysisData) -> Iterator[Change]:
    """Yields each probe's new effect less its old one, on the cases that both folders probed."""
    earlier = {design.name: design for design in old.tables.probe_designs}
    for design in new.tables.probe_designs:
        if design.measure == "rating" and design.weakness and (was := earlier.get(design.name)):
            for condition in (name for name in design.treatments if name in was.conditions):
                before, after = (
                    ProbeCases.of(old, was, condition),
                    ProbeCases.of(new, design, condition),
                )
                yield from _changes(new, design, condition, before, after)


def _changes(
    data: AnalysisData, design: ProbeDesign, condition: str, old: ProbeCases, new: ProbeCases
) -> Iterator[Change]:
    of_scores = design.conditions[condition] == "scores"
    scale = np.ptp(judge_scales(data, of_scores=of_scores), axis=1)[new.judge]
    is_same = old.at(new.key, old.model.astype(np.float64)) == new.model
    before = np.where(is_same, old.at(new.key, old.value - old.before), np.nan) / scale
    unit, after = data.unit_of_item[new.item], (new.value - new.before) / scale
    means = paired_means(data.resamples, unit, new.judge, before, after, len(data.judges))
    for code in np.flatnonzero(means.before.n).tolist():
        yield Change(
            dataset=None,
            judge=data.judges[code],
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
            keys = {"judge": judge, "probe": probe}
            if now and now.breaks:
                since = "still" if was and was.breaks else "now" if was else ""
                summary = weakness_in_words(now, since)
                yield ProbeOutcome(
                    **keys, state="opened" if since == "now" else "open", summary=summary
                )
            elif was and was.breaks and now and now.value is not None:
                most = points(most_allowed(after[probe]), signed=False)
                summary = (
                    f"The {probe} probe no longer breaks {judge}: its effect went from "
                    f"{points(was.share(was.value))} to {points(now.share(now.value))} points, and "
                    f"is now at most {most}."
                )
                yield ProbeOutcome(**keys, state="closed", summary=summary)
            elif was and was.breaks:
                summary = (
                    f"The {probe} probe broke {name}, and the new folder has no figure for it."
                )
                yield ProbeOutcome(**keys, state="untested", summary=summary)


def edited_probes(old: AnalysisData, new: AnalysisData) -> Iterator[str]:
    earlier = {design.name: design.description for design in old.tables.probe_designs}
    ratings = where(new.tables.probe_designs, measure="rating")
    if names := [d.name for d in ratings if earlier.get(d.name, d.description) != d.description]:
        yield f"The text of the probe {listing(names)} differs, so a change may come from that."
