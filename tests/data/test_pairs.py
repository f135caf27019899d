import csv
import io
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from translator import pairs
from translator.pairs import PairsError, read_pairs, split_by_source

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
    def read(content):
        path = tmp_path / "pairs.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_pairs(path)

    return read


TSV = lines("{}\t{}\n")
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
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_pairs(read, form):
    assert read(FORMS[form]).pairs == PAIRS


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
    r"not UTF-8 text \(line 2\)": "Yes,Oui\nSummer,Été\n".encode("cp1252"),
    "question marks": "Kite,????\nString,???\n",
    "line 2.*quotation marks": 'a,b\n"open,c\nd,e\n',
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
    monkeypatch.setattr(pairs, "MAX_BYTES", 5_000)
    for content in (TSV * 100, zipped({"big.txt": TSV * 100})):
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
