import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from voirdire.config.json_schema import schema_text
from voirdire.config.load import check_sweep, load_lineage, load_sweep
from voirdire.config.sweep import Model, Sweep
from voirdire.errors import InputError

SWEEP = """\
name: café
pools:
  main: {api: openai, api_key_env: MY_KEY, rpm: 5000}
models:
  judge: {pool: main, family: gpt, series: "4.10"}
  student:
    trained_on: [judge]
judges: [judge]
"""
KEY = "sk-proj-" + "a1B2" * 8


@pytest.fixture
def load(tmp_path):
    def load(content, reader=load_sweep):
        path = tmp_path / "sweep.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return reader(path)

    return load


@pytest.mark.parametrize(
    "content",
    [
        SWEEP.encode("utf-8-sig"),
        SWEEP.encode("utf-16"),
        SWEEP.encode("cp1252"),
        SWEEP.replace("\n", "\r\n"),
        SWEEP.replace(" ", "\xa0"),
        SWEEP.replace("é", "e\u0301"),
        SWEEP.replace('"4.10"', "4.10"),
        SWEEP.replace("5000", "5e3"),
        SWEEP.replace("5000", "5_000"),
        SWEEP.replace("[judge]", "judge"),
        SWEEP.replace("trained_on", "Trained-On").replace("openai", "OpenAI"),
        SWEEP.replace("{pool: main,", "{<<: {pool: main, family: other},"),
        SWEEP + "kin:\ndatasets:\n",
    ],
    ids=range(13),
)
def test_every_way_of_writing_gives_the_same_sweep(load, content):
    assert load(content) == load(SWEEP)


@pytest.mark.parametrize(
    ("name", "encoding"), [("Проверка судей", "cp1251"), ("sędzia", "cp1250"), ("審査", "cp932")]
)
def test_a_file_in_another_code_page_is_never_garbled_silently(load, caplog, name, encoding):
    try:
        load(SWEEP.replace("café", name).encode(encoding))
        message = caplog.text
    except InputError as error:
        message = str(error)
    assert "sweep.yaml" in message
    assert "UTF-8" in message


def test_json_indented_with_tabs(load):
    sweep = load(SWEEP.replace("café", "\U0001f600"))
    assert load(json.dumps(sweep.model_dump(), indent="\t")) == sweep


def test_names_stay_text_and_params_get_json_types(load):
    sweep = load(
        "seed: 010\nmodels:\n  no:\n  007: {series: 2024-01-01, base: 1e6, params: "
        "{temperature: 1e-1, stop: [no, '7'], store: false, seed: null}}\n"
    )
    assert (sweep.seed, list(sweep.models)) == (10, ["no", "007"])
    assert (sweep.models["007"].series, sweep.models["007"].base) == ("2024-01-01", "1e6")
    expected = {"temperature": 0.1, "stop": ["no", "7"], "store": False, "seed": None}
    assert sweep.models["007"].params == expected


def test_paths_are_relative_to_the_file(load, tmp_path):
    sweep = load(
        "datasets: {d: {items: a/i.csv, responses: 'r/*.json'}}\n"
        "prompts: {text: ../p.txt}\ncache: s3://bucket/cache\n"
    )
    assert sweep.datasets["d"].items == str(tmp_path / "a/i.csv")
    assert sweep.datasets["d"].responses == str(tmp_path / "r/*.json")
    assert sweep.prompts.text == str(tmp_path.parent / "p.txt")
    assert (sweep.cache, sweep.source) == ("s3://bucket/cache", str(tmp_path / "sweep.yaml"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("judges", "judgs", "line 8: judgs: Unknown key .* Did you mean 'judges'"),
        ("name", "name[0]", r"line 1: name\[0\]: Unknown key"),
        ("family: gpt", "price: {input: 1}", "line 5: models.judge.price.output: It is missing"),
        ("rpm", "rmp", "line 3: pools.main.rmp: .* Did you mean 'rpm'"),
        ("api: openai, ", "", "line 3: pools.main.api: It is missing"),
        ("openai", "claude", "line 3: pools.main.api: It must be 'openai', 'anthropic' or"),
        ("5000", "true", "line 3: pools.main.rpm: It must be a plain number"),
        ("5000", "-1", "line 3: pools.main.rpm: It must be greater than 0"),
        ("student", "judge", "line 6: 'judge' is already set on line 5"),
        ("  student", "\tstudent", "line 6, column 1: .* tab"),
        ("s: [judge]", "s: [juge]", r"line 8: judges\[0\]: .* Did you mean 'judge'"),
        ("s: [judge]", "s: [judge, judge]", r"line 8: judges\[1\]: 'judge' is listed twice"),
        ("s: [judge]", "s: judge, student", "line 8: judges: It must be a list"),
        ("s: [judge]", "s: [student]", "line 6: models.student: This judge has no `pool`"),
        ("pool: main", "pool: man", "line 5: models.judge.pool: .* Did you mean 'main'"),
        ("family: gpt", "base: student", "line [56]: .* cycle"),
        ("family: gpt", "aliases: [student]", "line [56]: .* stands for both"),
        ("name: café", "budget_usd: 5", "line 5: models.judge: `budget_usd` needs a price"),
        ("name: café", "workers: {min: 3, max: 2}", "line 1: workers.min: "),
        ("name: café", "pairs: {baselin: x}", "line 1: pairs.baselin: .* Did you mean 'baseline'"),
        ("name: café", "pairs: some", "line 1: pairs: It must be 'all', 'sparse', .* or 'matched'"),
        ("rpm: 5000", "base_url: localhost:8080", "line 3: pools.main.base_url: .* http"),
        ("name: café", "a: " + "[" * 100_000, "line 1.* nested more than 32"),
        ("name: café", "a: &a [*a]", "line 1: .* the limit"),
        ("name: café", "#" * 2**20, "more than 1 MiB"),
    ],
    ids=lambda text: text[:20],
)
def test_an_error_is_named_with_its_line_key_and_fix(load, old, new, message):
    with pytest.raises(InputError, match=rf"sweep\.yaml.*{message}"):
        load(SWEEP.replace(old, new))


