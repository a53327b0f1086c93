"""A table as LaTeX with booktabs and longtable, to be read into a paper with \\input."""

import re
import unicodedata
from dataclasses import replace
from math import ceil

from psysim.report.figures.style import printed_width
from psysim.report.tables.grid import PrintedTable, TableCell

# Widths are counted in digits of the table's type, and \tabcolsep is set to one digit.
_LINE = 81  # the narrow page of LaTeX's own article class
_GAP = 2  # between columns
_WIDEST_HEAD = 12
_SHORT = 20  # rows of numbers, which stay on one page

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


def to_latex(table: PrintedTable) -> str:
    """Return a longtable, which LaTeX breaks into pages, or several if the table is too wide."""
    label = re.sub(r"[\W_]", "-", table.name)
    caption = rf"\caption{{{escape(table.caption)}}}\label{{tab:{label}}} \\"
    continued = r"\caption[]{(continued)} \\"
    stubs, columns = _stub_widths(table), _column_widths(table)
    across = _columns_across(table, columns, room=_LINE - sum(stubs) - _GAP * len(stubs))
    lines = [r"\begingroup\footnotesize\settowidth{\tabcolsep}{0}\setlength{\LTpost}{4pt}"]
    for left in range(0, len(columns) or 1, across):
        kept = slice(left, left + across)
        rows = [row._replace(cells=row.cells[kept]) for row in table.rows]
        part = replace(table, columns=table.columns[kept], rows=rows)
        head = [r"\toprule", *_head(part, stubs, columns[kept]), r"\midrule"]
        lines += [r"\addtocounter{table}{-1}"] * (left > 0)  # all parts have one number
        lines.append(rf"\begin{{longtable}}{{{_layout(part, stubs, columns[kept])}}}")
        # An unprinted row tells longtable the columns' widths before the heads that span them.
        lines.append("&" * (len(stubs) + 2 * len(part.columns) - 1) + r"\kill")
        lines += [continued if left else caption, *head, r"\endfirsthead"]
        lines += [continued, *head, r"\endhead", r"\bottomrule", r"\endfoot"]
        lines += [*_body(part, stubs, columns[kept]), r"\end{longtable}"]
    if table.notes:
        lines.append(rf"\noindent\raggedright\emph{{Note.}} {escape(' '.join(table.notes))}\par")
    text = "\n".join([*lines, r"\endgroup\bigskip"])
    chinese = printed_width(text) > len(text)
    return f"% Needs \\usepackage{{array, booktabs, longtable{', xeCJK' * chinese}}}\n{text}\n"


def _width(text: str) -> float:
    """Estimate the width of text. A digit counts 1, broad letters more and punctuation less."""
    broad, narrow = len(re.findall(r"[A-Zmw%&@]", text)), len(re.findall(r"[ .,()\[\]il]", text))
    return printed_width(text) + 0.6 * broad - 0.35 * narrow


def _length(width: float) -> str:
    return rf"{width:.2f}\tabcolsep"


def _stub_widths(table: PrintedTable) -> list[float]:
    """Share out the room for columns of text: short ones get all they need, and long ones wrap."""
    room = (_LINE / 2 if table.columns else _LINE) - _GAP * len(table.stubs)
    columns = [set(texts) for texts in zip(table.stubs, *(r.stub for r in table.rows), strict=True)]
    needs = [max(map(_width, texts)) + 0.5 for texts in columns]
    words = [max(map(_width, " ".join(texts).split(" "))) + 0.5 for texts in columns]
    widths, scale = needs, max(needs) ** 0.5
    while sum(widths) > max(room, 3 * len(widths)):
        scale *= 0.97
        pairs = zip(needs, words, strict=True)
        widths = [min(need, max(scale * need**0.5, min(word, 5 * scale))) for need, word in pairs]
    return widths


def _number_widths(cells: tuple[TableCell, ...]) -> tuple[float, float]:
    """Return the widths of a column's values, aligned on the point, and of what follows them."""
    whole = max(map(_width, {cell.value.partition(".")[0] for cell in cells}))
    decimals = max(cell.decimals for cell in cells)
    return whole + 0.6 + decimals, max(map(_width, {cell.after for cell in cells}))


