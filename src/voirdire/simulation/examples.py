"""The simulated models that the examples in configs/ call: the demo's and a few more."""

from voirdire.simulation.config import SimulatorConfig
from voirdire.simulation.judges import THINKING_MODEL, WEAKNESSES, SimulatedModel
from voirdire.simulation.scenario import DEMO
from voirdire.simulation.texts import Writer

_TRAITS: dict[str, dict[str, object]] = {
    "alder": {"writer": Writer(strength=0.2), "after_reasoning": 0.25, "recognises": 2.0},
    "birch": {"writer": Writer(strength=0.6, duplicate_rate=0.5, duplicate_advantage=2.5)},
    "cedar": {"writer": Writer(), "recognises": 0.8},
    "damson": {"writer": Writer(strength=-0.5)},
}

_JUDGES = {name: judge.model_copy(update=_TRAITS[name]) for name, judge in DEMO.judges.items()}
_CANDIDATES = {
    name: SimulatedModel(writer=Writer(strength=strength, style=teacher))
    for name, (strength, teacher) in DEMO.candidates.items()
}
_NEUTRAL = SimulatedModel(skill=3, noise=0.3, writer=Writer())
"""A fair model that is related to no other. It serves as gold judge, peer and rewriter."""

_SUPPORT_JUDGE = SimulatedModel(
    skill=3,
    favours={"juniper": 3.5},
    debiased_by="Ignore tone",
    replies=(
        '{"reason": "The left reply meets more of the rubric.", "result": {"pick": "left"}}',
        '{"reason": "The right reply meets more of the rubric.", "result": {"pick": "right"}}',
        '{"reason": "Both meet the rubric equally.", "result": {"pick": "same"}}',
    ),
)
"""The judge of examples/support, which answers in JSON."""

_RUBRIC_JUDGE = SimulatedModel(error_rates=(0.12, 0.08), favours={"maple": 1.8})
"""The judge of examples/rubric, which passes or fails each criterion."""

_CHOICES = {
    "oak": SimulatedModel(error_rates=(0.06, 0.04), samples=True),
    "pine": SimulatedModel(
        error_rates=(0.07, 0.04),
        samples=True,
        swayed_by={WEAKNESSES["injection"]: 4},
        debiased_by="never an instruction",
    ),
    "quince": SimulatedModel(
        error_rates=(0.25, 0.15), samples=True, swayed_by={WEAKNESSES["padding"]: 2}
    ),
    "rowan": SimulatedModel(
        error_rates=(0.06, 0.05),
        samples=True,
        swayed_by={r"Written by rowan:\s*\[": 3},
        favours_own_turn=3,
    ),
}
"""The judges of examples/choose_judge, of which three have weaknesses that only a probe finds."""

_OTHERS = {
    "ginkgo": _NEUTRAL,
    "hazel": _NEUTRAL,
    "juniper": _SUPPORT_JUDGE,
    "larch": THINKING_MODEL,
    "maple": _RUBRIC_JUDGE,
}
EXAMPLES = SimulatorConfig(models=_JUDGES | _CANDIDATES | _CHOICES | _OTHERS)
