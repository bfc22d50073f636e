"""Finding the response that each assessment is about, and naming its item and its candidate."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from voirdire.importers.context import LoadState
from voirdire.importers.platforms.records import Assessment, Export, Span, name_in
from voirdire.importers.platforms.texts import request_texts, response_text
from voirdire.importers.runs import item_name, variant_names


@dataclass(slots=True, eq=False)
class Response:
    export: Export
    """The file that has its texts, or else its first assessment."""
    row: int
    unit: str
    """What makes it an answer to the same question as another."""
    experiment: str | Export | None
    model: str | None
    example: str = ""
    question: str | None = None
    prompt: str | None = None
    text: str | None = None
    reference: str | None = None
    judged_by: set[tuple[str | None, str | None]] = field(default_factory=set)
    item: str = ""
    candidate: str = ""


class Traces:
    """The spans of all the files."""

    def __init__(self, exports: Sequence[Export]) -> None:
        self._by_id = {span.id: span for each in exports for span in each.spans if span.id}
        self._spans = defaultdict[str, list[tuple[Export, Span]]](list)
        for export in exports:
            for span in export.spans:
                self._spans[span.trace].append((export, span))

    def trace_of(self, trace: str | None, span: str | None = None) -> str:
        """Return the trace of a span. Some files name a span where others name its trace."""
        known = self._by_id.get(span or "")
        if not known and trace not in self._spans:
            known = self._by_id.get(trace or "")
        return known.trace if known else trace or span or ""

    def spans(self, trace: str | None) -> list[Span]:
        return [span for _, span in self._spans.get(self.trace_of(trace), ())]

    def model(self, trace: str | None) -> str | None:
        """Return the model that a trace called last, since that one wrote the response."""
        calls = [span for span in self.spans(trace) if span.model]
        return max(reversed(calls), key=lambda span: span.start).model if calls else None

    def response(self, export: Export, first: Assessment, trace: str, span: str | None) -> Response:
        """Return the response of a span, or else of its trace's root."""
        spans = self._spans.get(trace, [])
        experiments = (each.experiment for _, each in spans)
        experiment = next(filter(None, experiments), first.experiment)
        found = Response(export, first.row, span or trace, experiment, self.model(trace))
        if spans:
            latest_first = sorted(spans, key=lambda each: each[1].start, reverse=True)
            found.export, own = min(latest_first, key=lambda each: _rank(each[1], span))
            found.row, found.model = own.row, own.model or found.model
            found.experiment = found.export if found.export.is_experiment else experiment
            request = _mapped(found.export, own.row, "prompt") or own.input
            found.prompt, found.question = request_texts(request)
            found.text = response_text(_mapped(found.export, own.row, "text") or own.output)
            found.reference, found.example = response_text(own.reference), own.example or ""
            last = f"row {own.row + 1}" if trace == found.export.own_id(own.row) else found.unit
            found.unit = item_name(found.question or "") or own.example or own.id or last
        places = (export, first.row), (found.export, found.row)
        named = (name_in(_mapped(*place, "model")) for place in places)
        found.model = next(filter(None, named), found.model)
        return found


def name_responses(responses: Sequence[Response], state: LoadState) -> None:
    """Give each response its candidate and item. A question that is asked again is a repeat."""
    candidates = _without_copies(_by_candidate(responses))
    labels = _experiment_labels(group[0] for group, *_ in candidates)
    stems = defaultdict[str, list[int]](list)
    for number, ([first, *_], *_) in enumerate(candidates):
        stems[first.model or state.model or labels[number]].append(number)
    unnamed = [number for number, [[first, *_], *_] in enumerate(candidates) if not first.model]
    if unnamed and not state.model:
        state.notes.append(
            f"The file does not name the model of {labels[unnamed[0]]!r}, which therefore has no "
            "known kin. Name it with --model, or list that name among a model's `aliases`."
        )
    for stem, numbers in stems.items():
        settings = [candidates[n][0][0].export.settings for n in numbers]
        names = variant_names(stem, settings, [labels[n] for n in numbers])
        for number, name in zip(numbers, names, strict=True):
            for group in candidates[number]:
                group[0].export.file.add_variant(name, stem)
                _name_items(group, name)


def _by_candidate(responses: Sequence[Response]) -> list[list[Response]]:
    """A trace that names no model has its experiment's, if that has only one."""
    models = defaultdict[Any, set[str]](set)
    for each in responses:
        models[each.experiment].update(filter(None, [each.model]))
    groups = defaultdict[Any, list[Response]](list)
    for each in responses:
        if len(only := models[each.experiment]) == 1:
            [each.model] = only
        groups[each.experiment, each.model].append(each)
    return list(groups.values())


def _without_copies(groups: list[list[Response]]) -> list[list[list[Response]]]:
    """Join the experiments in which other judges or criteria met the very same responses."""
    joined = defaultdict[Any, list[tuple[set[Any], list[list[Response]]]]](list)
    for group in groups:
        texts = frozenset((each.unit, each.text) for each in group)
        judged_by = set[Any]().union(*(each.judged_by for each in group))
        alike = joined[group[0].model, texts]
        if not (same := next((each for each in alike if each[0].isdisjoint(judged_by)), None)):
            alike.append(same := (set(), []))
        same[0].update(judged_by)
        same[1].append(group)
    return [copies for alike in joined.values() for _, copies in alike]


def _experiment_labels(firsts: Iterable[Response]) -> list[str]:
    """Name an experiment after its file, or its folder where files have one name, or its id."""
    experiments = [(each.experiment, each.export) for each in firsts]
    stems = Counter(export.path().stem for each, export in experiments if each is export)
    labels = []
    for experiment, export in experiments:
        path = export.path()
        if isinstance(experiment, str):
            is_id = not experiment.strip("0123456789abcdefm-")
            labels.append(f"experiment {experiment[:10].rstrip('-')}" if is_id else experiment)
        elif not path.suffix:
            labels.append(f"{export.platform.lower()}-candidate")
        else:
            labels.append(path.parent.name or path.stem if stems[path.stem] > 1 else path.stem)
    return labels


def _name_items(group: list[Response], candidate: str) -> None:
    repeats = Counter[str]()
    for each in sorted(group, key=lambda response: response.example):
        repeats[each.unit] += 1
        each.candidate, count = candidate, repeats[each.unit]
        each.item = each.unit if count == 1 else f"{each.unit}/repeat-{count}"


def _rank(span: Span, wanted: str | None) -> tuple[bool, ...]:
    """A trace's own record, which has no start time, comes before its observations."""
    return span.id != (wanted or ""), span.output is None, not span.is_root, bool(span.start)


def _mapped(export: Export, row: int, column: str) -> Any:
    """Return a cell that the user mapped. A file that is one record has it for all its traces."""
    raw = export.file.source
    is_mapped = column in raw.own_names and raw.has(column)
    return export.file.cell(column, min(row, raw.length - 1)) if is_mapped else None
