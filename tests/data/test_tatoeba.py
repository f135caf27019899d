"""A loopback server stands in for Tatoeba, with model-written sentences in its format."""

import bz2
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from translator.obscenity import is_obscene
from translator.pairs import PairsError
from translator.tatoeba import fetch_pairs

ENGLISH = "/eng/eng_sentences.tsv.bz2"
EXPORTS = {
    ENGLISH: '1\teng\t"Kites," I said.\n2\teng\tDamn this kite!\n3\teng\tNot translated.\n',
    "/hin/hin_sentences.tsv.bz2": "7\thin\tमैंने कहा, पतंगें।\n8\thin\tधत् तेरी पतंग!\n",
    "/hin/hin-eng_links.tsv.bz2": "7\t1\n8\t2\n9\t1\n",
}
CLEAN = [('"Kites," I said.', "मैंने कहा, पतंगें।")]


class Exports(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.path not in EXPORTS:
            return self.send_error(404)
        body = bz2.compress(EXPORTS[self.path].encode())
        cut = self.server.cut if self.path == ENGLISH else None
        self.send_response(200)
        if cut != "without a length":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if cut else body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Exports) as server:
        server.requests, server.cut = [], None
        monkeypatch.setenv("DECODER_COURSE_TATOEBA_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DECODER_COURSE_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_downloads_once_filters_and_gives_credit(server):
    corpus = fetch_pairs("Hindi")
    assert corpus.pairs == CLEAN
    assert corpus.skipped == {"caught by the obscenity filter": [2], "no translation": [3]}
    assert "CC BY 2.0 FR" in corpus.summary()
    assert len(fetch_pairs("hin", filtered=False).pairs) == 2
    assert sorted(server.requests) == sorted(EXPORTS)


@pytest.mark.parametrize("cut", ["with a length", "without a length"])
def test_a_cut_off_download_is_not_kept(server, cut):
    server.cut = cut
    with pytest.raises(PairsError, match=r"[Tt]ry again"):
        fetch_pairs("hindi")
    server.cut, server.requests = None, []
    assert fetch_pairs("hindi").pairs == CLEAN
    assert server.requests == [ENGLISH]


@pytest.mark.parametrize(
    ("language", "message"),
    [("xyz", "Check the language's code"), ("../hin", "three-letter"), ("English", "the source")],
)
def test_a_wrong_language_fails_before_the_large_download(server, language, message):
    with pytest.raises(PairsError, match=message):
        fetch_pairs(language)
    assert ENGLISH not in server.requests


def test_the_filter_matches_words_and_spares_their_neighbours():
    assert all(map(is_obscene, ["What BULLSHIT.", "You ass!", "Those bastards' kite"]))
    assert not any(map(is_obscene, ["Pass the grapes.", "Dick assessed a peacock in Essex."]))
