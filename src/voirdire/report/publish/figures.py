"""A report's charts as SVG figures, for Python, `export` and the page's download links."""

import base64
import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from voirdire.errors import InputError, StoreError, did_you_mean
from voirdire.report.overview import Overview
from voirdire.report.publish.charts import CHARTS, chart, source
from voirdire.report.publish.checksum import is_unedited, with_checksum
from voirdire.report.publish.svg import draw


@dataclass(frozen=True)
class Figure:
    """A standalone chart. It shows itself in a notebook."""

    name: str
    svg: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the SVG file. It replaces only a figure of voirdire's that nobody has edited."""
        file = Path(path).expanduser()
        if file.suffix.lower() != ".svg":
            raise InputError(f"{file}: a figure is SVG, so its name must end in .svg.")
        try:
            if file.exists() and not is_unedited(file.read_bytes(), "svg"):
                raise InputError(
                    f"{file} exists, and voirdire did not write it, or it was changed since. "
                    "Move it away, or give another name."
                )
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(with_checksum(self.svg, "svg"))
        except OSError as error:
            raise StoreError(f"cannot write {file}: {error.strerror}.") from None

    def _repr_svg_(self) -> str:
        return self.svg


def figures(overview: Overview) -> dict[str, Figure]:
    """Return each figure that the report has the estimates for."""
    return {name: found for name in CHARTS if (found := _drawn(overview, name))}


def figure(overview: Overview, name: str, top: int | None = None) -> Figure:
    """Return one figure, with only its first `top` rows if that is given."""
    if name not in CHARTS:
        raise InputError(f"there is no figure {name!r}. {did_you_mean(name, CHARTS)}")
    if top is not None and top < 1:
        raise InputError(f"`top` is {top}. A figure needs at least one row.")
    if found := _drawn(overview, name, top):
        return found
    raise InputError(f"the report has no estimates for the figure {name!r}.")


def figure_url(overview: Overview, name: str) -> str:
    """Return a data URL that holds the figure's file, or an empty string if there is no figure."""
    if (found := _drawn(overview, name)) is None:
        return ""
    return f"data:image/svg+xml;base64,{base64.b64encode(with_checksum(found.svg, 'svg')).decode()}"


def _drawn(overview: Overview, name: str, top: int | None = None) -> Figure | None:
    if (found := chart(overview, name)) is None:
        return None
    return Figure(name, draw(replace(found, top=top or found.top), source(overview)))
