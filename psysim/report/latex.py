"""A table as LaTeX with booktabs, to be read into a paper with \\input."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from math import ceil

from psysim.plotting import printed_width, wrap
from psysim.report.grid import Cell, Grid

# What one piece of a table may hold, on the narrow page of LaTeX's own article class.
_WIDTH = 110  # characters, which shrink \small type by about a fifth
_HEIGHT = 38  # lines
_STUB, _HEAD, _TITLE = 24, 18, 70  # characters in a line of a label

_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After \\ or a rule, a bracket or star would be read as an argument.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "†": r"$^\dagger$",
        "‡": r"$^\ddagger$",
        "§": r"$^\S$",
        "−": "$-$",
        "×": r"$\times$",
        "±": r"$\pm$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "≈": r"$\approx$",
        "≠": r"$\neq$",
        "→": r"$\to$",
        "∞": r"$\infty$",
        "²": "$^2$",
    }
    # LaTeX's text fonts have no Greek.
    | {
        letter: "$\\{}$".format(
            (str.title if letter.isupper() else str.lower)(
                unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
            )
        )
        for letter in _GREEK
    }
)


def escape(text: str) -> str:
    r"""Return text that LaTeX prints as it stands.

    >>> print(escape("50% of δ_1--2"))
    50\% of $\delta$\_1-{}-2
    """
    return re.sub("-(?=-)", "-{}", " ".join(text.split()).translate(_ESCAPES))


def to_latex(grid: Grid) -> str:
    label = re.sub(r"[\W_]", "-", grid.name)
    caption = rf"\caption{{{escape(grid.caption)}}}\label{{tab:{label}}}"
    notes = escape(" ".join(grid.notes))
    note = [rf"\noindent{{\footnotesize\emph{{Note.}} {notes}\par}}"] if notes else []
    if not grid.columns:
        packages, lines = "longtable", [*_running_text(grid, caption), *note]
    elif len(pieces := list(map(_tabular, _pieces(grid)))) == 1:
        packages = "graphicx"
        lines = [r"\begin{table}[htbp]", r"\centering", caption, r"\smallskip", *pieces]
        lines += [r"\par\smallskip\raggedright", *note, r"\end{table}"]
    else:
        packages = "graphicx, longtable"
        lines = [r"\begin{longtable}{@{}c@{}}", rf"{caption}\\ \endfirsthead"]
        lines += [r"\caption[]{(continued)}\\ \endhead", "\\\\ \\addlinespace[2ex]\n".join(pieces)]
        lines += [r"\end{longtable}", *note]
    text = "\n".join(lines)
    if printed_width(text) > len(text):
        packages += ", xeCJK"
    return f"% Needs \\usepackage{{booktabs, {packages}}}\n{text}\n"


def _pieces(grid: Grid) -> Iterator[Grid]:
    """Cut a table into pieces that fit a page, each with its own heads and stubs."""
    stubs = sum(min(width, _STUB) + 2 for width in _stub_widths(grid))
    widths = [
        2
        + max(
            min(printed_width(heads[-1]), _HEAD), *(len(each.value + each.after) for each in cells)
        )
        for heads, cells in zip(grid.columns, grid.cells_by_column(), strict=True)
    ]
    across = len(widths)
    if stubs + sum(widths) > _WIDTH:
        across = max(2, (_WIDTH - stubs) // max(widths))
        spans = (heads[0][1] for heads in grid.head_rows())
        group = next(span for span in spans if span <= across)  # columns under one head
        across = group * ceil(len(widths) / ceil(len(widths) / (across // group * group)) / group)

    heights = [
        max(len(_lines(text, _STUB)) for text in row.stub) + bool(title) + opens_group / 2
        for title, opens_group, row in grid.printed_rows()
    ]
    even, used, tops = sum(heights) / ceil(sum(heights) / _HEIGHT), 0.0, [0]
    for place, (row, height) in enumerate(zip(grid.rows, heights, strict=True)):
        if used >= even and not row.published:
            tops.append(place)
            used = 0
        used += height

    for left in range(0, len(widths), across):
        kept = slice(left, left + across)
        for top, bottom in zip(tops, [*tops[1:], None], strict=True):
            rows = [row._replace(cells=row.cells[kept]) for row in grid.rows[top:bottom]]
            yield replace(grid, columns=grid.columns[kept], rows=rows)


def _stub_widths(grid: Grid) -> list[int]:
    columns = zip(grid.stubs, *(row.stub for row in grid.rows), strict=True)
    return [max(map(printed_width, texts)) for texts in columns]


def _tabular(grid: Grid) -> str:
    """Return a table of numbers, which shrinks only if it is wider than the line."""
    layout = "l" * len(grid.stubs) + "r@{}l" * len(grid.columns)
    return "\n".join(
        [
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            rf"\small\setlength{{\tabcolsep}}{{4pt}}\begin{{tabular}}{{{layout}}}",
            *[r"\toprule", *_head(grid), r"\midrule", *_body(grid), r"\bottomrule"],
            r"\end{tabular}}",
        ]
    )


def _running_text(grid: Grid, caption: str) -> list[str]:
    """Share the line among columns of text: short ones get what they need, long ones the rest."""

    def line(texts: tuple[str, ...] | list[str]) -> str:
        # \raggedright takes over \\ in a paragraph column.
        return (
            " & ".join(rf"\raggedright {_breakable(text)}" for text in texts) + r" \tabularnewline"
        )

    shares = [min(width, (6 * width) ** 0.5 + 2) + 2 for width in _stub_widths(grid)]
    layout = "".join(rf"p{{\dimexpr{share / sum(shares):.3f}\linewidth-7pt}}" for share in shares)
    head = [r"\toprule", line(grid.stubs), r"\midrule"]
    size = r"\scriptsize" if len(shares) > 5 else r"\small"
    return [
        rf"\begingroup{size}\setlength{{\tabcolsep}}{{3pt}}",
        rf"\begin{{longtable}}{{{layout}}}",
        *[caption + r"\\", *head, r"\endfirsthead", *head, r"\endhead"],
        " \\addlinespace\n".join(line(row.stub) for row in grid.rows),
        *[r"\bottomrule", r"\end{longtable}", r"\endgroup"],
    ]


def _breakable(text: str) -> str:
    """Let a word that no column could hold, such as a path, break anywhere."""
    words = (list(word) if len(word) > 16 and word.isascii() else [word] for word in text.split())
    return " ".join(r"\allowbreak{}".join(map(escape, parts)) for parts in words)


def _lines(text: str, width: int) -> list[str]:
    return [text] if printed_width(text) <= width else wrap(text, width).split("\n")


def _label(text: str, width: int, level: str = "t", align: str = "l") -> str:
    lines = list(map(escape, _lines(text, width)))
    stacked = r"\\".join(lines)
    if not lines[1:]:
        return stacked
    return rf"\begin{{tabular}}[{level}]{{@{{}}{align}@{{}}}}{stacked}\end{{tabular}}"


def _head(grid: Grid) -> list[str]:
    lines = []
    *spanners, lowest = grid.head_rows()
    for heads in spanners:
        lines.append(_line([""] * len(grid.stubs) + [_spanning(*head) for head in heads]))
        rules, first = [], len(grid.stubs) + 1
        for text, span in heads:
            rules += [rf"\cmidrule(lr){{{first}-{first + 2 * span - 1}}}"] * bool(text)
            first += 2 * span
        lines.append("".join(rules))
    stubs = [_label(text, _STUB, "b") for text in grid.stubs]
    return [*lines, _line([*stubs, *(_spanning(*head) for head in lowest)])]


def _spanning(text: str, span: int) -> str:
    return rf"\multicolumn{{{2 * span}}}{{c}}{{{_label(text, _HEAD * span, 'b', 'c')}}}"


def _body(grid: Grid) -> list[str]:
    lines: list[str] = []
    decimals, width = grid.decimals(), len(grid.stubs) + 2 * len(grid.columns)
    for title, opens_group, row in grid.printed_rows():
        if lines and (title or opens_group):
            lines.append(r"\addlinespace")
        if title:
            bold = rf"\textbf{{{_label(title, _TITLE)}}}"
            lines.append(_line([rf"\multicolumn{{{width}}}{{l}}{{{bold}}}"]))
        texts = [_label(text, _STUB) for text in row.stub]
        for cell, places in zip(row.cells, decimals, strict=True):
            texts += _number(cell, places)
        lines.append(
            _line([rf"\emph{{{text}}}" if text and row.published else text for text in texts])
        )
    return lines


def _number(cell: Cell, decimals: int) -> list[str]:
    value = re.sub("^-", "$-$", cell.value).replace("—", "---")
    if padding := cell.padding(decimals, ".", "0"):
        value += rf"\phantom{{{padding}}}"
    return [value, cell.after.translate(_ESCAPES).replace(" ", "~")]


def _line(texts: list[str]) -> str:
    return " & ".join(texts) + r" \\"
