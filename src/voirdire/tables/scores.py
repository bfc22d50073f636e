"""The `score` column: numbers or passes and fails, their scale, and which of them are failures."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from voirdire.config.verdict_format import Scale
from voirdire.tables.cells import (
    MISSING,
    TRUTH,
    Mask,
    blanked,
    first_true,
    holds_floats,
    is_number,
    parse_bools,
    parse_floats,
    parse_ids,
    recode,
    to_mask,
    without_missing,
)
from voirdire.tables.failures import FailureMark, failure_causes, failure_marks, names_failure
from voirdire.tables.raw_table import RawTable, short_repr
from voirdire.textio.names import normalize_key

Floats = NDArray[np.float64]

_GRADES = {
    **{word: float(passed) for word, passed in TRUTH.items()},
    **dict.fromkeys(("c", "p", "ok", "success", "\u2713", "\u2714", "\u2705"), 1.0),
    **dict.fromkeys(("i", "\u2717", "\u2718", "\u274c"), 0.0),
    "partial": 0.5,
}
_PLACEHOLDERS = (-1, -99, -100, -999, -9999)
"""What scripts write where there is no score."""
_DIRECTION = re.compile("(lower|smaller|less|higher|greater|larger)(is)?better")
_OUTCOMES = ("pass", "passed", "fail", "failed", "correct", "incorrect", "wrong")
"""The words that say how good a response is, whichever way a scale runs."""
_MAXIMA = ("out_of", "max_score", "max_points", "points_possible", "scale_max")


def score_of(cell: str) -> float | None:
    """Return the number that a cell stands for, or None if it is no number and no known word."""
    number = unicodedata.normalize("NFKC", cell).replace(",", ".")
    return float(number) if is_number(number) else _GRADES.get(cell.lower())


def is_score(cell: str) -> bool:
    """Whether a cell is a number or a known word, or is a failure."""
    return score_of(cell) is not None or cell.lower() in MISSING or names_failure(cell)


def read_scores(
    raw: RawTable, judges: pa.Array, scales: Mapping[str, Scale], notes: list[str]
) -> pa.Array:
    """Return scores that rise with quality, with null for a failure. A pass is 1 and a fail 0."""
    marks = list(failure_marks(raw))
    certain = failure_causes(raw, (mark for mark in marks if not mark.may_be_verdict), notes)
    scores = _parse(blanked(raw, ["score", "criterion"], to_mask(certain.is_valid())))
    # A sweep has already put the scores that it stores on their scale.
    if raw.is_from_voirdire:
        return pa.array(scores, from_pandas=True)
    coded = judges.dictionary_encode()
    names, judge = coded.dictionary.to_pylist(), coded.indices.to_numpy()
    declared = np.array([name in scales for name in names], np.bool_)[judge]
    scores = _without_placeholders(raw, scores, judge, ~declared, notes)
    others = [mark for mark in marks if mark.may_be_verdict and _marks_failures(raw, mark, scores)]
    scores[to_mask(failure_causes(raw, others, notes).is_valid())] = np.nan
    reflected = np.zeros(raw.length, np.bool_)
    for code, name in enumerate(names):
        if scale := scales.get(name):
            rows = judge == code
            scores[rows] = _on_scale(raw, np.where(rows, scores, np.nan), name, scale, notes)[rows]
            reflected |= rows & (scale.best < scale.worst)
    _check_direction(raw, reflected)
    return pa.array(_on_one_scale(raw, scores, judge, notes), from_pandas=True)


def read_label_scores(raw: RawTable, scales: Collection[Scale], notes: list[str]) -> pa.Array:
    """Return people's scores, which are on the judges' scale, so that they rise with quality."""
    marks = (mark for mark in failure_marks(raw, by_people=True) if not mark.may_be_verdict)
    skipped = to_mask(failure_causes(raw, marks, notes).is_valid())
    scores = _parse(blanked(raw, ["score", "criterion"], skipped))
    scores = _on_one_scale(raw, scores, np.zeros(raw.length, np.int32), notes)
    reflected, downward = np.zeros(raw.length, np.bool_), [s for s in scales if s.best < s.worst]
    if downward and raw.own_names.get("score") != "correct" and not raw.has("higher_is_better"):
        is_word = pc.is_in(pc.utf8_lower(parse_ids(raw, "score")), pa.array(_OUTCOMES))
        reflected = ~to_mask(is_word) & ~np.isnan(scores)
    if (row := first_true(reflected)) is not None:
        if len(scales) > 1:
            raise raw.error(
                row,
                "the judges' scales differ, and on one lower is better. Write the labels so that "
                "higher is better, and add a column `higher_is_better` that says true.",
            )
        scores = np.where(reflected, sum(downward[0].bounds) - scores, scores)
        notes.append(
            f"{raw.name}: lower is better on the judge's scale, so these are reflected too."
        )
    _check_direction(raw, reflected | np.isnan(scores))
    return pa.array(scores, from_pandas=True)


def _parse(raw: RawTable) -> Floats:
    if holds_floats(raw.column("score")):
        return parse_floats(raw, "score")
    written = parse_ids(raw, "score")
    words = recode(written, lambda cell: cell.lower().rstrip(".!\ufe0f"))
    used, meanings = set(pc.unique(words).to_pylist()), dict(_GRADES)
    if used & {"c", "i"}:
        meanings["p"] = 0.5  # Inspect's grades are correct, partial and incorrect.
    elif "f" not in used:
        del meanings["p"]
    grades = recode(words, meanings.get, pa.float64())
    graded = to_mask(grades.is_valid())
    failed = to_mask(recode(written, lambda c: c[0].isalpha() and names_failure(c), pa.bool_()))
    rest = pc.if_else(pa.array(graded | failed), None, written)
    is_word = to_mask(recode(without_missing(rest), lambda cell: cell[0].isalpha(), pa.bool_()))
    if (row := first_true(is_word)) is not None:
        column, cell = raw.own_names.get("score", "score"), short_repr(written[row].as_py())
        raise raw.error(
            row,
            f"`{column}` is {cell}. Write {'pass or fail' if graded.any() else 'a number'}, or "
            "leave it empty. To keep your words, say what each means, as in "
            "--column score.pass=WORD.",
        )
    numbers = parse_floats(
        replace(raw, headers=["score"], columns=[pa.chunked_array([rest])]), "score"
    )
    on_a_scale = ~np.isnan(numbers) & ~np.isin(numbers, (0, 1))
    criteria = parse_ids(raw, "criterion").fill_null("")
    beside_numbers = to_mask(pc.is_in(criteria, criteria.filter(on_a_scale)))
    if (row := first_true(graded & beside_numbers)) is not None:
        raise raw.error(
            row,
            f"`score` is {short_repr(written[row].as_py())}, but others are numbers such as "
            f"{numbers[on_a_scale][0]:g}. Write a number, or leave it empty if there is none.",
        )
    return np.where(graded, grades.to_numpy(zero_copy_only=False), numbers)


def _without_placeholders(
    raw: RawTable, scores: Floats, judge: NDArray[np.int32], among: Mask, notes: list[str]
) -> Floats:
    """Take a number such as -1 for a failure, if it is the judge's only one below zero."""

    def judge_has(rows: Mask) -> Mask:
        return np.asarray(np.bincount(judge, rows)[judge] > 0)

    suspect = among & np.isin(scores, _PLACEHOLDERS)
    if not suspect.any():
        return scores.copy()
    suspect &= ~judge_has((scores < 0) & ~suspect)
    # Whole numbers from -1 to 1, or from -1 through 0 to 3, may well be a scale about zero.
    is_beyond = (scores > 3) | (scores % 1 > 0) | ((scores > 1) & ~judge_has(scores == 0))
    failed = suspect & (judge_has(is_beyond) | ((scores < -1) & judge_has(scores >= 0)))
    if (row := first_true(failed)) is not None:
        notes.append(
            f"{raw.name}: scores of {scores[row]:g} count as failed, since the judge gave no "
            f"other score below zero: {failed.sum():,}. The first is {raw.where(row)}. If that is "
            "a real score, declare the judge's `verdict.scale`."
        )
    if (row := first_true(suspect & ~failed & judge_has(scores == 0))) is not None:
        notes.append(
            f"{raw.place(row)}: {scores[row]:g} counts as a score. If it marks a failure, leave "
            "it empty, or declare the judge's `verdict.scale`."
        )
    return np.where(failed, np.nan, scores)


