import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from translator import unpacking
from translator.pairs import PairsError, read_pairs, split_by_source
from translator.tables import read_table

PAIRS = [
    ("The kite is green.", "पतंग हरी है।"),
    ('"Fly it," said the tailor.', '"इसे उड़ाओ," दर्ज़ी ने कहा।'),
    ("Yes, my kite; your string", "అవును, నా గాలిపటం; మీ దారం"),
    ("Seven kites", "सात पतंगें"),
]


def lines(template):
    return "".join(template.format(s, t, n=n) for n, (s, t) in enumerate(PAIRS, start=1))


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, columns=()):
        path = tmp_path / "pairs.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_pairs(path, columns)

    return read


def as_json(records):
    return "".join(json.dumps(record) + "\n" for record in records)


TSV = lines("{}\t{}\n")
CARDS = [
    (f'<div class="a">{s.replace("kite", "<b>k</b>ite")}</div>', f"{t}&nbsp;<br>[sound:a0.mp3]")
    for s, t in PAIRS
]
FORMS = {
    "tsv": TSV,
    "tatoeba": "\ufeff" + lines("{n}\t{}\t9{n}\t{}\r\n"),
    "anki": lines("{}\t{}\tCC-BY 2.0 (France) Attribution: tatoeba.org #{n}\n"),
    "zip": zipped({"a/_about.txt": "Hi", "__MACOSX/a/._hin.txt": "x", "a/hin.txt": TSV}),
    "csv": saved(PAIRS),
    "semicolons": saved([("English", "Hindi"), *PAIRS], delimiter=";"),
    "spreadsheet tabs": saved(PAIRS, delimiter="\t").encode("utf-16"),
    "title": saved([("My words", ""), ("", ""), ("SOURCE", "Target"), *PAIRS, ("", "")]),
    "english last": "id\tHindi\tEnglish sentence\n" + lines("{n}\t{1}\t{0}\n"),
    "language codes": lines("eng\t{}\thin\t{}\r"),
    "ids as a spreadsheet shows them": lines("{n}.2E+07\t{}\t{}\0\n"),
    "no-break spaces": TSV.replace(" ", "\xa0"),
    "stray separators": TSV.replace("kite ", "kite\r").replace("my ", "my\u2028"),
    "excel's sep": "sep=;\n" + saved(PAIRS, delimiter=";"),
    "three bars": lines("{} ||| {}\n"),
    "gz": gzip.compress(TSV.encode()),
    "bz2": bz2.compress(TSV.encode()),
    "xz": lzma.compress(TSV.encode("utf-16")),
    "json lines": as_json({"id": 7, "hi": t, "en": s} for s, t in PAIRS),
    "nested json lines": as_json({"translation": {"en": s, "hi": t}} for s, t in PAIRS),
    "json lines from a chat": "```\n" + as_json({"en": s, "hi": t} for s, t in PAIRS) + "```",
    "json lines with commas": as_json(PAIRS).replace("\n", ",\n"),
    "spreadsheet tabs and a typed line": saved(PAIRS, delimiter="\t") + '"Go" he said.',
    "json lines of lists": as_json(PAIRS),
    "json": json.dumps([{"target": t, "source": s} for s, t in PAIRS], indent=1),
    "anki with settings": "#separator:tab\n#html:false\n#guid column:1\n#notetype column:2\n"
    "#deck column:3\n#tags column:6\n"
    + saved([(s[::-1], "Basic", t[::-1], s, t, s[1:]) for s, t in PAIRS], delimiter="\t"),
    "anki with columns": "#separator:Semicolon\n#columns:Back;Front\n"
    + saved([(t, s) for s, t in PAIRS], delimiter=";"),
    "anki with html": "#separator:tab\n#html:true\n" + saved(CARDS, delimiter="\t"),
    "older anki with html": saved(CARDS, delimiter="\t"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_pairs(read, form):
    assert read(FORMS[form]).pairs == PAIRS


WORDS = ["kite", "string", "tailor", "river", "window", "lamp", "garden"]
MANY = [(f"The {a} is by the {b}.", f"{a} {b} के पास है।") for a, b in permutations(WORDS, 2)]
TOPICS = ["travel", "food", "work"]
LAYOUTS = [
    ("source,english_sentence,hindi_sentence", "ted,{s},{t}"),
    ("source,english_sentence,hindi_sentence", "{topic},{s},{t}"),
    ("source,english,hindi", "A talk on {s},{s},{t}"),
    ("source,text,translation", "{topic},{s},{t}"),
    ("category,en,hi", "{topic},{s},{t}"),
    ("en,topic,hi", "{s},{topic},{t}"),
    ("hi,en,notes", "{t},{s},See {s}"),
    ("source,target,en,hi", "en,hi,{s},{t}"),
    ("id,one,other", "EN-{n:04},{s},{t}"),
    ("", "EN-{n:04},{s},{t}"),
    ("", "en,hi,{s},{t}"),
    ("", "{s},{topic},{t}"),
    ("", "Lesson {n},https://example.org/{topic},{s},0.9,{t},2026-01-02T10:00Z"),
]


@pytest.mark.parametrize("count", [3, len(MANY)])
@pytest.mark.parametrize(("header", "row"), LAYOUTS)
def test_the_sentences_are_found_among_other_columns(read, header, row, count):
    wanted = MANY[:count]
    rows = (row.format(s=s, t=t, n=n, topic=TOPICS[n % 3]) for n, (s, t) in enumerate(wanted))
    assert read("\n".join([header, *rows])).pairs == wanted


@pytest.mark.parametrize(
    "wanted",
    [
        [("back", "पीछे"), ("hi", "नमस्ते"), ("to run", "दौड़ना")],
        [("Go.", "Va !"), ("Go.", "Marche."), ("Go.", "Bouge !")],
        [("I am a student", "我是学生"), ("We are friends", "เราเป็นเพื่อนกัน")],
        [(f"Kite {n}", f"पतंग {n}") for n in range(300)],
        MANY[:2] * 300,
    ],
)
def test_words_and_repeated_sentences_are_pairs_too(read, wanted):
    assert read(saved([(n, *pair) for n, pair in enumerate(wanted)])).pairs == wanted


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("en,hi,te", "{s},{t},{t}"),
        ("", "See {s},{s},{t}"),
        ("source,english,translation", "A talk on {s},{s},{t}"),
        ("notes,english,hindi", "See {s},{s},"),
        ("", "{t},{s},{word}"),
        ("", "EN-{n},{s}"),
        ("", "travel,{s}"),
    ],
)
def test_a_doubt_asks_for_the_columns(read, header, row):
    rows = [row.format(s=s, t=t, n=n, word="ab" + "c" * n) for n, (s, t) in enumerate(MANY)]
    with pytest.raises(PairsError, match=r"(?s)column \d.*: The kite is by.*--columns 1,2"):
        read("\n".join([header, *rows]))
    assert read("\n".join([header, *rows]), [2, 1]).pairs == [
        tuple(row.split(",")[1::-1]) for row in rows
    ]