def _column_widths(table: PrintedTable) -> list[float]:
    heads = (min(max(map(_width, texts)) + 0.5, _WIDEST_HEAD) for texts in table.columns)
    numbers = (sum(_number_widths(cells)) for cells in table.cells_by_column())
    return list(map(max, heads, numbers))


def _layout(table: PrintedTable, stubs: list[float], columns: list[float]) -> str:
    """Give every column a fixed width, so that one run of LaTeX aligns all pages."""
    layout = [rf">{{\raggedright\arraybackslash}}p{{{_length(width)}}}" for width in stubs]
    for width, cells in zip(columns, table.cells_by_column(), strict=True):
        value, after = _number_widths(cells)
        left = (width + value - after) / 2
        layout.append(f"w{{r}}{{{_length(left)}}}@{{}}w{{l}}{{{_length(width - left)}}}")
    return " ".join(layout)


def _columns_across(table: PrintedTable, widths: list[float], room: float) -> int:
    """Return how many columns go in a part, keeping together those under one head."""
    if sum(widths) + _GAP * len(widths) <= room or not widths:
        return len(widths) or 1
    most = max(1, int(room / (max(widths) + _GAP)))
    group = next((line[0][1] for line in table.head_rows() if line[0][1] <= most), 1)
    groups = ceil(len(widths) / group)
    return group * ceil(groups / ceil(groups / (most // group)))


def _wrapping(text: str, width: float) -> str:
    """Escape text, and let a word that is wider than its column, such as a path, break anywhere."""
    words = (
        [*word] if _width(word) > width and word.isascii() else [word] for word in text.split()
    )
    return " ".join(r"\allowbreak{}".join(map(escape, parts)) for parts in words)


def _box(text: str, width: float, style: str, span: int = 1) -> str:
    paragraph = rf"\parbox[b]{{{_length(width)}}}{{{style}\strut {_wrapping(text, width)}\strut}}"
    return rf"\multicolumn{{{span}}}{{c}}{{{paragraph}}}"


def _head(table: PrintedTable, stubs: list[float], columns: list[float]) -> list[str]:
    lines = []
    for depth, heads in enumerate(table.head_rows(), start=1 - len(table.head_rows())):
        is_lowest = depth == 0
        pairs = zip(table.stubs, stubs, strict=True)
        texts = [_box(text, width, r"\raggedright") if is_lowest else "" for text, width in pairs]
        rules, first = "", 0
        for text, span in heads:
            width = sum(columns[first : first + span]) + _GAP * (span - 1)
            texts.append(_box(text, width, r"\centering", 2 * span))
            if text and not is_lowest:
                start = len(stubs) + 2 * first + 1
                rules += rf"\cmidrule(lr){{{start}-{start + 2 * span - 1}}}"
            first += span
        lines.append(rf"{' & '.join(texts)} \\ {rules}")
    return lines


def _body(table: PrintedTable, stubs: list[float], columns: list[float]) -> list[str]:
    lines: list[str] = []
    decimals, width = table.decimals(), sum(stubs + columns) + _GAP * (len(stubs + columns) - 1)
    for title, opens_group, row in table.printed_rows():
        if lines and (row.published or (columns and len(table.rows) <= _SHORT)):
            lines[-1] += "*"  # forbids a page break
        if lines and (title or opens_group or not columns):
            lines.append(r"\addlinespace")
        if title:
            heading = _box(title, width, r"\raggedright\bfseries", len(stubs) + 2 * len(columns))
            lines.append(rf"{heading} \\*")
        texts = list(map(_wrapping, row.stub, stubs))
        for cell, places in zip(row.cells, decimals, strict=True):
            texts += _number(cell, places)
        if row.published:
            texts = [rf"\emph{{{text}}}" if text else "" for text in texts]
        lines.append(" & ".join(texts) + r" \\")
    return lines


def _number(cell: TableCell, decimals: int) -> list[str]:
    value = re.sub("^-", "$-$", cell.value).replace("—", "---")
    if padding := cell.padding(decimals, ".", "0"):
        value += rf"\phantom{{{padding}}}"
    return [value, cell.after.translate(_ESCAPES).replace(" ", "~")]
