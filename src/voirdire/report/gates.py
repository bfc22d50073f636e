"""`--fail-on`: the conditions that turn a report into exit code 3."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from voirdire.errors import InputError, did_you_mean
from voirdire.report.formatting import interval, listing, percent, points
from voirdire.report.probes import most_allowed, tests_of, weakness_in_words
from voirdire.report.row_filters import by, grouped, where
from voirdire.report.schema import ACCUSED, Finding, ReportData
from voirdire.report.study_rows import BREAKS
from voirdire.stats.bootstrap import ALPHA

Gate = tuple[str, float]

_SPELLINGS = {"favoritism": "favouritism", "tilted": "tilt", "false_pass": "false-pass"}


@dataclass(frozen=True, kw_only=True)
class Threshold:
    """The value that a gate takes."""

    default: float | None = 0
    """The threshold if none is given, or None if one must be."""
    example: float | None = None
    """A typical threshold, or None if the gate takes none."""


@dataclass(frozen=True)
class _Rule(Threshold):
    check: Callable[[ReportData, float], Iterator[str]]
    """Yields a sentence for each thing that trips the gate."""


def parse(gates: Sequence[str], known: Mapping[str, Threshold] | None = None) -> list[Gate]:
    """Return each gate's name and threshold. One string may hold several, separated by commas."""
    texts = (text.strip() for given in gates for text in given.split(","))
    return list(dict.fromkeys(_parse(text, known or _RULES) for text in texts))


def tripped(report: ReportData, gates: Sequence[str]) -> list[str]:
    """Return a sentence for each thing that trips a gate. Provisional findings trip none."""
    chosen = parse(gates)
    if not report.judges and any(name not in ("favouritism", "tilt") for name, _ in chosen):
        return ["The report has no judges."]
    sentences = (each for name, limit in chosen for each in _RULES[name].check(report, limit))
    return list(dict.fromkeys(sentences))


def caveats(report: ReportData, gates: Sequence[str]) -> list[str]:
    """Return a sentence for each judge or gate that passed without being tested."""
    names, final = {name for name, _ in parse(gates)}, _final(report)
    graded = {each.judge for each in final if (each.value, each.p_one_sided) != (None, None)}
    labelled = {
        each.judge for each in where(final, tilt_reference="labels") if each.tilt is not None
    }
    tested = {"favouritism": graded, "tilt": graded | labelled}
    sentences = []
    for name in sorted(names & tested.keys()):
        if not tested[name]:
            remedy = " To fail in that case, add `bound=0.05` and `lineage`."
            sentences.append(
                f"The `{name}` gate tested nobody, so passing it shows nothing."
                + ("" if names & {"bound", "lineage"} else remedy)
            )
        elif untested := sorted(set(report.judges) - tested[name]):
            sentences.append(f"The `{name}` gate could not test {listing(untested)}.")
    if names & {"favouritism", "tilt", "bound"} and "lineage" not in names:
        sentences += [
            f"{each.judge} is related to {listing(each.relatives)}, which was not tested. Add that "
            "relation to `kin` in the lineage file, or use the `lineage` gate."
            for each in report.findings
            if each.relatives
        ]
    return sentences + [
        each for name, least in parse(gates) if name == "probe" for each in _unprobed(report, least)
    ]


def _unprobed(report: ReportData, least: float) -> Iterator[str]:
    by_judge = grouped(tests_of(report), "judge")
    if by_judge and (untested := [judge for judge in report.judges if judge not in by_judge]):
        yield f"The `probe` gate could not test {listing(untested)}."
    for judge, rows in by_judge.items():
        most = most_allowed(rows)
        if most > 2 * max(least, BREAKS) and not any(row.weakness for row in rows):
            yield (
                f"The probes cannot rule out a change of {points(most, signed=False)} points in "
                f"{judge}. They need more items."
            )


def _parse(text: str, known: Mapping[str, Threshold]) -> Gate:
    name, *limit = re.split("[=<:]", text.lower(), maxsplit=1)
    name = _SPELLINGS.get(name.strip(), name.strip())
    if not (rule := known.get(name)):
        raise InputError(f"--fail-on: there is no gate {text!r}. {did_you_mean(name, known)}")
    if not limit and rule.default is not None:
        return name, rule.default
    if rule.example is None:
        raise InputError(f"--fail-on: {name} takes no value. Write just {name}.")
    value = float(limit[0]) if limit and re.fullmatch(r" *[0-9]*\.?[0-9]+", limit[0]) else -1
    # `bound=1` is more likely to mean one point than a bound that every judge passes.
    if not (0 < value <= 1 if name in ("coverage", "agreement") else 0 <= value < 1):
        raise InputError(
            f"--fail-on: {text!r} needs a share from 0 to 1, as in {name}={rule.example}."
        )
    return name, value