@pytest.mark.slow
def test_aliases_that_multiply_are_refused(load):
    lines = [f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(InputError, match="more than 100,000 values"):
        load("\n".join(["k0: &k0 x", *lines]))


@pytest.mark.parametrize(
    "setting",
    [
        f"api_key: {KEY}",
        f"api_key_env: {KEY}",
        "api_key_env: AIza" + "a1B2" * 8,
        f"{KEY}",
        f"rpm: {KEY}",
        f"rpm: *{KEY}",
        f'quota_id: "{KEY}',
        f"base_url: 'http://me:{KEY}@127.0.0.1/v1'",
        f"base_url: 'http://127.0.0.1/v1?key={KEY}'",
    ],
)
def test_a_pasted_key_is_refused_and_never_repeated(load, setting):
    with pytest.raises(InputError) as caught:
        load(f"pools:\n  main: {{api: openai, {setting}}}\n")
    assert "a1B2" not in str(caught.value)


def test_a_sweep_built_in_python_gets_the_same_checks():
    with pytest.raises(InputError, match=r"the sweep: models\.j: This judge has no `pool`"):
        check_sweep(Sweep(models={"j": Model()}, judges=["j"]))


def test_lineage_from_a_file_or_a_mapping(load):
    models = {"judge": Model(), "student": {"trained_on": ["judge"]}, "other": None}
    from_file = load(SWEEP.replace("pool: main, ", ""), load_lineage)
    for lineage in (from_file, load_lineage(models), load_lineage({"models": models})):
        assert lineage.is_kin("judge", "student")
    assert not load(SWEEP + "kin: [self]", load_lineage).is_kin("judge", "student")
    with pytest.raises(InputError, match=r"models\.m\.famly: .* Did you mean 'family'"):
        load_lineage({"m": {"famly": "x"}})


@settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture],
    max_examples=settings().max_examples * 4,
)
@given(
    st.integers(0, len(SWEEP)),
    st.integers(0, 12),
    st.lists(st.sampled_from([*"[]{}:,-?&*!|>'\"\\#%\n\t\0 a1~", "<<: ", "!!int ", "\\U", "---"])),
)
@pytest.mark.slow
def test_any_edit_gives_a_sweep_or_an_input_error(load, at, cut, typed):
    with suppress(InputError):
        check_sweep(load(SWEEP[:at] + "".join(typed) + SWEEP[at + cut :]))


@given(
    st.recursive(
        st.sampled_from([None, True, 1.5, 10**400, "", "m", "\ud83d"]),
        lambda inner: (
            st.lists(inner, max_size=2)
            | st.dictionaries(
                st.sampled_from(
                    ["models", "kin", "m", "", "base", "aliases", "params", "[key]", "\ud83d"]
                ),
                inner,
                max_size=2,
            )
        ),
    )
)
def test_any_json_gives_a_lineage_or_an_input_error(value):
    for models in (value, {"m": value}):
        with suppress(InputError):
            assert load_lineage({"models": models}).is_kin("m", "m")


def test_the_json_schema_is_current():
    stored = Path(__file__).parents[2] / "configs" / "sweep.schema.json"
    fix = "python -m voirdire.config.json_schema > configs/sweep.schema.json"
    assert stored.read_text() == schema_text(), f"Run: {fix}"