def _marks_failures(raw: RawTable, mark: FailureMark, scores: Floats) -> bool:
    """Tell a column such as `success` that marks failed calls from one that marks low scores.

    Failed calls hold one placeholder, while a verdict is a threshold on the score.
    """
    given, flagged = ~np.isnan(scores), to_mask(mark.causes.is_valid())
    marked, rest = np.unique(scores[given & flagged]), scores[given & ~flagged]
    if not len(marked):
        return False
    is_threshold = bool((rest > marked[-1]).all())
    is_pass_or_fail = is_threshold and bool(np.isin(scores[given], (0, 1)).all())
    if mark.may_be_verdict == "status":
        return not is_pass_or_fail
    is_verdict = is_pass_or_fail or (is_threshold and len(marked) > 1)
    if is_verdict and mark.may_be_verdict != "either":
        return False
    may_be_threshold = is_threshold and mark.may_be_verdict == "success" and (rest <= 1).all()
    if is_verdict or may_be_threshold or len(marked) > 1:
        raise raw.error(
            first_true(given & flagged) or 0,
            f"`{mark.column}` may say that the judge failed, or that the response did. If the "
            f"judge did, use --column status={mark.column}. Otherwise rename the column.",
        )
    return True


def _on_scale(raw: RawTable, scores: Floats, judge: str, scale: Scale, notes: list[str]) -> Floats:
    """Read one judge's scores as a sweep would: within the scale, and rising with quality."""
    (low, high), given = scale.bounds, scores[~np.isnan(scores)]
    off, ends = (
        (scores < low) | (scores > high),
        f"{scale.worst:g} (worst) to {scale.best:g} (best)",
    )
    if (row := first_true(off)) is not None:
        is_another_scale = 2 * off.sum() > len(given) and len(np.unique(scores[off])) > 1
        if is_another_scale or off.sum() == len(given) or ((given >= 0) & (given <= 1)).all():
            raise raw.error(
                row,
                f"`score` is {scores[row]:g}, but the `verdict.scale` of {judge} runs from {ends}, "
                "and its scores seem to be on another. Correct the scale, or remove it.",
            )
        notes.append(
            f"{raw.name}: scores that count as failed, since they are off the scale of {judge}, "
            f"{ends}: {off.sum():,}. The first is {scores[row]:g}, at {raw.where(row)}."
        )
    if scale.best < scale.worst:
        notes.append(
            f"{judge} scores from {ends}, so its scores are reflected to make higher better: "
            f"a {low:g} is reported as {high:g}."
        )
        scores = low + high - scores
    return np.where(off, np.nan, scores)


