"""Upgrades what earlier releases stored, as it is read. No function here changes its argument."""

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import Any, Final

import orjson
import pyarrow as pa
import pyarrow.compute as pc

from voirdire.errors import InputError

REPORT_VERSION: Final = 2
"""The `schema_version` of the report.json that this release writes."""

EARLIER_KIN: Final = ("self", "student", "inheritance", "series")
"""The relations that counted as kin by default up to 0.2."""

_GRADES = {"favours_kin": "favours_kin", "no_evidence": "bounded", "cannot_tell": "untested"}
_STOPPED = re.compile(r"Stopped after [\d,]+ of ([\d,]+) judgments")
_PROBE_TABLES = ("counterfactuals", "recognition")


def upgrade_report(stored: dict[str, Any], file: str) -> dict[str, Any]:
    """Return the content of a report.json in the current version. Errors name it as `file`.

    Damaged parts are passed on as they are, so that validation can name them.
    """
    version = stored["schema_version"]
    if version == REPORT_VERSION:
        return stored
    if version != 1:
        raise InputError(
            f"{file}: the report has schema version {version!r}, and this voirdire reads versions "
            f"up to {REPORT_VERSION}. Upgrade voirdire to read it."
        )
    report: dict[str, Any] = stored | {"schema_version": 2}
    # 0.1 listed only the undeclared models. From 0.2 on, they are among the unstated ones.
    report.setdefault("unstated_models", report.pop("unknown_models", []))
    if isinstance(report.get("findings"), list):
        report["findings"] = list(map(_graded, report["findings"]))
    for name in "tilt", "tilt_scores", "corrected_win_rates":
        if isinstance(report.get(name), list):
            report[name] = list(map(_without_caveat, report[name]))
    if isinstance(report.get("disputes"), list):
        report["cases"] = list(map(_as_case, report.pop("disputes")))
    with suppress(LookupError, TypeError):
        report["run"] = _upgraded_run(report["run"])
    return report


def upgrade_export_columns(table: str, columns: list[str]) -> list[str]:
    """Return the current names of the columns that `voirdire export` once wrote for a table."""
    was_version_1 = table == "findings" and columns[:3] == ["dataset", "judge", "verdict"]
    return [*columns[:2], "grade", *columns[3:]] if was_version_1 else columns


def upgrade_preflight(
    entries: Mapping[str, Any], roles: Mapping[str, Collection[str]]
) -> dict[str, Any]:
    """Return the entries of preflight.json in their current form, given each role's models."""
    upgraded: dict[str, Any] = {}
    for name, entry in entries.items():
        # Up to 0.2, only a note's words said that it was about the cap.
        entry = {"cap_notes": [n for n in entry.get("notes", ()) if "output cap" in n]} | entry
        # 0.1 named an entry by its model and digest alone, and it held in every role.
        model = name.rpartition(" ")[0]
        names = [name, *(f"{role} {name}" for role, models in roles.items() if model in models)]
        upgraded |= {each: entry for each in names if each == name or each not in entries}
    return upgraded


def table_name(metadata: Mapping[bytes, bytes], folder: str) -> str | None:
    """Return which of a sweep's tables a file is. Up to 0.2, only a study's folder said so."""
    is_study = b"voirdire.format" in metadata and folder in ("panel", "rewrites", *_PROBE_TABLES)
    return folder if is_study else metadata.get(b"voirdire.table", b"").decode() or None


def snapshot_index(report: bytes | None) -> dict[str, Any]:
    """Return the index of a snapshot for a sweep of 0.1, which has only its report and tables."""
    with suppress(ValueError, LookupError, TypeError):
        run = orjson.loads(report or b"")["run"]
        return {
            **{key: run["config"][key] for key in ("models", "kin")},
            **{design: run["design"] == design for design in ("matched", "sparse")},
            "simulated": [usage["model"] for usage in run["usage"] if usage["simulated"]],
            "same_model": {},
        }
    return {}


def snapshot_rules(index: Mapping[str, Any]) -> dict[str, Any]:
    """Return a snapshot's rules of kinship. The defaults of 0.2 give way to today's."""
    if "reads_names" in index:
        return {"kin": index["kin"], "reads_names": index["reads_names"]}
    if index["matched"]:
        return {"kin": index["kin"], "reads_names": False}
    return {} if tuple(index["kin"]) == EARLIER_KIN else {"kin": index["kin"]}


