import pytest

from translator.lines import split_lines, split_sentences


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("", []),
        ("\n", [""]),
        ("a\r\n\r\nb", ["a", "", "b"]),
        ("a\rb\nc\n", ["a b", "c"]),
        ("a\rb", ["a b"]),
        ("a\rb\r", ["a", "b"]),
    ],
)
def test_lines(text, lines):
    assert split_lines(text) == lines


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. A. Rao paid 2.50, e.g. for tea.", '"Why?"', "I don't.", "he came first.", "Go"],
        ["हम दोस्त हैं।", "你好。", "再见！"],
    ],
)
def test_sentences(sentences):
    assert split_sentences(" ".join(sentences)) == sentences