def test_columns_by_heading(read):
    text = saved([("Mine", "Yours", "Theirs"), *((t, "Some words", s) for s, t in PAIRS)])
    assert read(text, ["theirs", "Mine"]).pairs == read(text, ["Theirs", 1]).pairs == PAIRS
    for columns, message in [("14", 'no column "4"'), ("1x", "no column"), ("11", "two different")]:
        with pytest.raises(PairsError, match=message):
            read(text, list(columns))


def test_quotation_marks_that_enclose_no_cell_are_kept(read):
    text = '"Go" he said.,"जाओ" उसने कहा।\n"Open,खुला\n' + saved([*PAIRS, ("Two\nlines", "दो")])
    first = [('"Go" he said.', '"जाओ" उसने कहा।'), ('"Open', "खुला")]
    corpus = read(text + "Alone\n")
    assert corpus.pairs == [*first, *PAIRS, ("Two lines", "दो")]
    assert corpus.skipped == {"no translation": [9]}


def test_two_quotations_that_touch_are_kept(read):
    assert read(TSV + '"Why?""Because."\tक्यों\n').pairs[-1][0] == '"Why?""Because."'


@given(st.lists(st.tuples(*[st.text('ab,;" \n')] * 2), min_size=1))
def test_cells_are_read_as_the_csv_module_writes_them(rows):
    table = read_table("sep=,\n" + saved(rows, lineterminator="\n") + "a,b", "pairs.csv")
    stripped = ([cell.strip() for cell in row] for row in [*rows, "ab"])
    assert [cells for _, cells in table.rows()] == list(filter(any, stripped))


