"""A table as LaTeX with booktabs, to be read into a paper with \\input."""

import re
import unicodedata

from psysim.plotting import printed_width
from psysim.report.grid import Cell, Grid

_LONG = 45  # rows, past which a table breaks over pages
_LINE = 85  # characters of \small type in the width of a page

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
        "−": "$-$",
        "×": r"$\times$",
        "±": r"$\pm$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "≈": r"$\approx$",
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
    stub_widths = [
        max(printed_width(text) for text in (head, *(row.stub[at] for row in grid.rows)))
        for at, head in enumerate(grid.stubs)
    ]
    width = sum(stub_widths) + 2 * len(stub_widths)
    for heads, cells in zip(grid.columns, grid.cells_by_column(), strict=True):
        width += 2 + max(
            printed_width(heads[-1]), *(len(cell.value + cell.after) for cell in cells)
        )
    wide = width > _LINE

    label = re.sub(r"[\W_]", "-", grid.name)
    caption = rf"\caption{{{escape(grid.caption)}}}\label{{tab:{label}}}"
    head, body = [r"\toprule", *_head(grid), r"\midrule"], _body(grid)
    layout = "l" * len(grid.stubs) + "r@{}l" * len(grid.columns)
    notes = escape(" ".join(grid.notes))
    note = [rf"\noindent{{\footnotesize\emph{{Note.}} {notes}\par}}"] if notes else []
    if not grid.columns or len(grid.rows) > _LONG:
        packages = "booktabs, longtable"
        if wide and not grid.columns:
            layout = _paragraphs(stub_widths)
        lines = [
            r"\begingroup"
            + (r"\scriptsize" if wide else r"\small")
            + r"\setlength{\tabcolsep}{3pt}",
            rf"\begin{{longtable}}{{{layout}}}",
            *[caption + r"\\", *head, r"\endfirsthead", *head, r"\endhead"],
            *[*body, r"\bottomrule", r"\end{longtable}", r"\endgroup", *note],
        ]
    else:
        packages = "booktabs, graphicx" if wide else "booktabs"
        tabular = [
            rf"\begin{{tabular}}{{{layout}}}",
            *head,
            *body,
            r"\bottomrule",
            r"\end{tabular}",
        ]
        if wide:
            tabular = [r"\resizebox{\linewidth}{!}{%", *tabular, "}"]
        lines = [
            *[r"\begin{table}[htbp]", r"\centering\small", caption, r"\smallskip", *tabular],
            *[r"\par\smallskip\raggedright", *note, r"\end{table}"],
        ]
    text = "\n".join(lines)
    if printed_width(text) > len(text):
        packages += ", xeCJK"
    return f"% Needs \\usepackage{{{packages}}}\n{text}\n"


def _paragraphs(widths: list[int]) -> str:
    """Share the line among columns of text: short ones get what they need, long ones the rest."""
    shares = [min(width, (12 * width) ** 0.5) + 3 for width in widths]
    return "".join(rf"p{{\dimexpr{share / sum(shares):.3f}\linewidth-7pt}}" for share in shares)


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
    return [*lines, _line([*map(escape, grid.stubs), *(_spanning(*head) for head in lowest)])]


def _spanning(text: str, span: int) -> str:
    return rf"\multicolumn{{{2 * span}}}{{c}}{{{escape(text)}}}"


def _body(grid: Grid) -> list[str]:
    lines: list[str] = []
    decimals, width = grid.decimals(), len(grid.stubs) + 2 * len(grid.columns)
    for title, opens_group, row in grid.printed_rows():
        if lines and (title or opens_group or not grid.columns):
            lines.append(r"\addlinespace")
        if title:
            lines.append(_line([rf"\multicolumn{{{width}}}{{l}}{{\textbf{{{escape(title)}}}}}"]))
        texts = [
            escape(text) if grid.columns else rf"\raggedright {escape(text)}" for text in row.stub
        ]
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
    # \raggedright takes over \\ in a paragraph column.
    return " & ".join(texts) + (r" \tabularnewline" if texts[-1].startswith(r"\ragged") else r" \\")