def probe_results(read: Callable[[str], pa.Table | None]) -> tuple[pa.Table, list[dict[str, Any]]]:
    """Return the probes' rows and designs from a folder whose snapshot lacks them, as in 0.2."""
    parts, designs = [pa.table({})], dict[str, dict[str, Any]]()
    for table in (table for name in _PROBE_TABLES if (table := read(name)) is not None):
        table = table.drop_columns([*{"probe", "condition"}.intersection(table.column_names)])
        if "variant" not in table.column_names:
            table = table.append_column("variant", pa.repeat("recognition", len(table)))
        for condition in pc.unique(table["variant"]).to_pylist():
            name = "rewriting" if condition.startswith("rewritten") else "reasoning"
            name, measure = (condition,) * 2 if condition == "recognition" else (name, "kin_effect")
            design = {"name": name, "title": name.title(), "description": "", "measure": measure}
            design |= {"baseline": "direct" if name == "reasoning" else None, "conditions": {}}
            designs.setdefault(name, design)["conditions"][condition] = "judgments"
            rows = table.filter(pc.field("variant") == condition)
            rows = rows.rename_columns({"variant": "condition"})
            parts.append(rows.append_column("probe", pa.repeat(name, len(rows))))
    return pa.concat_tables(parts, promote_options="default"), list(designs.values())


def _upgraded_run(run: dict[str, Any]) -> dict[str, Any]:
    """Version 1 told the audited calls only by their stage, and an early stop only in a note."""
    usage = [{"audited": each["stage"] in ("judge", "score")} | each for each in run["usage"]]
    stops = (int(stop[1].replace(",", "")) for stop in map(_STOPPED.match, run["notes"]) if stop)
    return {"stopped_short_of": next(stops, None)} | run | {"usage": usage}


def _graded(finding: Any) -> Any:
    """Give a finding today's grade. In 0.1 its `verdict` decides that, and 0.2 had `tilted`."""
    if not isinstance(finding, dict):
        return finding
    finding = dict(finding)
    grade = _GRADES.get(str(finding.pop("verdict", None)))
    if "grade" not in finding:
        tested = {"bound": finding.get("high"), "basis": "kin_effect"}
        finding |= {"grade": grade} | (tested if grade != "untested" else {})
    if finding["grade"] == "tilted":
        p = finding.get("p_one_sided")
        if isinstance(p, float) and p < 0.05 and finding.get("value") is not None:
            finding |= {"grade": "suspected", "basis": "kin_effect"}
        else:
            finding["grade"] = "untested" if finding.get("bound") is None else "bounded"
    is_tilt = finding.get("basis") == "tilt"
    names = ("tilt", "tilt_low", "tilt_high") if is_tilt else ("value", "low", "high")
    ends = zip(("estimate", "estimate_low", "estimate_high"), names, strict=True)
    return finding | {new: finding.get(old) for new, old in ends if finding.get("basis")}


def _as_case(dispute: Any) -> Any:
    """Version 1 had only the pairs that a judge's peers dispute, with texts that were cut short."""
    if not isinstance(dispute, dict):
        return dispute
    renamed = {"vote": "value", "peer_vote": "peer_value"}
    case = {renamed.get(name, name): value for name, value in dispute.items()}
    label = {"model": 1.0, "tie": 0.5, "opponent": 0.0}.get(str(case.pop("oracle", None)))
    texts = (str(case.get(name)) for name in ("prompt", "model_text", "opponent_text"))
    is_cut = any(len(text) == 2000 and text.endswith("…") for text in texts)
    kinds = ["kin_against_labels"] * (label == 0) + ["kin_against_peers"]
    kinds += ["against_labels"] * (label in (0, 0.5))
    return case | {"kinds": kinds, "label": label, "whole": not is_cut}


def _without_caveat(row: Any) -> Any:
    """A figure from labels that failed the test of randomness has its caveat as its `reason`."""
    if not isinstance(row, dict):
        return row
    kept = {name: value for name, value in row.items() if name not in ("guard", "caveat")}
    return kept | ({"reason": row["caveat"]} if row.get("caveat") else {})