def test_a_damaged_json_line_is_named(read):
    corpus = read(FORMS["json lines"] + '\n{"en": "Cut')
    assert (corpus.pairs, corpus.skipped) == (PAIRS, {"not a JSON record": [6]})


def test_the_preview_is_short_and_harmless(read):
    shown = read(f"A \x1b[2Jkite\t{'x ' * 99}\n{TSV}").preview().splitlines()
    assert shown[0] == f"  A  [2Jkite  ->  {'x ' * 30}..."
    assert shown[1:] == [f"  {s}  ->  {t}" for s, t in (PAIRS[1], PAIRS[3])]


def test_summary_accounts_for_every_line(read):
    corpus = read(f"English\tHindi\n{TSV}\nAlone\n\tअकेला\na\tb\tc\n{'x' * 2001}\ty\n")
    assert corpus.summary().splitlines() == [
        'Read 4 pairs from pairs.txt (tab-separated; column 1 "English" to column 2 "Hindi").',
        "Skipped 1 line (1): a title or header.",
        "Skipped 1 line (7): no translation.",
        "Skipped 1 line (8): no source.",
        "Skipped 1 line (9): too many columns; a sentence may hold a tab.",
        "Skipped 1 line (10): longer than 2,000 characters.",
    ]


BAD = {
    "is empty": " \n",
    "two columns": "one sentence\nand another\n",
    "Line 2 of pairs.txt is not UTF-8": "Yes,Oui\nSummer,Été\n".encode("cp1252"),
    "question marks": "Kite,????\nString,???\n",
    "damaged or locked archive": FORMS["gz"][:-9],
    "damaged JSON": FORMS["json"][:-9],
    "tar archive": gzip.compress(bytes(257) + b"ustar\0"),
    "Anki package": zipped({"collection.anki2": ""}),
    "XML": '<?xml version="1.0"?>\n<tmx>Yes, oui</tmx>',
    "damaged": FORMS["zip"][:-30],
    "has a.txt, b.txt": zipped({"a.txt": TSV, "b.txt": TSV}),
    "spreadsheet": zipped({"[Content_Types].xml": ""}),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_files_name_the_cause(read, message):
    with pytest.raises(PairsError, match=message):
        read(BAD[message])


def test_missing_and_oversized_files(read, tmp_path, monkeypatch):
    with pytest.raises(PairsError, match="Cannot read"):
        read_pairs(tmp_path / "absent.tsv")
    monkeypatch.setattr(unpacking, "MAX_BYTES", 5_000)
    for content in (TSV * 100, zipped({"big.txt": TSV * 100}), gzip.compress(TSV.encode() * 100)):
        with pytest.raises(PairsError, match="over the limit"):
            read(content)


@given(st.lists(st.integers(0, 30), min_size=1), st.integers(0, 9))
def test_no_source_leaks_across_case_or_punctuation(numbers, seed):
    spellings = ["Kite {}.", "kite {}", "KITE  {} !"]
    rows = [(spelling.format(n), str(n)) for n in numbers for spelling in spellings]
    train, held_out = split_by_source(rows, fraction=0.3, seed=seed)
    assert sorted(train + held_out) == sorted(rows)
    assert not {n for _, n in train} & {n for _, n in held_out}
    assert train and bool(held_out) == (len(set(numbers)) > 1)


@pytest.mark.parametrize(
    ("name", "count"),
    [("eng-hin.export.tsv", 12_953), ("hin.txt", 2_948), ("fra-eng.zip", 167_130)],
)
def test_real_files_are_read_whole(shared, name, count):
    corpus = read_pairs(shared / "data" / "tatoeba" / name)
    assert (len(corpus.pairs), corpus.skipped) == (count, {})