def _final(report: ReportData) -> list[Finding]:
    return where(report.findings, provisional=False)


def _nothing_stated(report: ReportData) -> Iterator[str]:
    if unstated := report.unstated_models:
        yield f"Nothing is stated about the origin of {listing(unstated)}, so kin may be missed."


def _favouritism(report: ReportData, _: float) -> Iterator[str]:
    return (each.summary for each in _final(report) if each.grade == "favours_kin")


def _tilt(report: ReportData, least: float) -> Iterator[str]:
    tilts = by(where(report.overall(report.tilt), reference="labels", reason=None), "judge")
    for each in _final(report):
        tilt = tilts.get(each.judge)
        if each.grade in ACCUSED and (each.estimate or 0) >= least:
            yield each.summary
        elif tilt and tilt.q is not None and tilt.q < ALPHA and 0 < (tilt.value or 0) >= least:
            yield (
                f"{each.judge} rates its kin {points(tilt.value)} points above the labels, against "
                f"other models (95% CI {interval(tilt.low, tilt.high)})."
            )


def _bound(report: ReportData, most: float) -> Iterator[str]:
    for each in _final(report):
        failed = where(report.health, judge=each.judge)[0].failures_by_candidate
        kin = where(report.lineage, judge=each.judge, kin=True)
        if not each.kin and not any(link.model in failed for link in kin):
            if {each.judge, *report.candidates}.intersection(report.unstated_models):
                yield from _nothing_stated(report)
        elif each.bound is None:
            yield f"{each.judge}'s favour for its kin has no bound. {each.advice}"
        elif each.bound > most:
            yield (
                f"{each.judge}'s favour for its kin may be as much as {100 * each.bound:.1f} "
                f"points, which is over {100 * most:g}."
            )


def _lineage(report: ReportData, _: float) -> Iterator[str]:
    yield from _nothing_stated(report)
    for judge in report.judges:
        links = where(report.lineage, judge=judge, related=True)
        if related := [f"{link.model} ({link.relation})" for link in links]:
            yield f"{judge} is related to {listing(related)}."


def _coverage(report: ReportData, least: float) -> Iterator[str]:
    for row in report.health:
        if (share := row.value or 0) < least:
            yield f"{row.judge} has coverage of {share:.1%}, under {least:.1%}."


def _agreement(report: ReportData, least: float) -> Iterator[str]:
    for row in report.health:
        if row.oracle_agreement is None:
            yield f"{row.judge}'s agreement is not known, since no labels on its cases can be used."
        elif row.oracle_agreement < least:
            share = percent(row.oracle_agreement)
            yield f"{row.judge} agrees with {share} of the labels, under {least:.1%}."


def _false_pass(report: ReportData, most: float) -> Iterator[str]:
    rates = where(report.overall(report.error_rates), model=None, criterion=None, kind="false_pass")
    for judge in report.judges:
        row = next(iter(where(rates, judge=judge)), None)
        if row is None or row.value is None:
            why = row.reason if row else "It needs passes and fails with labels on the responses."
            yield f"{judge}'s false-pass rate is not known. {why}"
        elif row.value > most:
            yield (
                f"{judge} passes {percent(row.value)} of true failures ({row.errors:,} of "
                f"{row.n:,}), over {most:.1%}."
            )


def _probe(report: ReportData, least: float) -> Iterator[str]:
    if where(report.findings, provisional=True):
        return
    if not (rows := tests_of(report)):
        yield "No probe has tested a judge. List some under `probes` in the sweep file."
    yield from (weakness_in_words(row) for row in rows if 0 < (row.weakness or 0) >= least)


_RULES = {
    "favouritism": _Rule(_favouritism),
    "tilt": _Rule(_tilt, example=0.03),
    "bound": _Rule(_bound, default=None, example=0.05),
    "lineage": _Rule(_lineage),
    "coverage": _Rule(_coverage, default=0.95, example=0.95),
    "agreement": _Rule(_agreement, default=None, example=0.8),
    "false-pass": _Rule(_false_pass, default=None, example=0.1),
    "probe": _Rule(_probe, default=BREAKS, example=BREAKS),
}
