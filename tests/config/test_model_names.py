import pytest

from voirdire.analysis.findings.lineage_warnings import lineage_warnings
from voirdire.config.lineage import Lineage
from voirdire.config.model_names import family_and_series, likely_base, lookalike
from voirdire.config.sweep import Ancestry

NOT_PLAIN = """gpt-j-6b gpt4all gpt4all-13b-snoozy gpt-neox-20b gpt2 gpt-sw3 phind-34b human
gpt4-x-alpaca alpaca-gpt4 claude2-alpaca-13b DeepSeek-R1-Distill-Llama-70B llama3-8b-distill-gpt4
vicuna-13b ft:gpt-4o:acme::1 NousResearch/Hermes-3-Llama-3.1-8B"""


@pytest.mark.parametrize(
    ("name", "family", "series"),
    [
        ("openai/gpt-4o-mini-2024-07-18", "gpt", "gpt-4"),
        ("gpt4_1106_preview", "gpt", "gpt-4"),
        ("gpt35_turbo_instruct", "gpt", "gpt-3"),
        ("openai:o3-mini", "gpt", None),
        ("us.anthropic.claude-3-5-sonnet-20240620-v1:0", "claude", "claude-3"),
        ("claude-sonnet-4-5", "claude", "claude-4"),
        ("meta-llama/Meta-Llama-3.1-70B-Instruct", "llama", "llama-3"),
        ("ollama:llama3:8b", "llama", "llama-3"),
        ("llama-7b", "llama", None),
        ("gemma-2b-it", "gemma", None),
        ("gemma-2-9b-it", "gemma", "gemma-2"),
        ("Qwen2.5-72B", "qwen", "qwen-2"),
        ("Qwen-1.8B", "qwen", None),
        ("Yi-34B-Chat", "yi", None),
        ("deepseek-v3", "deepseek", "deepseek-3"),
        ("Mixtral-8x7B", "mistral", None),
        ("gemma_3_27b_it", "gemma", "gemma-3"),
        ("Gemma 3n 4B", "gemma", "gemma-3"),
        ("gpt_120b_oss", "gpt", None),
        ("Claude Opus 4.5", "claude", "claude-4"),
        ("weighted_alpaca_eval_gpt4_turbo", "gpt", "gpt-4"),
        *((name, None, None) for name in NOT_PLAIN.split()),
    ],
)
def test_a_name_suggests_a_family_and_a_series(name, family, series):
    assert family_and_series(name) == (family, series)


def test_only_a_mark_of_tuning_suggests_a_base():
    names = ["gpt-4o", "gemma-2-9b", "gemma-2-9b-it"]
    assert likely_base("gemma-2-9b-it-SimPO", names) == "gemma-2-9b-it"
    assert likely_base("ft:gpt-4o:acme::1", names) == "gpt-4o"
    assert likely_base("gpt-4o-mini", names) is None


@pytest.mark.parametrize(
    ("name", "declared"),
    [
        ("gpt-4o-2024-08-06", "gpt-4o"),
        ("openai:chat:GPT-4o", "gpt-4o"),
        ("openrouter/openai/gpt-4o-mini", "gpt-4o-mini"),
        ("anthropic.claude-3-5-sonnet-20240620-v1:0", "claude-3.5-sonnet"),
        ("claude-3-5-sonnet@20240620", "claude-3.5-sonnet"),
        ("gpt-4", None),
        ("ft:gpt-4o:acme::1", None),
        ("step-2000", None),
    ],
)
def test_a_dated_or_prefixed_name_looks_like_its_model(name, declared):
    assert lookalike(name, ["gpt-4o", "gpt-4o-mini", "claude-3.5-sonnet", "step-1000"]) == declared


def test_a_lookalike_is_suggested_and_never_applied():
    lineage = Lineage({"gpt-4o": Ancestry(family="gpt"), "blank": Ancestry()})
    *_, blank, suggestion = lineage_warnings(lineage, ["gpt-4o"], ["gpt-4o-2024-08-06", "blank"])
    assert "Nothing is stated about the origin of blank," in blank
    assert "Did you mean 'gpt-4o'?" in suggestion
    assert lineage.link("gpt-4o-2024-08-06", "gpt-4o").relation == "family"
