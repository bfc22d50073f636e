"""Reads the fragments of every table from their sources, and merges them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import pyarrow as pa

from voirdire.config.sweep import SPARSE_DESIGNS
from voirdire.errors import InputError
from voirdire.importers.column_mapping import ColumnMapping, listed
from voirdire.importers.context import ImportContext, Importer, LoadState, Pending, Run
from voirdire.importers.criteria import on_one_scale
from voirdire.importers.layout_hints import layout_error
from voirdire.importers.own_labels import OwnLabelsCheck
from voirdire.importers.platforms.exports import LABELS_OF_TRACES, add_exports
from voirdire.importers.platforms.records import Export
from voirdire.importers.registry import detect
from voirdire.importers.runs import add_runs
from voirdire.importers.sources import OpenedTable, Progress, SourceReader, Sources
from voirdire.tables.columns import check_unweighted, labels_responses, missing_columns
from voirdire.tables.crosscheck import distinct, mismatches
from voirdire.tables.extra_columns import extra_column
from voirdire.tables.fragment import TableFragment, read_fragment
from voirdire.tables.merge import merge
from voirdire.tables.raw_table import RawTable
from voirdire.tables.schema import SCHEMAS, TableName, Tables


@dataclass
class TableLoader(LoadState):
    """Loads one or more datasets. `load_tables` describes the arguments."""

    progress: Progress | None = None
    finds_texts: bool = False
    """Whether a sheet of verdicts also gives its texts, as it does for judging."""
    wrote_verdicts: bool = False
    """Whether a sweep wrote some of the verdicts, which are then on their scale already."""
    fragments: list[TableFragment] = field(default_factory=list)
    hashes: dict[str, str] = field(default_factory=dict)
    paths: dict[TableName, list[str]] = field(default_factory=dict)
    """For each table of the last dataset, the paths from which it can be loaded again."""
    designs: set[bytes | None] = field(default_factory=set)
    simulated: set[str] = field(default_factory=set)

    @property
    def needs_texts(self) -> bool:
        return self.for_judging or self.finds_texts

    def add_dataset(
        self, given: Mapping[str, Sources], dataset: str, columns: Mapping[str, str]
    ) -> list[TableFragment]:
        """Read the sources given for each table, or as `data`, and return their fragments."""
        mapping = ColumnMapping(columns)
        reader = SourceReader(
            mapping,
            self.judge,
            self.model,
            self.progress,
            self.hashes,
            self.notes,
            self.needs_texts,
        )
        fragments: list[TableFragment] = []
        pending: list[Pending] = []
        seen, own_labels = set[tuple[str, str]](), OwnLabelsCheck(mapping, self.aliases)
        contents: list[str] = []
        for opened in reader.open(given):
            mapping.mark_used(opened.kind, opened.original)
            opened = self._with_correct_as_label(opened, mapping)
            # A file that is named twice, such as by a glob and by its path, counts once. Another
            # tool's file fills the same tables under any option, unless it is mapped otherwise.
            as_table = opened.identity, opened.kind
            as_import = opened.identity, str(mapping.only_for(opened.kind))
            if not seen.isdisjoint({as_table, as_import}):
                continue
            self.notes += opened.raw.notes
            if importer := _importer(opened):
                context = ImportContext(opened.raw, opened.kind, self, mapping)
                if later := importer.read(context):
                    pending.append(later)
                    context.close()
                read = list(map(self._trimmed, context.fragments()))
                seen.add(as_import)
            elif missing_columns(opened.raw, opened.kind):
                raise layout_error(opened.raw, opened.kind, mapping)
            else:
                seen.add(as_table)
                has_items = any(f.kind == "items" and not f.derived for f in fragments)
                read = list(map(self._trimmed, self._read_own(opened, has_items)))
            own_labels.add(opened, read)
            fragments += read
            contents += [opened.content] * len(read)
        fragments = _marked_as_quoted(fragments, contents)
        fragments += map(self._trimmed, self._read_pending(pending, fragments, mapping))
        if fragments and (unused := mapping.unused()):
            raise InputError(f"{fragments[0].raw.name}: {unused} Correct the mapping.")
        own_labels.check()
        self.notes += own_labels.unread()
        if not self.wrote_verdicts:
            reflected = listed(mapping.of(None).get("lower_is_better", ""))
            fragments = on_one_scale(fragments, reflected, self.notes)
        named = distinct((fragment.table for fragment in fragments), ["dataset"])
        name = named[0] if len(named) == 1 else dataset
        filled = [f.with_column("dataset", f.table["dataset"].fill_null(name)) for f in fragments]
        self.fragments += filled
        self.paths = reader.paths
        return filled

    def tables(self) -> Tables:
        self.notes += (note for fragment in self.fragments for note in fragment.raw.notes)
        merged = {
            k: merge(k, self.fragments, self.notes, self.times_judged, self.for_judging)
            for k in SCHEMAS
        }
        self.notes += mismatches(merged, self.aliases.values())
        for column, name in ("judge", self.judge), ("model", self.model):
            named = distinct(merged.values(), [column]) if name else []
            if name and named and self.aliases.get(name, name) not in named:
                self.notes.append(f"The {column} {name!r} is not used: the files name their own.")
        return Tables(
            **{str(kind): table for kind, table in merged.items()},
            hashes=self.hashes,
            warnings=tuple(dict.fromkeys(self.notes)),
            matched=b"matched" in self.designs,
            sparse=any(design.encode() in self.designs for design in SPARSE_DESIGNS),
            simulated=frozenset(self.simulated),
            same_model=self.same_model,
        )

    def _read_pending(
        self, pending: list[Pending], read: list[TableFragment], mapping: ColumnMapping
    ) -> Iterator[TableFragment]:
        if runs := [each for each in pending if isinstance(each, Run)]:
            stated = [f.table for f in read if f.kind == "items" and not f.derived]
            for context in add_runs(runs, set(distinct(stated, ["item"]))):
                yield from context.fragments()
        if exports := [each for each in pending if isinstance(each, Export)]:
            add_exports(exports, mapping, self)
            for export in exports:
                yield from export.file.fragments()

    def _with_correct_as_label(self, opened: OpenedTable, mapping: ColumnMapping) -> OpenedTable:
        """Read `correct` as the score of labels, and as labels where it comes with no text."""
        raw = opened.raw
        if not raw.has("correct") or not labels_responses(raw):
            return opened
        if opened.kind == "labels":
            is_chosen = raw.has("judge") or "correct" in raw.own_names or not raw.has("score")
            is_label = is_chosen and "score" not in mapping.only_for("labels")
        else:
            is_label = opened.kind == "responses" and not raw.has("text") and not self.for_judging
        if not is_label:
            return opened
        return replace(opened, kind="labels", raw=raw.renamed({"score": "correct"}))

    def _read_own(self, opened: OpenedTable, has_items: bool) -> list[TableFragment]:
        """Read a table that has our columns."""
        raw, kind, aliases = opened.raw, opened.kind, self.aliases
        if kind in ("judgments", "scores", "labels"):
            check_unweighted(raw)
        self._read_metadata(raw, kind)
        if not raw.length:
            # A sweep writes each of its tables, even one that it has nothing for.
            if not raw.is_from_voirdire:
                self.notes.append(f"{raw.name} has no rows.")
            return []
        one_file_for_both = kind == "items" and not missing_columns(raw, "responses")
        fragments = [read_fragment(raw, kind, aliases, one_file_for_both, self.scales)]
        if kind == "labels" and raw.has("annotator"):
            people = pa.array(map(str, raw.values("annotator")), pa.string())
            fragments = [
                replace(f, table=f.table.append_column("annotator", people)) for f in fragments
            ]
        # A response's `messages` may include the response, so any other prompt is preferred.
        needs_messages = self.needs_texts and not has_items and raw.has("messages")
        if kind == "responses" and (raw.has("prompt") or needs_messages):
            # `answer` and `author` are left out, as they may describe the response, not the item.
            kept = list(filter(raw.has, ("dataset", "item", "prompt", "messages", "category")))
            prompts = replace(raw, headers=kept, columns=list(map(raw.column, kept)))
            fragments.append(read_fragment(prompts, "items", aliases, derived=True))
        if self.for_judging and (items := fragments[-1]).kind == "items":
            own = opened.original if opened.original.length == raw.length else raw
            fragments[-1] = items.with_column("extra", extra_column(items.table, own))
        return fragments

    def _trimmed(self, fragment: TableFragment) -> TableFragment:
        """Empty the texts of responses, unless they are kept."""
        if self.keep_texts or fragment.kind != "responses":
            return fragment
        empty = pa.repeat(pa.scalar("", pa.large_string()), len(fragment.table))
        return fragment.with_column("text", empty)

    def _read_metadata(self, raw: RawTable, kind: TableName) -> None:
        """Note what `run` recorded about a table that it wrote."""
        if kind == "judgments":
            self.designs.add(raw.metadata.get(b"voirdire.design"))
        if kind in ("judgments", "scores"):
            self.wrote_verdicts |= raw.is_from_voirdire
            names = raw.metadata.get(b"voirdire.simulated", b"").decode(errors="replace")
            self.simulated |= {self.aliases.get(name, name) for name in names.splitlines()}


def _importer(opened: OpenedTable) -> Importer | None:
    raw = opened.raw
    if not missing_columns(raw, opened.kind):
        return None
    is_by_trace = opened.kind == "labels" and raw.has("trace_id", "score") and not raw.has("item")
    return detect(raw) or (LABELS_OF_TRACES if is_by_trace else None)


def _marked_as_quoted(fragments: list[TableFragment], contents: list[str]) -> list[TableFragment]:
    """A judge's sheet repeats a label or a text on each row that is about that response."""
    held = {(content, each.kind) for content, each in zip(contents, fragments, strict=True)}
    quoting = {"labels": ["scores"], "responses": ["scores", "judgments"]}
    return [
        replace(f, derived=True) if any((c, k) in held for k in quoting.get(f.kind, ())) else f
        for c, f in zip(contents, fragments, strict=True)
    ]
