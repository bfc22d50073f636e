import pytest
from hypothesis import given
from hypothesis import strategies as st

from voirdire.config.lineage import MAX_GENERATIONS, Lineage, aliases
from voirdire.config.sweep import Ancestry, Model
from voirdire.errors import InputError


def lineage(**models):
    return Lineage({name: Ancestry(**facts) for name, facts in models.items()})


WORLD = lineage(
    judge={
        "family": "gpt",
        "series": "4",
        "base": "root",
        "trained_on": ["elder"],
        "aliases": ["J"],
    },
    twin={"family": "GPT", "series": "4"},
    cousin={"family": "gpt", "series": "3"},
    stranger={"family": "other", "series": "4"},
    sibling={"base": "root"},
    student={"base": "stranger", "trained_on": ["J"]},
    tuned={"base": "judge"},
    grandstudent={"trained_on": ["student"]},
    classmate={"trained_on": ["elder"]},
    tuned_elder={"base": "elder"},
    self_taught={"base": "root", "trained_on": ["root"]},
    of_twin={"trained_on": ["twin"]},
    of_sibling={"trained_on": ["sibling"]},
    of_cousin={"trained_on": ["cousin"]},
    of_both={"trained_on": ["cousin", "judge"]},
    of_stranger={"trained_on": ["stranger"]},
)
EXPECTED = {
    "self": "judge J",
    "student": "student of_both",
    "inheritance": "tuned grandstudent root elder classmate tuned_elder self_taught",
    "series": "twin sibling of_twin of_sibling",
    "family": "cousin of_cousin",
    "unrelated": "stranger of_stranger",
    "unknown": "judge-2",
}


@pytest.mark.parametrize(
    ("candidate", "relation"), [(c, r) for r, names in EXPECTED.items() for c in names.split()]
)
def test_the_closest_relation_holds(candidate, relation):
    assert WORLD.link("judge", candidate).relation == relation
    assert WORLD.is_kin("J", candidate) == (relation not in ("unrelated", "unknown"))


def test_a_chain_leads_from_the_candidate_to_the_judge():
    assert WORLD.link("judge", "of_sibling").chain == (
        "of_sibling was trained on outputs of sibling",
        "sibling is built on root",
        "judge is built on root",
    )


def test_an_undeclared_teacher_still_has_its_student():
    assert WORLD.link("elder", "classmate").relation == "student"
    assert WORLD.link("elder", "stranger").relation == "unknown"


def test_students_of_one_base_are_not_kin_to_each_others_teachers():
    study = lineage(
        a={}, b={}, x={"base": "m", "trained_on": ["a"]}, y={"base": "m", "trained_on": ["b"]}
    )
    assert [study.is_kin(j, c) for j in "ab" for c in "xy"] == [True, False, False, True]


def test_a_cycle_is_an_error_even_through_an_alias():
    with pytest.raises(InputError, match=r"cycle: (a -> b -> a|b -> a -> b)"):
        lineage(a={"base": "b", "aliases": ["A"]}, b={"trained_on": ["A"]})


def test_a_lineage_past_the_limit_is_refused():
    with pytest.raises(InputError, match="generations"):
        lineage(**{f"m{n}": {"base": f"m{n + 1}"} for n in range(MAX_GENERATIONS)})


def test_an_alias_stands_for_one_model():
    assert aliases({"a": Ancestry(aliases=["A", "a"])})["A"] == "a"
    with pytest.raises(InputError, match="both 'a' and 'b'"):
        aliases({"a": Ancestry(aliases=["x"]), "b": Ancestry(aliases=["x"])})


@given(st.sets(st.tuples(st.integers(0, 5), st.integers(0, 5)).filter(lambda e: e[0] > e[1])))
def test_relations_through_teaching_match_a_transitive_closure(edges):
    found = lineage(**{str(n): {"trained_on": [t for s, t in edges if s == n]} for n in range(6)})
    ancestors = {}
    for n in range(6):
        ancestors[n] = {n}.union(*(ancestors[t] for s, t in edges if s == n))
    for judge in range(6):
        for candidate in set(range(6)) - {judge}:
            shared = "inheritance" if ancestors[judge] & ancestors[candidate] else "unrelated"
            expected = "student" if (candidate, judge) in edges else shared
            assert found.link(str(judge), str(candidate)).relation == expected


def test_a_merge_descends_from_each_base():
    merged = lineage(merge={"base": ["left", "right"]}, other={"base": "right"})
    relations = [merged.link(judge, "merge").relation for judge in ("left", "right", "other")]
    assert relations == ["inheritance", "inheritance", "series"]


def test_variants_of_one_provider_model_share_their_lineage():
    world = Lineage(
        {
            "terse": Model(id="gpt-4o", family="gpt"),
            "full": Model(id="gpt-4o"),
            "student": Model(trained_on=["terse"]),
            "cousin": Model(family="gpt"),
        }
    )
    relations = [
        world.link("full", each).relation for each in ("terse", "gpt-4o", "student", "cousin")
    ]
    assert relations == ["self", "self", "student", "family"]
    assert world.link("full", "terse").chain == ("terse is the same model as full",)
    assert world.is_stated("full")


@pytest.mark.parametrize("facts", [{"family": "qwen"}, {"trained_on": ["a"]}])
def test_one_id_with_conflicting_facts_is_two_models(facts):
    world = Lineage({"a": Model(id="local", family="llama"), "b": Model(id="local", **facts)})
    assert world.identity("a") != world.identity("b")


@pytest.mark.parametrize("declared", ["label", "vendor:model", "other"])
def test_an_imported_variant_may_be_declared_under_any_of_its_names(declared):
    models = {declared: Ancestry(family="f", aliases=["vendor:model"] * (declared == "other"))}
    world = Lineage(models, same_model={"label": "vendor:model", "grader": "vendor:model"})
    assert world.link("grader", "label").relation == "self"
    assert world.is_stated("grader")