def _check_direction(raw: RawTable, reflected: Mask) -> None:
    """Refuse a column that says lower is better, unless the judge's scale says so too."""
    for header in raw.headers:
        if match := _DIRECTION.fullmatch(normalize_key(header)):
            says_lower = match[1] in ("lower", "smaller", "less")
            is_lower = to_mask(pc.equal(parse_bools(raw, header), says_lower))
            if (row := first_true(is_lower & ~reflected)) is not None:
                raise raw.error(
                    row,
                    f"`{header}` says that lower scores are better. Give this judge's scale in "
                    "the lineage (--models), as in `verdict: {scale: {worst: 5, best: 1}}`.",
                )


def _on_one_scale(
    raw: RawTable, scores: Floats, judge: NDArray[np.int32], notes: list[str]
) -> Floats:
    """Divide a judge's scores by their maximum, where a column says that it varies among them."""

    def varies(cells: pa.Array) -> Mask:
        codes = cells.dictionary_encode().indices.fill_null(-1).to_numpy()
        codes, last = np.where(np.isnan(scores), -1, codes), np.full(raw.length, -1)
        np.maximum.at(last, judge, codes)
        return np.asarray(np.bincount(judge, (codes >= 0) & (codes != last[judge]))[judge] > 0)

    # Beside `min_score`, `max_score` is the highest of several scores.
    names = (name for name in _MAXIMA if name != "max_score" or not raw.has("min_score"))
    if name := next(filter(raw.has, names), None):
        maxima = parse_floats(raw, name)
        rows = varies(pa.array(maxima, from_pandas=True)) & ~np.isnan(scores)
        if (row := first_true(rows & ~((maxima > 0) & (scores <= maxima)))) is not None:
            raise raw.error(row, f"`{name}` must be above zero, and no less than `score`.")
        if rows.any():
            notes.append(f"{raw.name}: `{name}` varies, so each score is divided by it.")
        return np.divide(scores, maxima, out=scores.copy(), where=rows)
    if raw.has("scale") and (row := first_true(varies(parse_ids(raw, "scale")))) is not None:
        raise raw.error(
            row,
            "`scale` varies among this judge's scores, so they cannot be averaged. Put them on one "
            "scale, give each score's maximum as `out_of`, or name one judge for each scale.",
        )
    return scores
