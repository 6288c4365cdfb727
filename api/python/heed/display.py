"""Results that draw themselves in a notebook."""

import os
from collections.abc import Iterable
from pathlib import Path

from . import _core
from ._arrays import ArrayLike, as_array
from ._options import StrPath


class Listing(str):
    """A program's text. At a prompt it shows as itself, without quotes or escapes."""

    def __repr__(self) -> str:
        return str(self)


class HeatMap:
    """A picture of attention weights. A notebook shows it; elsewhere, `save` it."""

    def __init__(self, svg: str):
        self.svg = svg

    def _repr_svg_(self) -> str:
        return self.svg

    def save(self, path: StrPath) -> None:
        """Writes an SVG file."""
        _core.require_outside_runs(os.fsdecode(path))
        Path(path).write_text(self.svg, "utf-8")


def heat_map(
    weights: ArrayLike,
    rows: Iterable[object] = (),
    columns: Iterable[object] = (),
    title: str = "attention",
) -> HeatMap:
    """Draws one example's weights, from 0 to 1, of shape [rows, columns] or [rows, columns, heads].

    Rows and columns beyond the given labels are taken for padding, and left out.
    """
    labels = [[str(label) for label in side] for side in (rows, columns)]
    return HeatMap(_core.heat_map(title, as_array(weights), labels[0], labels[1]))
