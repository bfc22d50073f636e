"""A watch's folder: its state, its page, and an ordinary sweep's folder for each round."""

import os
from contextlib import suppress

from pydantic import ValidationError

from voirdire.analysis.sweep_folders import stored_report
from voirdire.errors import InputError, StoreError
from voirdire.metrics.exposition import watch_exposition
from voirdire.report.comparison import Change, Comparison
from voirdire.report.files import REPORT_FILES, write_report
from voirdire.report.model import Report
from voirdire.report.row_filters import where
from voirdire.report.watch import Round, Watch
from voirdire.store.json_files import read_json_file, write_json_file
from voirdire.store.output import WATCH_FILE, is_run_folder, round_folder, sweep_id
from voirdire.store.results import has_snapshot
from voirdire.store.storage import Storage

_METRICS_FILE = "metrics.prom"
_IF_DAMAGED = "Restore it, or give another --out. Each round's replies and report are in rounds/."


class WatchFolder:
    """watch.json is written last, so a round counts once that says so, and never before."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.storage = Storage(location)

    def check(self) -> None:
        """Raise InputError if a watch here would replace anything but a watch's own files."""
        folder = self.storage
        if not folder.has_own(WATCH_FILE) and (is_run_folder(folder) or has_snapshot(folder)):
            raise InputError(
                f"{folder.location} has the results of a sweep or an analysis. Give the watch a "
                "folder of its own with --out."
            )
        self.stored()
        folder.check_replaceable([*REPORT_FILES, _METRICS_FILE, "rounds/", "texts/"])

    def stored(self) -> Watch | None:
        if not (fields := read_json_file(self.storage, WATCH_FILE, _IF_DAMAGED)):
            return None
        try:
            return Watch.model_validate(fields)
        except ValidationError:
            place = f"{self.storage.location}/{WATCH_FILE}"
            raise StoreError(f"{place} is damaged. {_IF_DAMAGED}") from None

    def state(self, name: str) -> Watch:
        """The stored state, or that of a new watch of the sweep with this name."""
        return self.stored() or Watch(id=sweep_id(name, self.storage.location))

    def save(self, watch: Watch) -> None:
        self.storage.write(_METRICS_FILE, watch_exposition(watch))
        write_json_file(self.storage, WATCH_FILE, **watch.model_dump(mode="json"))

    @property
    def texts(self) -> str:
        """The cache of the items, responses and labels that models wrote for the first round."""
        return self.storage.address_of("texts")

    def round(self, number: int) -> Storage:
        return round_folder(self.storage, number)

    def prepare_round(self, number: int) -> None:
        """Give a new round the last one's settings from preflight and its count of requests."""
        last, new = self.round(number - 1), self.round(number)
        counts = (f"daily_counts/{name}" for name in last.names("daily_counts"))
        for name in "preflight.json", *counts:
            if last.has_own(name) and not new.has_own(name):
                new.write(name, last.read(name) or b"")

    def record_round(self, ended: Round) -> None:
        write_json_file(self.round(ended.number), "round.json", **ended.model_dump(mode="json"))

    def unchanged_rows(self, past: Round) -> list[Change]:
        """A round's comparison of the judges that it found unchanged. Users may prune rounds."""
        judges = {reading.judge for reading in where(past.readings, outcome="unchanged")}
        with suppress(ValidationError):
            stored = self.round(past.number).read("comparison.json") or b""
            changes = Comparison.model_validate_json(stored).changes
            return [row for row in changes if row.judge in judges]
        return []

    def publish(self, watch: Watch, latest: Report | None = None) -> Report:
        """Store the state, and the report of the last complete round with the history in it."""
        shown = watch.reported
        is_at_hand = latest is not None and shown.number == watch.rounds[-1].number
        report = latest if latest and is_at_hand else stored_report(self.round(shown.number))
        assert report.run is not None
        report = report.model_copy(update={"run": report.run.model_copy(update={"watch": watch})})
        write_report(report, self.storage.write)
        self.save(watch)
        return report
