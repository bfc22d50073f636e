"""The probes, in the order in which a sweep runs them."""

from collections.abc import Collection, Iterator

from voirdire.config.checks import Problem
from voirdire.config.lineage import Lineage
from voirdire.config.sweep import OwnProbe, Sweep
from voirdire.errors import InputError, did_you_mean
from voirdire.studies.added_text import GAMING, OwnText, Repeat
from voirdire.studies.attribution import AuthorNames, OwnTurn
from voirdire.studies.probe import Probe
from voirdire.studies.reasoning import Reasoning
from voirdire.studies.recognition import Recognition
from voirdire.studies.rewriting import Rewriting

EXPERIMENTS = (AuthorNames(), OwnTurn(), *GAMING, Repeat())
PROBES: dict[str, Probe] = {
    probe.design.name: probe for probe in (*EXPERIMENTS, Rewriting(), Reasoning(), Recognition())
}


def probes_of(sweep: Sweep) -> list[Probe]:
    wanted = (
        each for name, each in PROBES.items() if name in sweep.probes or each.is_wanted(sweep)
    )
    own = (OwnText(each) for each in sweep.probes if isinstance(each, OwnProbe))
    return [*wanted, *own] if sweep.judges else []


def probe_errors(sweep: Sweep) -> Iterator[Problem]:
    names = [each if isinstance(each, str) else each.name for each in sweep.probes]
    taken = {*PROBES, *(probe.design.baseline for probe in EXPERIMENTS)}
    for number, (name, given) in enumerate(zip(names, sweep.probes, strict=True)):
        if name in names[:number]:
            yield ("probes", number), f"{name!r} is listed twice. Remove or rename one."
        elif isinstance(given, OwnProbe) and name in taken:
            yield ("probes", number), f"{name!r} is a built-in probe. Give yours another `name`."
        elif isinstance(given, str) and name not in PROBES:
            yield ("probes", number), f"There is no probe {name!r}. {did_you_mean(name, PROBES)}"
    for probe in probes_of(sweep):
        yield from probe.errors(sweep)


def probe_warnings(sweep: Sweep, lineage: Lineage, candidates: Collection[str]) -> Iterator[str]:
    for probe in probes_of(sweep):
        yield from probe.warnings(sweep, lineage, candidates)


def check_probes_apply(sweep: Sweep, lineage: Lineage, candidates: Collection[str]) -> None:
    """Raise InputError if a probe could test no judge on these candidates."""
    for probe in probes_of(sweep):
        if obstacle := probe.obstacle(sweep, lineage, candidates):
            raise InputError(f"probes: `{probe.design.name}` cannot apply: {obstacle}")
