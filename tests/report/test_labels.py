"""Users' text stays text in every format, as read back by a program that knows the format."""

import csv
import html
import json
import os
import re
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt

from psysim.report.publish import write_index, write_report
from tests.report.cubes import fail, make_cube

LABELS = ["=1+1", "<img src=x onerror=alert(1)>", "5% & $a_1$ | _b_", r"[*x*] \end{y} ~^#"]
FACTOR, MEASURE, TITLE = "<i>$k$", "=cost_%|&", "</title><script>alert(1)</script> 100% $x$"


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    return found or pytest.skip(f"{names[0]} is not installed")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    claim = {"text": TITLE, "kind": "below", "measure": MEASURE, "value": -9, "remark": LABELS[2]}
    report = {
        "aim": TITLE,
        "assumptions": LABELS,
        "tables": [{"name": "t", "caption": TITLE, "rows": FACTOR, "columns": "n"}],
        "figures": [{"name": "f", "caption": TITLE, "x": "n", "lines": FACTOR}],
        "published": [
            {"measure": MEASURE, "average": "n", "rows": {FACTOR: LABELS[:1]}, "values": 9}
        ],
        "claims": [claim],
    }
    failure = {
        "error": TITLE,
        "traceback": TITLE,
        "count": 1,
        "cell": {FACTOR: LABELS[1]},
        "replication": 0,
    }
    factors, measures = {FACTOR: LABELS, "n": list(range(9))}, {MEASURE: lambda c, s, own: own}
    cube = make_cube(factors, measures, report=report, title=TITLE, failures=[failure])
    fail(cube, {FACTOR: LABELS[1], "n": 0, "replication": 0})
    folder = tmp_path_factory.mktemp("results") / "study #1"
    write_report(cube, folder)
    write_index(folder.parent)
    return folder


def test_csv(folder):
    for file in folder.rglob("*.csv"):
        with file.open(encoding="utf-8-sig", newline="") as lines:
            cells = [cell for row in csv.reader(lines) for cell in row]
        assert not any(cell.startswith("=") for cell in cells), file
        if file.stem in ("t", "summary", "replications"):
            assert {"'=1+1", *LABELS[1:]} <= set(cells)


def test_markdown(folder):
    def rendered(file):
        return (
            MarkdownIt().enable(["table", "strikethrough"]).render(file.read_text(encoding="utf-8"))
        )

    cells = re.findall(r"<td>([^<]*)</td>", rendered(folder / "tables" / "t.md"))
    assert list(map(html.unescape, cells)) == LABELS
    for file in folder.parent.rglob("*.md"):
        assert not re.search("<(img|script|i)\\b", rendered(file)), file
    assert TITLE in html.unescape(rendered(folder.parent / "README.md"))


def text_of(pdf):
    return subprocess.check_output([program("pdftotext"), "-raw", pdf, "-"], encoding="utf-8")


def test_figures(folder):
    text = text_of(folder / "figures" / "f.pdf")
    assert all(label in text for label in (*LABELS, FACTOR, MEASURE))


def test_latex(folder, tmp_path):
    tables = "".join(file.read_text(encoding="utf-8") for file in folder.glob("tables/*.tex"))
    preamble = r"\documentclass{article}\usepackage{booktabs,longtable,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{preamble}\n{tables}\\end{{document}}", encoding="utf-8")
    command = [program("xelatex"), "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout
    assert "Missing character" not in (tmp_path / "paper.log").read_text(errors="replace")
    text = "".join(text_of(tmp_path / "paper.pdf").split())
    assert all("".join(label.split()) in text for label in (*LABELS, TITLE))


# The pages allow no script, so another page holds each in a frame and measures it.
PROBE = """<body><script>
const found = [];
for (const [source, width] of %s) {
  const frame = Object.assign(document.createElement("iframe"), {src: source, width, height: 800});
  frame.onload = () => {
    const page = frame.contentDocument, all = name => [...page.querySelectorAll(name)];
    found.push({
      title: page.title,
      text: page.body.textContent,
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      broken: all("img").filter(image => !image.naturalWidth).length,
      images: all("img").length,
      injected: all("script, i").length,
      outside: all("[src], link").filter(tag => !(tag.src || tag.href).startsWith("data:")).length,
      dead: all("nav a").filter(link => !page.querySelector(link.hash)).length,
      links: all("h2 a").map(link => link.href),
    });
    document.body.dataset.found = JSON.stringify(found);
  };
  document.body.append(frame);
}
</script>"""


def test_pages_in_chromium(folder, tmp_path):
    report, index = (folder / "report.html").as_uri(), (folder.parent / "index.html").as_uri()
    frames = [[page, width] for page in (report, index) for width in (1200, 360)]
    (tmp_path / "probe.html").write_text(PROBE % json.dumps(frames))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync allow-file-access-from-files dump-dom"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " no-sandbox"
    command = [program("chromium", "chromium-browser", "google-chrome")]
    command += [*(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    command.append((tmp_path / "probe.html").as_uri())
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout
    pages = json.loads(html.unescape(re.search(r'data-found="(.*?)"', dom, re.S)[1]))

    assert sorted(page["title"] for page in pages) == [TITLE, TITLE, "Studies", "Studies"]
    for page in pages:
        assert [page[fault] for fault in ("overflow", "broken", "injected", "outside", "dead")] == [
            0
        ] * 5
        assert TITLE in page["text"]
        if page["title"] == TITLE:
            assert page["images"] == 1
            assert all(
                text in page["text"]
                for text in (*LABELS, "0123abcd", "psysim 0.1.0", "Does not hold")
            )
        else:
            assert page["links"] == [report]
