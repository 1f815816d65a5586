import pytest

from stimmung.schemas.decoding import Example, to_example, to_post
from stimmung.schemas.errors import StimmungError
from stimmung.schemas.readers import ReadOptions, Reject, read
from stimmung.schemas.readers.columns import Columns
from stimmung.schemas.readers.lines import MAX_LINE_CHARS

CLEAN = [("1", "Schön, oder?", "positive"), ("2", "Mist", "negative")]


@pytest.fixture
def records(tmp_path):
    def of(name, content, convert=to_example, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read(tmp_path / name, convert, ReadOptions(**options)))

    return of


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'id,text,label\n1,"Schön, oder?",positive\n2,Mist,negative'),
        ("a.csv", "\ufeffID;Text;Label\r\n1;Schön, oder?;POS\r\n;;\r\n2;Mist;negativ\r\n"),
        ("a.csv", "My export;;\n\nid;Tweet;Sentiment\n1;Schön, oder?;Positive\n2;Mist;neg\n"),
        ("a.csv", "sep=;\nid;text;label\n1;Schön, oder?;positive\n2;Mist;negative\n"),
        ("a.csv", 'id, text, label\n1.0, "Schön, oder?", positive\n2.0, Mist, negative'),
        ("a.tsv", "label\tid\ttext\npositive\t1\tSchön, oder?\nnegative\t2\tMist\n"),
        ("a.txt", "id\ttext\tlabel\r1\tSchön, oder?\tpositive\r2\tMist\tnegative\r"),
        (
            "a",
            '\n{"id": 1, "Text": "Schön, oder?", "label": "pos"}\n\n'
            '{"id": "2", "text": "Mist", "label": "negative", "extra": 1}',
        ),
    ],
)
def test_files_as_people_save_them(records, name, content):
    assert [(one.post.id, one.post.text, one.label) for one in records(name, content)] == CLEAN


def test_plain_lines_stay_whole(records):
    lines = ["Nice text, really", '"quoted" and; more', "{not json}", "text"]
    assert [post.text for post in records("a.txt", "\n\n".join(lines), to_post)] == lines


@pytest.mark.parametrize(
    "lines",
    [
        ["Super Sache", "Danke, Post", "Na toll, wieder zu spät"],
        ["Text, Bild und Ton sind super", "Danke"],
        ["Like, comment, subscribe", "Oh, well", "Yes, no, maybe"],
    ],
)
def test_posts_are_not_taken_for_a_header(records, lines):
    assert [post.text for post in records("a.txt", "\n".join(lines), to_post)] == lines


def test_gold_wins_over_a_predicted_label(records):
    [example] = records("a.csv", "text,label,gold\nHi,positive,neutral\n")
    assert example.label == "neutral"
    assert len(records("a.csv", "text,label,sentiment\nHi,pos,neu\n", to_post)) == 1
    with pytest.raises(StimmungError, match="--label-column"):
        records("a.csv", "text,label,sentiment\nHi,pos,neu\n")


@pytest.mark.parametrize(
    ("cell", "lang"), [("N/A", None), ("nan", None), ("NULL", None), ("Deutsch (Schweiz)", "de")]
)
def test_language_cells(records, cell, lang):
    assert records("a.csv", f"text,lang\nHi,{cell}\n", to_post)[0].lang == lang


def test_a_bad_line_costs_no_other(records):
    good = b'{"text": "a", "label": "neutral"}\n'
    bad = [b'{"text": "a\n', b'{"label": "pos"}\n', b'{"text": "a", "label": "2"}\n', b"\xff\n"]
    bad.append(b'{"text": "' + b"a" * MAX_LINE_CHARS + b'"}\n')
    found = records("a.jsonl", good + good.join(bad) + good)
    assert [type(record) for record in found[::2]] == [Example] * 6
    causes = "broken JSON", "missing field `text`", "unknown label '2'", "not UTF-8", "longer than"
    for reject, line, cause in zip(found[1::2], (2, 4, 6, 8, 10), causes, strict=True):
        assert f"a.jsonl, line {line}: " in str(reject)
        assert cause in reject.cause


def test_cells_may_span_lines_but_a_stray_quote_swallows_none(records):
    first, stray, last = records("a.csv", 'id,text\n1,"two\nlines"\n2,"open\n3,fine\n', to_post)
    assert (first.text, last.text) == ("two\nlines", "fine")
    assert (type(stray), stray.line) == (Reject, 4)
    unquoted = records("a.tsv", 'id\ttext\n1\t"open\n2\tclosed"\n', to_post)
    assert [post.text for post in unquoted] == ['"open', 'closed"']
    paired = records("a.csv", 'id,text\n1,"open\n2,fine\n3,TV 55"\n4,"Hi\nyou, there"\n', to_post)
    assert [post.text for post in paired] == ['"open', "fine", 'TV 55"', "Hi\nyou, there"]


def test_other_columns_are_kept_and_options_overrule(records):
    [post] = records(
        "a.csv", "Beitrag,Ort\nHi,Köln\n", to_post, columns=Columns("beitrag"), lang="de"
    )
    assert (post.text, post.lang, post.meta) == ("Hi", "de", {"Ort": "Köln"})


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "a,b\n1,2\n", "no header with a 'text' column.*--text-column"),
        ("a.csv", "tweet,comment\n1,2\n", "could each hold the text"),
        ("a.json", '[\n  {"text": "a"}\n]', "one JSON array"),
        ("a", '{\n  "text": "a"\n}', "one JSON array or object"),
        ("a.csv", "1,Hallo\n2,Post\n3,Danke\n", "no header"),
        ("a.csv", "text\nhi\n".encode("utf-16"), "UTF-8"),
    ],
)
def test_an_unusable_file_names_its_cause(records, name, content, cause):
    with pytest.raises(StimmungError, match=f"{name}: .*{cause}"):
        records(name, content, to_post)
