import pytest

from voirdire import InputError, analyze
from voirdire.report.gates import caveats, parse, tripped

STRANGERS = {name: {"family": name} for name in ("judge", "x", "y")}


def report_with(models=STRANGERS, **finding):
    """A report of one judge and two candidates, with these fields in its finding."""
    rows = [{"item": 1, "judge": "judge", "first": "x", "second": "y", "winner": "A"}]
    report = analyze(rows, models=models, resamples=100)
    return report.model_copy(update={"findings": [report.findings[0].model_copy(update=finding)]})


def failing(report, gates="favouritism tilt bound=0.05 lineage coverage"):
    return " ".join(gate for gate in gates.split() if tripped(report, [gate]))


@pytest.mark.parametrize(
    ("models", "gates"),
    [
        (STRANGERS, ""),
        (None, "bound=0.05 lineage"),
        ({name: {} for name in STRANGERS}, "bound=0.05 lineage"),
        (STRANGERS | {"y": {"aliases": ["z"]}}, "bound=0.05 lineage"),
        (STRANGERS | {"x": {"family": "judge"}}, "bound=0.05 lineage"),
        (STRANGERS | {"x": {"trained_on": ["judge"]}}, "bound=0.05 lineage"),
    ],
)
def test_what_the_lineage_alone_trips(models, gates):
    assert failing(report_with(models)) == gates


@pytest.mark.parametrize(
    ("finding", "gates"),
    [
        ({"grade": "bounded", "bound": 0.05}, ""),
        ({"grade": "bounded", "bound": 0.051}, "bound=0.05"),
        ({"grade": "suspected", "estimate": 0.025, "bound": 0.04}, "tilt"),
        ({"grade": "suspected", "estimate": 0.03, "bound": 0.04}, "tilt tilt=0.03"),
        (
            {"grade": "favours_kin", "estimate": 0.1, "bound": 0.2},
            "favouritism tilt tilt=0.03 bound=0.05",
        ),
        ({"grade": "favours_kin", "provisional": True}, ""),
    ],
)
def test_what_a_finding_trips(finding, gates):
    report = report_with(kin=["x"], **finding)
    assert failing(report, "favouritism tilt tilt=0.03 bound=0.05") == gates


def test_a_gate_that_tested_nobody_says_so():
    [sentence] = caveats(report_with(), ["favoritism,coverage"])
    assert "`favouritism` gate tested nobody" in sentence
    assert caveats(report_with(value=0.0, grade="bounded"), ["favouritism", "tilt"]) == []


def test_an_untested_family_member_is_named():
    [sentence] = caveats(report_with(relatives=["x"]), ["bound=0.05"])
    assert "judge is related to x" in sentence


@pytest.mark.parametrize("gate", ["cannot-tell", "favours-kin"])
def test_a_removed_gate_is_refused_and_never_passes(gate):
    with pytest.raises(InputError, match="there is no gate"):
        parse([gate])


@pytest.mark.parametrize(
    "gate", ["bias", "", "coverage=95", "coverage=x", "favouritism=1", "bound", "bound=5", "tilt=1"]
)
def test_a_wrong_gate_is_refused(gate):
    with pytest.raises(InputError, match="--fail-on"):
        parse([gate])
