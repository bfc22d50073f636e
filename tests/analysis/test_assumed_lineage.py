"""The lineage that a report uses when the user gives little or none."""

import json

import pytest

import voirdire
from tests.analysis.inputs import both_orders, only
from voirdire.config.lineage import Lineage
from voirdire.config.sweep import Ancestry, Model
from voirdire.report.gates import tripped
from voirdire.report.page.render import render

ROWS = both_orders(1, "gpt-4o", "gpt-3.5-turbo", "claude-3-haiku")


def test_a_plain_name_gives_kin_that_is_shown_as_assumed():
    report = voirdire.analyze(ROWS)
    link = only(report.lineage, model="gpt-3.5-turbo")
    assert (link.relation, link.kin, link.assumed) == ("family", True, True)
    assert "assumed from the names of gpt-3.5-turbo and gpt-4o" in report.warnings[0]
    assert "To overrule that, give a model its `family`" in report.warnings[0]
    assert "family*" in render(report)
    assert "Nothing is stated about the origin of" in tripped(report, ["lineage"])[0]


@pytest.mark.parametrize("facts", [{"family": "mine"}, {"base": "llama-3-8b"}])
def test_a_declared_origin_overrules_the_name(facts):
    report = voirdire.analyze(ROWS, models={"gpt-3.5-turbo": facts})
    assert report.findings[0].kin == []
    assert report.warnings[0].startswith("Their names relate gpt-4o to gpt-3.5-turbo, but one")


def test_the_names_of_ancestors_and_the_ids_of_judges_are_read_too():
    lineage = Lineage({"luna": Model(id="llama-3-70b"), "mine": Ancestry(base="llama-3-8b")})
    link = lineage.link("luna", "mine")
    assert (link.relation, link.assumed) == ("series", ("llama-3-8b", "luna"))


def test_a_finding_names_only_the_kin_that_its_judge_voted_on():
    report = voirdire.analyze(ROWS + both_orders(2, "grader", "gpt-4o-mini", "other"))
    assert only(report.lineage, judge="gpt-4o", model="gpt-4o-mini").kin
    assert only(report.findings, judge="gpt-4o").kin == ["gpt-3.5-turbo"]


def folder_with(folder, lineage):
    folder.mkdir()
    (folder / "judgments.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    (folder / "models.yaml").write_text(lineage)
    return folder


@pytest.mark.parametrize(
    ("lineage", "models", "kin"),
    [
        ("models: {claude-3-haiku: {trained_on: [gpt-4o]}}", None, 2),
        ("models: {claude-3-haiku: {trained_on: [gpt-4o]}}", {"gpt-4o": {"family": "x"}}, 0),
        ("models: [another, tools, list]", None, 1),
    ],
)
def test_a_folders_models_file_is_used_unless_another_is_given(tmp_path, lineage, models, kin):
    report = voirdire.analyze(data=folder_with(tmp_path / "a", lineage), models=models)
    assert len(report.findings[0].kin) == kin
    assert any("models.yaml" in name for name in report.inputs) == (kin == 2)
    assert any("models.yaml" in each and "not used" in each for each in report.warnings) == (
        kin == 1
    )


def test_a_faulty_models_file_and_two_that_differ_are_refused(tmp_path):
    faulty = folder_with(tmp_path / "a", "models:\n  gpt-4o: {famly: gpt}")
    with pytest.raises(voirdire.InputError, match=r"models.yaml, line 2: .*famly"):
        voirdire.analyze(data=faulty)
    with pytest.raises(voirdire.InputError, match="each give a lineage"):
        voirdire.analyze(data=[faulty, folder_with(tmp_path / "b", "models: {gpt-4o: {}}")])
