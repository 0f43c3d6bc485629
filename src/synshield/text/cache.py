"""Tokenised corpora kept on disk, under the content of their texts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import sha256

import numpy as np

from synshield.files import cached_arrays
from synshield.text.batch import Corpus
from synshield.text.lexicon import Lexicon
from synshield.text.tokens import TOKENISER

MIN_TEXTS_TO_CACHE = 5_000
_caching = ContextVar("caching", default=True)


@contextmanager
def uncached() -> Iterator[None]:
    """Keep the words of all texts off the disk inside this block."""
    token = _caching.set(False)
    try:
        yield
    finally:
        _caching.reset(token)


def cached_corpus(texts: Sequence[str]) -> Corpus:
    """Tokenise texts, or read the result for these very texts from the cache."""
    if len(texts) < MIN_TEXTS_TO_CACHE or not _caching.get():
        return Corpus.read(texts)
    content = sha256(TOKENISER.encode() + np.array([len(text) for text in texts]).tobytes())
    for text in texts:
        content.update(text.encode(errors="surrogatepass"))

    def tokenise() -> dict[str, np.ndarray]:
        corpus = Corpus.read(texts)
        spelled = np.frombuffer(" ".join(corpus.lexicon.words).encode(), dtype=np.uint8)
        return {"lexicon": spelled, "words": corpus.words, "starts": corpus.starts}

    saved = cached_arrays("corpora", content.hexdigest(), tokenise)
    lexicon = Lexicon(saved["lexicon"].tobytes().decode().split(" "))
    return Corpus(texts, lexicon, saved["words"], saved["starts"], np.diff(saved["starts"]))
