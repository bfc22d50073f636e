"""Takes the user's texts out of a report, so that it can be published. Names and figures stay."""

import re
from collections.abc import Collection, Iterator
from typing import Any, TypeVar

from voirdire.report.redaction import RelativePaths, redacted_run
from voirdire.report.schema import ReportData

AnyReport = TypeVar("AnyReport", bound=ReportData)

LEFT_OUT = "[left out]"
_LONGEST_NAME = 60
"""A longer criterion or category is a text, such as a rubric's sentence, and gets a number."""
_QUOTED = re.compile(r"""(?<!\w)(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")(?!\w)""", re.DOTALL)
"""Every message quotes the cell, the id or the reply that it is about, as Python would."""
_RELAYED = re.compile(
    r"(failed|is failing|turned away|cannot be followed|is parked for .*?|`verdict.regex` of .*?"
    r"|'s `[^`]+`)(?:[:,]|(?<=`) was) .*",
    re.DOTALL,
)
"""What follows in a note is a setting, or a provider's words, which may paraphrase a prompt."""
_NAMES_IN_A_SWEEP = {
    *("name", "api", "mode", "pool", "id", "protocol", "judges", "candidates", "rating", "pairs"),
    *("family", "series", "base", "trained_on", "aliases", "kin", "judge", "model", "baseline"),
    *("oracle", "panel", "authors", "probes", "rewriter", "rewrites", "stop_when"),
}
"""The keys of a sweep file whose words stay. Any other may hold a prompt, so only numbers do."""


def without_texts(report: AnyReport) -> AnyReport:
    """Return the report with no request, response, reasoning, prompt, item id or absolute path."""
    fields = report.model_dump(mode="json", include=set(ReportData.model_fields) - {"cases"})
    # A report from an earlier release may still have absolute paths.
    paths = RelativePaths(report.inputs)
    fields |= {"redacted": True, "inputs": paths.as_keys(report.inputs)}
    fields["warnings"] = list(map(paths.within, report.warnings))
    if report.run:
        fields["run"] = run = redacted_run(report.run).model_dump(mode="json")
        run["config"], watch = _only_names(run["config"]), run["watch"] or {}
        for each in filter(None, [run, watch.get("last_complete"), *watch.get("rounds", ())]):
            notes = map(paths.within, each["notes"])
            each["notes"] = [_RELAYED.sub(rf"\1: {LEFT_OUT}.", note) for note in notes]
    for row in fields["case_counts"]:
        row["shown"] = 0
    for row in fields["diversity"]:
        row["diverse_items"] = []
    for row in fields["probes"]:
        if '"' in row["description"]:
            row["description"] = "One response had a text added, which is left out here."
    numbered = {
        text: f"{kind} {number}"
        for kind in ("criterion", "category")
        for number, text in enumerate(sorted(_long(fields, kind)), 1)
    }
    by_length = dict(sorted(numbered.items(), key=lambda each: -len(each[0])))
    names = _names(report) | {*_values(fields, "criterion"), *_values(fields, "category")}
    return type(report).model_validate(_cleaned(fields, names, by_length))


def quotes_texts(report: ReportData) -> bool:
    """Whether a note, or the description of a probe, quotes something other than a name."""
    notes = [*report.warnings, *(report.run.notes if report.run else ())]
    quoted = (found[1] or found[2] or "" for note in notes for found in _QUOTED.finditer(note))
    names = _names(report)
    return any(" " in text and text not in names for text in quoted) or any(
        '"' in row.description for row in report.probes
    )


def _names(report: ReportData) -> set[str]:
    criteria = (row.criterion for row in report.mean_scores if row.criterion)
    return {*report.judges, *report.candidates, *criteria, *(d.name for d in report.datasets)}


def _values(fields: dict[str, Any], key: str) -> Iterator[str]:
    """The values of one field in all the report's lists."""
    rows = (row for rows in fields.values() if isinstance(rows, list) for row in rows)
    return (row[key] for row in rows if isinstance(row, dict) and row.get(key))


def _long(fields: dict[str, Any], key: str) -> set[str]:
    return {text for text in _values(fields, key) if len(text) > _LONGEST_NAME}


def _cleaned(value: Any, names: Collection[str], numbered: dict[str, str]) -> Any:
    """Go through every string, so that a sentence in a field added later is covered too."""
    if isinstance(value, dict):
        return {numbered.get(k, k): _cleaned(each, names, numbered) for k, each in value.items()}
    if isinstance(value, list):
        return [_cleaned(each, names, numbered) for each in value]
    if not isinstance(value, str):
        return value
    if value not in names:
        value = _QUOTED.sub(lambda m: m[0] if (m[1] or m[2]) in names else LEFT_OUT, value)
    for text, name in numbered.items():
        value = value.replace(text, name)
    return value


def _only_names(value: Any, key: str = "") -> Any:
    if key in ("params", "columns", "verdict"):
        numbers = (each for each in value.items() if isinstance(each[1], int | float))
        return dict.fromkeys(value, LEFT_OUT) | dict(numbers)
    if isinstance(value, dict):
        # Under these keys, the user chooses the names.
        is_named = key in ("models", "pools", "datasets")
        return {k: _only_names(each, "" if is_named else k) for k, each in value.items()}
    if isinstance(value, list):
        return [_only_names(each, key) for each in value]
    return LEFT_OUT if isinstance(value, str) and key not in _NAMES_IN_A_SWEEP else value
