"""How any result shows itself in a notebook, and draws itself."""

import pkgutil
from typing import TYPE_CHECKING, Any, ClassVar

from losvd.results.tables import as_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS = 12
_MOST_COLUMNS = 9


class Viewable:
    """Gives a result that has a `table`, a `schema` and a `summary()` its view and `plot()`.

    Attributes:
        drawn_by: "module:function" of its usual figure, which takes the result and `figure=`.
            It is a name because figures come after results in the order of imports.
        shown: the columns of its view; by default the first few.
    """

    drawn_by: ClassVar[str]
    shown: ClassVar[tuple[str, ...]] = ()

    def plot(self, *arguments: Any, **options: Any) -> "Figure":
        """Draw the figure that `losvd plot` draws, with pyplot, and return it.

        A fit takes a bin's number for that bin, or names of columns for their maps or profiles.
        """
        from matplotlib import pyplot

        figure = pkgutil.resolve_name(self.drawn_by)(self, *arguments, **options)
        if "figure" not in options:
            # Older versions of pyplot take over a figure only in this way.
            pyplot.figure(FigureClass=lambda *_, **__: figure)  # type: ignore[arg-type]
        return figure

    def _repr_html_(self) -> str:
        result: Any = self
        table = result.table
        if "flags" in table.colnames:
            table = table[table["flags"] != "not_fitted"]
        names = [name for name in self.shown if name in table.colnames]
        names = names or [n for n in table.colnames if not n.endswith("err")][:_MOST_COLUMNS]
        columns = {name: as_text(table[:_MOST_ROWS], name, result.schema, "±") for name in names}
        heads = (f"{name} ({table[name].unit})" if table[name].unit else name for name in names)
        rows = [
            _row("th", heads),
            *(_row("td", row) for row in zip(*columns.values(), strict=True)),
        ]
        stated = getattr(self, "provenance", {}).get("assumptions", {})
        lines = [
            *[f"... and {len(table) - _MOST_ROWS} more rows in .table"] * (len(table) > _MOST_ROWS),
            *(f"{name.capitalize()}: {text}." for name, text in stated.items()),
            result.summary(),
        ]
        text = _escaped("\n".join(lines))
        return (
            # The classes keep a notebook from taking dollar signs for mathematics.
            '<div class="tex2jax_ignore mathjax_ignore">'
            f"<strong>{_escaped(repr(self).strip('<>'))}</strong>"
            f"<table>{''.join(rows)}</table>"
            f'<pre style="white-space: pre-wrap">{text}</pre></div>'
        )


def _escaped(text: str) -> str:
    from xml.sax.saxutils import escape

    return escape(text)


def _row(tag: str, cells: Any) -> str:
    return "<tr>" + "".join(f"<{tag}>{_escaped(cell)}</{tag}>" for cell in cells) + "</tr>"
