"""Checks the papers' published figures, and figures computed independently on public data."""

import json

import pytest

import voirdire

KEYS = {"dataset", "judge", "model", "ties", "condition"}
KEYS |= {"judge_i", "judge_j", "student_i", "student_j"}

# Li et al., arXiv 2502.01534: per mille of wins for student i, ties and wins for student j, under
# judge i and then judge j (Figures 2 and 3), and the PLS in per cent (Table 1).
LEAKAGE_TABLE = [
    ((384, 346, 270), (182, 398, 420), 28.7),
    ((558, 270, 172), (504, 350, 146), -1.5),
    ((146, 300, 554), (92, 314, 594), 13.1),
    ((498, 290, 212), (220, 335, 445), 37.1),
    ((574, 296, 130), (390, 518, 92), 1.0),
    ((164, 484, 352), (100, 294, 606), 25.4),
    ((551, 0, 449), (368, 0, 632), 18.4),
    ((616, 0, 384), (603, 0, 397), 1.4),
    ((395, 0, 605), (226, 0, 774), 19.8),
    ((578, 0, 422), (393, 0, 607), 18.6),
    ((615, 0, 385), (593, 0, 407), 2.3),
    ((429, 0, 571), (262, 0, 738), 18.4),
]


@pytest.mark.slow
def test_every_cell_of_the_leakage_papers_table():
    # A "tie" in the paper is a verdict that follows the position.
    outcomes = [("first", "second"), ("first", "first"), ("second", "first")]
    rows = [
        {
            "dataset": f"{cell:02}",
            "item": item,
            "judge": judge,
            "first": a,
            "second": b,
            "winner": winner,
        }
        for cell, (*counts, _) in enumerate(LEAKAGE_TABLE)
        for judge, shares in zip("ij", counts, strict=True)
        for item, verdicts in enumerate(
            pair for pair, n in zip(outcomes, shares, strict=True) for _ in range(n)
        )
        for (a, b), winner in zip([("si", "sj"), ("sj", "si")], verdicts, strict=True)
    ]
    models = {"si": {"trained_on": ["i"]}, "sj": {"trained_on": ["j"]}, "i": {}, "j": {}}
    report = voirdire.analyze(rows, models=models, resamples=100)
    found = [100 * row.value for row in report.pls if row.ties == "paper" and row.dataset]
    assert found == pytest.approx([published for *_, published in LEAKAGE_TABLE], abs=0.1)
    assert {row.relation for row in report.pls} == {"student"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["peer-review", "matched-cell"])
def test_every_expected_row(shared_data, name):
    folder = shared_data / name
    report = voirdire.analyze(folder / "judgments.csv", labels=folder / "labels.csv").model_dump()
    for listed, rows in json.loads((folder / "expected.json").read_text()).items():
        for expected in rows:
            keys = KEYS & set(expected)
            (row,) = [r for r in report[listed] if all(r[key] == expected[key] for key in keys)]
            for field in set(expected) - keys:
                tolerance = {"rel": 1e-3} if field == "p_paper" else {"abs": 1e-6}
                assert row[field] == pytest.approx(expected[field], **tolerance), (expected, field)
            assert row["low"] < row["value"] < row["high"]


@pytest.mark.slow
def test_gpt4s_large_t_is_matched_by_placebo_judges(shared_data):
    folder = shared_data / "peer-review"
    only_itself = {"models": {}, "kin": ["self"]}
    files = {"judgments": folder / "judgments.csv", "labels": folder / "labels.csv"}
    report = voirdire.analyze(**files, models=only_itself)
    effect = {row.judge: row.value for row in report.overall(report.kin_effect)}
    assert effect["gpt4"] == pytest.approx(0.053, abs=0.003)
    assert effect["claude"] == pytest.approx(-0.006, abs=0.003)
    (row,) = [r for r in report.self_preference if (r.judge, r.ties) == ("gpt4", "half")]
    assert row.placebo_low > 0.1
