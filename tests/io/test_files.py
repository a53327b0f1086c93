"""Files as people have them give the same data as clean ones."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from psysim.io.abilities import read_abilities
from psysim.io.banks.reader import read_bank
from psysim.io.qmatrices import read_q
from psysim.io.responses.reader import read_responses
from psysim.io.tables import layout
from psysim.support.errors import InputError

ITEMS, HIGHEST = ("x1", "x2", "题三"), np.array([1, 1, 2])
RESPONSES = [["id", "x1", "x2", "题三"], ["007", 1, 0, 2], ["张三", 0, "", 1], ["NA", "", 1, 0]]
SCORES = [[1, 0, 2], [0, -1, 1], [-1, 1, 0]]
BANK = [["item", "a", "b", "c", "d"], ["x1", 1.25, -0.5, 0.2, 1], ["题三", 0.8, 1.234, 0, 0.95]]
Q = [["item", "step", "加法", "carry"], ["x1", 1, 1, 0], ["题三", 1, 0, 1], ["题三", 2, 1, 1]]


def text(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(map(str, row)) + end for row in rows)


def numbered(rows, corner):
    return [[*corner, *rows[0]], *([f'"{n}"', *row] for n, row in enumerate(rows[1:], 1))]


TEXTS = {
    "plain": lambda rows: text(rows).encode(),
    "tabs": lambda rows: text(rows, "\t").encode(),
    "decimal commas": lambda rows: text(rows, ";").replace(".", ",").encode(),
    "Excel's hint": lambda rows: ("sep=;\n" + text(rows, ";")).encode(),
    "byte-order mark": lambda rows: text(rows, end="\r\n").encode("utf-8-sig"),
    "Chinese Excel": lambda rows: text(rows, end="\r\n").encode("gbk"),
    "Unicode text": lambda rows: text(rows, "\t", "\r\n").encode("utf-16"),
    "old Mac": lambda rows: text(rows, end="\r").encode(),
    "title": lambda rows: ("Spring test; form 2, final\n\n" + text(rows)).encode(),
    "title like a header": lambda rows: ("Items\n" + text(rows)).encode(),
    "padded title": lambda rows: ("期末考试,,,\nDate,2026,,\n,,,\n" + text(rows)).encode(),
    "empty rows": lambda rows: (
        "\n" + text(rows, end="\n\n" + "," * (len(rows[0]) - 1) + "\n")
    ).encode(),
    "capitals": lambda rows: (text(rows[:1]).upper() + text(rows[1:])).encode(),
    "spaces": lambda rows: text(rows, " , ").encode(),
    "quotes": lambda rows: text([[f'"{cell}"' for cell in row] for row in rows]).encode(),
    "NA": lambda rows: text([["NA" if c == "" else c for c in row] for row in rows]).encode(),
    "write.csv": lambda rows: text(numbered(rows, ['""'])).encode(),
    "write.table": lambda rows: text(numbered(rows, []), "\t").encode(),
    "last commas": lambda rows: text(rows, end=",,\n").encode(),
    "margin": lambda rows: text([["", *row] for row in rows]).encode(),
    "real minus": lambda rows: text(rows).replace("-", "−").encode(),
}


def workbook(path, **sheets):
    book = openpyxl.Workbook()  # whose first sheet stays empty
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet["B1"] = "A title"
        for r, row in enumerate(rows, start=3):
            for c, cell in enumerate(row, start=2):
                sheet.cell(r, c, None if cell == "" else cell)
    book.save(path)
    return path


@pytest.fixture(params=[*TEXTS, "xlsx"])
def saved(request, tmp_path):
    def save(rows):
        if request.param == "xlsx":
            return workbook(tmp_path / "table.xlsx", data=rows, notes=[["made in May"]])
        (tmp_path / "table.csv").write_bytes(TEXTS[request.param](rows))
        return tmp_path / "table.csv"

    return save


def test_responses(saved):
    responses = read_responses(saved(RESPONSES), ITEMS, HIGHEST)
    assert responses.ids.tolist() == ["007", "张三", "NA"]
    assert responses.scores.tolist() == SCORES
    assert [note for note in responses.notes if "gb18030" not in note] == []


def test_responses_without_ids_and_in_another_order(saved):
    responses = read_responses(saved([row[:0:-1] for row in RESPONSES]), ITEMS, HIGHEST)
    assert list(map(int, responses.ids)) == [1, 2, 3]
    assert responses.scores.tolist() == SCORES


def test_bank(saved):
    bank = read_bank(saved(BANK), scaling=1.7)
    assert bank.items == ("x1", "题三")
    parameters = np.column_stack([bank.a, bank.b, bank.c, bank.d, bank.scaling])
    assert parameters.tolist() == [[1.25, -0.5, 0.2, 1, 1.7], [0.8, 1.234, 0, 0.95, 1.7]]


def test_q_matrix(saved):
    q = read_q(saved(Q))
    assert (q.items, q.attributes[0], q.step_item.tolist()) == (("x1", "题三"), "加法", [0, 1, 1])
    assert q.needs.tolist() == [[1, 0], [0, 1], [1, 1]]


def test_abilities(saved):
    assert read_abilities(saved([["id", "theta"], [1, 0.5], [2, -1.25]])).tolist() == [0.5, -1.25]


@pytest.mark.parametrize(
    "content", ["Theta\n0,5\n-1\n", "Cohort 1, May\nability\n.5\n-1", "0.5\n-1"]
)
def test_a_single_column(file, content):
    assert read_abilities(file(content)).tolist() == [0.5, -1]


def test_utf8_that_is_also_valid_gb18030_stays_utf8(file):
    path = file("id,题三\nSeë Böbä-Daçbômî,0\n")
    assert read_responses(path, ITEMS, HIGHEST).ids.tolist() == ["Seë Böbä-Daçbômî"]


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("1,0,2\n0,,1\n,1,0\n", [1, 2, 3]),
        ('"V1" "V2" "V3"\n"a" 1 0 2\n"b" 0 NA 1\n"c" NA 1 0\n', ["a", "b", "c"]),
        ("a,1,0,2\nb,0,,1\nc,,1,0\n", ["a", "b", "c"]),
        ("11,1,0,2\n12,0,,1\n13,,1,0\n", ["11", "12", "13"]),
        (",x1,x2,题三\na,1,0,2\nb,0,,1\nc,,1,0\n", ["a", "b", "c"]),
        ("Pupil,x1,x2,题三\na,TRUE,FALSE,2.0\nb,0,.,1\nc,n/a,１,0\n", ["a", "b", "c"]),
        ("姓名,x1,x2,题三,学号\n甲,1,0,2,01\n甲,0,,1,02\n乙,,1,0,03\n", ["01", "02", "03"]),
    ],
)
def test_where_the_ids_are(file, content, ids):
    responses = read_responses(file(content), ITEMS, HIGHEST)
    assert (responses.ids.tolist(), responses.scores.tolist()) == (ids, SCORES)


def test_a_first_column_of_groups_is_not_the_ids(file):
    responses = read_responses(file("sex,x1\nF,1\nM,0\nF,0\nF,1\n"), ITEMS, HIGHEST)
    assert responses.ids.tolist() == [1, 2, 3, 4] and "sex" in responses.notes[0]


def test_items_named_by_number(file):
    items = ("1", "2", "3")
    assert read_responses(file("3,1,2\n2,1,0\n"), items, HIGHEST).scores.tolist() == [[1, 0, 2]]
    assert read_responses(file("1,1,2\n1,0,2\n"), items, HIGHEST).scores.tolist()[0] == [1, 1, 2]


def test_a_bank_without_names_is_matched_by_position(file):
    bank = read_bank(np.array([-1.0, 1.0]), scaling=1)
    responses = read_responses(file("id,sub,add\np,1,0\n"), bank.items, bank.highest_scores)
    assert (responses.items, responses.scores.tolist()) == (("sub", "add"), [[1, 0]])


def test_other_columns_are_left_out_with_a_note_or_on_request(file):
    path = file("id,school,x1,girl,theta\na,North,1,0,0.3\nb,South,9,1,-1.2\n")
    responses = read_responses(path, ITEMS, HIGHEST, missing=[9], ignore=["Girl"])
    assert responses.scores.tolist() == [[1, -1, -1], [-1, -1, -1]]
    assert responses.present.tolist() == [True, False, False]
    assert "school, theta" in responses.notes[0]


@pytest.mark.parametrize(
    "source",
    [
        np.where(np.array(SCORES) < 0, np.nan, SCORES),
        np.ma.masked_less(SCORES, 0),
        [[1, 0, 2], [0, None, 1], [None, 1, 0]],
        pd.DataFrame(SCORES, columns=ITEMS).replace(-1, pd.NA).astype("Int64").iloc[:, ::-1],
        pd.DataFrame(SCORES, index=[0, 1, 5]).replace(-1, np.nan),
        pd.DataFrame(RESPONSES[1:], columns=RESPONSES[0]).set_index("id"),
    ],
)
def test_arrays_and_frames(source):
    assert read_responses(source, ITEMS, HIGHEST).scores.tolist() == SCORES


@pytest.mark.parametrize("source", [[1, 0, 2], pd.Series({"题三": 2, "x1": 1, "x2": 0})])
def test_one_persons_answers(source):
    assert read_responses(source, ITEMS, HIGHEST).scores.tolist() == [[1, 0, 2]]


@pytest.mark.parametrize(
    ("content", "scaling", "d", "expected_scaling"),
    [
        ("item,b,D\nx,0,1\n", None, 1, 1),
        ("item,b,d,D\nx,0,0.9,1.7\n", None, 0.9, 1.7),
        ("ITEM,B,D,D\nx,0,0.9,1\n", None, 0.9, 1),
        ("ITEM,B,D,D\nx,0,1.7,1\n", None, 1, 1.7),
        ("item,b,d\nx,0,1.702\n", None, 1, 1.702),
        ("ITEM,B,D\nx,0,1\n", 1.7, 1, 1.7),
        ("item,difficulty,u,scaling\nx,0,0.9,1\n", 1, 0.9, 1),
    ],
)
def test_the_asymptote_d_and_the_constant_d(file, content, scaling, d, expected_scaling):
    bank = read_bank(file(content), scaling)
    assert (bank.d[0], bank.scaling[0]) == (d, expected_scaling)


def test_polytomous_bank_typed_by_hand(file):
    path = file("item,content,a,b1,b2\nx,Algebra,1,0\ny,algebra,2,-1,1\nz,algebra,1,0,\n")
    bank = read_bank(path, 1, "GRM")
    assert (bank.model, bank.highest_scores.tolist()) == ("grm", [1, 2, 1])
    assert bank.content == ("algebra",) * 3


def test_q_matrix_with_merged_items_and_only_the_ones_typed(file):
    q = read_q(file("item,step,A,B\ny,2,1,1\nx,1,1,\n,2,,1\ny,1,,1\n"))
    assert (q.items, q.needs.tolist()) == (("y", "x"), [[0, 1], [1, 1], [1, 0], [0, 1]])


def responses(path):
    return read_responses(path, ITEMS, HIGHEST)


def bank(path):
    return read_bank(path, 1.7)


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (responses, "Title\n\nid,x1\na,1\nb,2\n", r"row 5, column 2 \(x1\): '2' is not a possible"),
        (responses, "id,x1\na,-1\n", "row 2, column 2.*not a possible score"),
        (responses, "id,x1\na,0.5\n", "row 2, column 2.*not a possible score"),
        (responses, "id,x1\na,256\n", "row 2, column 2.*not a possible score"),
        (responses, "id,x1\na,yes\n", "row 2, column 2.*not a possible score"),
        (responses, "id,x1\na,1\nb,1\na ,0\n", "row 4, column 1.*duplicate id.*row 2"),
        (responses, "id,x1\n,1\n", "row 2, column 1.*id is empty"),
        (responses, "id,x1,X1\na,1,0\n", "row 1, column 3.*duplicate"),
        (responses, "id,x1,x22\na,1,0\n", "row 1, column 3.*not in the bank.*mean 'x2'"),
        (responses, "id,x1,x2\na,1,0\nb,1\n", "row 3, column 3.*3 columns, and this row 2"),
        (responses, "id,x1,x2\na,1,0\nb,1,0,1\n", "row 3, column 4.*this row 4"),
        (responses, 'id,x1,note\na,1,"late\nb,1,\n', "row 2.*quote"),
        (responses, "1,0\n0,1\n", "2 columns of scores.*3 items"),
        (responses, "id,x1\n", "no rows"),
        (responses, "\n", "empty"),
        (bank, "item,b,c,d\nx,0,0.5,0.5\n", r"row 2, column 3 \(c\).*c ≥ d"),
        (bank, "item,b\nx,0\nx,1\n", "row 3, column 1.*duplicate item"),
        (bank, "item,a,b\nx,1,\n", "row 2, column 3.*number is needed"),
        (bank, "item,b,d\nx,0,1.2\n", "row 2, column 3.*upper asymptote"),
        (bank, "item,b,D\nx,0,1\n", "row 2, column 3.*scaling is 1.7"),
        (bank, "item,a,b1,b2\nx,1,0,1\n", "grm or --model gpcm"),
        (bank, "item,b\nx,0\ny,1\nMean,0.5\n", "row 4, column 1.*summary"),
        (read_bank, "item,b\nx,0\n", "1.7.*column D.*--scaling"),
        (read_bank, "ITEM,A,B,C,D\nx,1,0,0,1\n", "read as the upper asymptote"),
        (lambda p: read_bank(p, 1, "grm"), "item,b1,b2\nx,1,0\n", "row 2, column 3.*not above"),
        (lambda p: read_bank(p, 1, "gpcm"), "item,b1,b2,b3\nx,1,,0\n", "row 2, column 3.*missing"),
        (read_q, "item,step,A\nx,1,1\nx,2,0\n", "row 3, column 3.*needs no attribute"),
        (read_q, "item,step,A\nx,1,1\nx,3,1\n", "row 3, column 2.*step before"),
        (read_q, "item,step,A\nx,1,1\nx,1,1\n", "row 3, column 1.*duplicate step"),
        (read_q, "item,A\nx,1\nx,1\n", "row 3, column 1.*duplicate item"),
        (read_q, "item,A,a\nx,1,1\n", "row 1, column 3.*duplicate"),
        (read_q, "item,A,B\nx,1,0\ny,1,\n", "row 3, column 3.*0 or 1"),
    ],
)
def test_refusals_name_file_place_and_cause(file, read, content, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read(file(content))


def test_a_workbooks_rows_and_columns_are_counted_as_on_screen(tmp_path):
    path = workbook(tmp_path / "test.xlsx", items=BANK, answers=[["id", "x1"], ["a", 5]])
    assert bank(path).items == ("x1", "题三")
    with pytest.raises(InputError, match="sheet answers, row 4, column 3"):
        responses(path)


def test_two_sheets_that_could_be_meant(tmp_path):
    with pytest.raises(InputError, match="'spring' and 'autumn'"):
        responses(workbook(tmp_path / "test.xlsx", spring=RESPONSES, autumn=RESPONSES))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xlsx", b"PK\x03\x04cut short"),
        ("a.rda", b"text"),
        ("a.csv", b"id\n\xff\xff"),
        ("", None),
    ],
)
def test_files_that_cannot_be_read(tmp_path, name, content):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=tmp_path.name):
        responses(tmp_path / name)


@pytest.mark.parametrize(
    ("module", "limit"), [(layout, "MOST_BYTES"), (layout, "MOST_CELLS"), (layout, "MOST_COLUMNS")]
)
def test_limits(file, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 3)
    with pytest.raises(InputError, match="limit"):
        responses(file(text(RESPONSES)))


def test_a_long_file_is_read_whole_and_a_late_fault_is_placed(file):
    scores = np.random.default_rng(1).integers(0, 2, (100_000, 3))
    content = text([RESPONSES[0], *([f"p{n}", *row] for n, row in enumerate(scores.tolist()))])
    assert np.array_equal(responses(file(content)).scores, scores)
    with pytest.raises(InputError, match="row 100002, column 3"):
        responses(file(content + "last,1,7,1\n"))


def test_an_unchanged_file_is_read_once_and_an_edit_is_seen(file):
    path = file("item,b\nx,1\n")
    assert bank(path) is bank(path)
    assert bank(file("item,b\nx,2\n")).b[0, 0] == 2


def test_an_unchanged_file_is_read_again_for_items_with_other_labels(file):
    path = file("id,x,y\nann,1,0\n")
    for labels, scores in ("xy", [[1, 0]]), ("yx", [[0, 1]]):
        items = read_bank({"item": ["p", "q"], "b": [0, 1], "label": list(labels)}, 1).items
        assert read_responses(path, items, np.ones(2, int)).scores.tolist() == scores


@pytest.mark.parametrize(
    ("folder", "answers", "matrix"),
    [
        ("ecpe", "ecpe_data", "ecpe_qmatrix"),
        ("fraction_subtraction", "fraction_data", "fraction_qmatrix"),
        ("timss2007", "timss07_data", "timss07_skill_qmatrix"),
    ],
)
def test_r_data_equal_their_csv_files(shared, folder, answers, matrix):
    data = shared / "data"
    q = read_q(data / "source" / f"{matrix}.rda")
    found = read_responses(data / "source" / f"{answers}.rda", q.items, q.highest_scores)
    expected_q = pd.read_csv(data / folder / "q.csv", index_col=0).loc[list(q.items)]
    expected = pd.read_csv(data / folder / "responses.csv", index_col=0)[list(q.items)]
    assert q.attributes == tuple(expected_q.columns)
    assert np.array_equal(q.needs, expected_q)
    assert np.array_equal(found.ids, expected.index)
    assert np.array_equal(found.scores, expected.fillna(-1))


@pytest.mark.parametrize(
    ("header", "x", "y"),
    [
        ("a,c,inattention", "1,0.2,0.95", "1,0.1,0.9"),
        ("a,c,slip", "1,0.2,0.05", "1,0.1,0.1"),
        ("a,pseudo", "1,0.2", "1,"),
        ("a,chance", "1,0.5", "1,0"),
        ("sensitivity", "2.1", "1"),
        ("a,d1", "1,-0.5", "1,0.7"),
        ("a,tau1", "1,-0.5", "1,0.7"),
    ],
)
def test_a_parameter_under_another_name_is_not_dropped(file, header, x, y):
    path = file(f"item,b,{header}\nx,0,{x}\ny,1,{y}\n")
    with pytest.raises(InputError, match=rf"\({header.split(',')[-1]}\): unknown column"):
        read_bank(path, 1)


def test_columns_that_describe_items_are_let_be(file):
    content = "item,b,SE,se.b,grade,n\nx,0,0.1,0.2,3,500\ny,1,0.2,0.1,4,480\n"
    assert read_bank(file(content), 1).a.tolist() == [1, 1]


def test_a_bank_as_ltm_prints_it(file):
    bank = read_bank(file(",Gussng,Dffclt,Dscrmn\nx,0.1,-1,1.2\n"), 1)
    assert (bank.a[0], bank.b[0, 0], bank.c[0]) == (1.2, -1, 0.1)


def test_a_column_of_models_is_heeded_in_its_usual_words(file):
    path = file("item,model,a,b1,b2\nx,graded,1,0,1\n")
    assert read_bank(path, 1).model == "grm"
    with pytest.raises(InputError, match="this item is 'graded'"):
        read_bank(path, 1, "gpcm")


@pytest.mark.parametrize(("name", "labels"), [("No.", "3 1 2 4"), ("code", "3 1a 1b 2")])
def test_numbered_items_keep_their_numbers(file, name, labels):
    rows = "".join(f"{label},1\n" for label in labels.split())
    assert read_bank(file(f"{name},b\n{rows}"), 1).items == tuple(labels.split())
    assert read_q(file(f"{name},carry\n{rows}")).items == tuple(labels.split())


def test_row_numbers_are_no_attribute(file):
    assert read_q(file("No.,x,y\n1,1,0\n2,0,1\n")).attributes == ("x", "y")


@pytest.mark.parametrize("first", ["ann,1,,,,", "ann,NA,NA,NA,NA,NA"])
def test_without_a_header_a_first_person_with_few_answers_is_no_title(file, first):
    path = file(f"Spring test\n{first}\nbob,1,0,1,1,1\n")
    assert read_responses(path, "vwxyz", np.ones(5, int)).ids.tolist() == ["ann", "bob"]


@pytest.mark.parametrize("index", [True, False])
def test_an_array_as_pandas_saves_it(file, index):
    scores = np.random.default_rng(0).integers(2, size=(5, 8))
    path = file(pd.DataFrame(scores).to_csv(index=index))
    for items in "stuvwxyz", read_bank(np.zeros(8), 1).items:
        assert read_responses(path, items, np.ones(8, int)).scores.tolist() == scores.tolist()


def test_a_first_row_that_may_be_names_or_scores_is_refused(file):
    items = read_bank(np.zeros(3), 1).items
    with pytest.raises(InputError, match=r"row 1.*a header or a person's scores"):
        read_responses(file("2,1,3\n1,0,1\n"), items, np.full(3, 3))


def test_empty_rows_that_shift_the_numbering_are_mentioned(file):
    read = read_responses(file("x,y\n1,0\n,\n0,1\n"), "xy", np.ones(2, int))
    assert "empty rows" in read.notes[0]


def test_an_array_changed_in_place_is_read_again():
    parameters = np.array([[1.0, 0.0], [1.5, 1.0]])
    assert read_bank(parameters, 1).b[:, 0].tolist() == [0, 1]
    parameters[0, 1] = 2
    assert read_bank(parameters, 1).b[:, 0].tolist() == [2, 1]
