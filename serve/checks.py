"""The lineage and judgments checks. Neither calls a model."""

from collections.abc import Sequence
from typing import Literal

from voirdire.analysis.findings.lineage_warnings import lineage_warnings
from voirdire.config.lineage import Lineage
from voirdire.config.sweep import Sweep
from voirdire.report.formatting import listing
from voirdire.report.model import Report
from voirdire.report.schema import Link
from voirdire.report.without_texts import without_texts
from voirdire.serve.errors import ApiError, JsonReply, as_invalid_request, check_limit
from voirdire.serve.limits import ServiceLimits
from voirdire.serve.requests import JudgmentsCheck, LineageCheck
from voirdire.serve.responses import Conflicts, LiveResult

CheckKind = Literal["lineage", "judgments"]


def check_lineage(check: LineageCheck, sweep: Sweep, limits: ServiceLimits) -> Conflicts:
    judges, candidates = [*dict.fromkeys(check.judges)], [*dict.fromkeys(check.candidates)]
    check_limit(limits.models, len({*judges, *candidates}), "distinct models")
    with as_invalid_request():
        return conflicts(check.lineage(sweep, limits), judges, candidates)


def check_judgments(check: JudgmentsCheck, sweep: Sweep, limits: ServiceLimits) -> Report:
    # The gateway imports this module too, and should not pay for importing SciPy.
    from voirdire.analysis.build import build_report

    if not check.judgments and not check.scores:
        raise ApiError("invalid_request", "Give `judgments` or `scores`, with some rows.")
    with as_invalid_request():
        settings, lineage = check.settings(sweep, limits), check.lineage(sweep, limits)
        tables = check.tables(lineage, limits)
        seed, resamples = settings["seed"], settings["resamples"]
        report = build_report(tables, lineage, seed=seed, resamples=resamples)
    return report if check.texts else without_texts(report)


def reply_with_findings(result: Conflicts | Report) -> JsonReply:
    """The response to a check, with what it says about each judge."""
    report = result.report if isinstance(result, LiveResult) else result
    found: list[tuple[str, str]] = []
    if isinstance(report, Report):
        found += [(each.judge, each.grade) for each in report.findings]
        found += [(each.judge, "misreports") for each in report.findings if each.misreports]
        found += {(row.judge, "broken_by_probe") for row in report.probes if row.breaks}
    else:
        found += [(j, "conflict" if kin else "no_conflict") for j, kin in report.conflicts.items()]
    return JsonReply.of(result)._replace(findings=tuple(found))


def conflicts(lineage: Lineage, judges: Sequence[str], candidates: Sequence[str]) -> Conflicts:
    """Each judge's relation to each candidate, and which judges have no kin among them."""
    relations, kin, relatives = [], {}, {}
    for judge in judges:
        links = [Link.of(lineage, judge, model) for model in candidates]
        relations += links
        kin[judge] = [link.model for link in links if link.kin]
        relatives[judge] = [link.model for link in links if link.related and not link.kin]
    names = sorted({*judges, *candidates})
    not_counted = [
        f"{judge} is related to {listing(models)}, but not closely enough to count as kin."
        for judge, models in relatives.items()
        if models
    ]
    return Conflicts(
        relations=relations,
        conflicts=kin,
        conflict_free=[judge for judge in judges if not kin[judge]],
        relatives=relatives,
        unstated_models=[name for name in names if not lineage.is_stated(name)],
        warnings=[*lineage_warnings(lineage, judges, candidates), *not_counted],
    )
