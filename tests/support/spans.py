from keyphrase.model.arrays import pad_rows
from keyphrase.model.bundle.vocabulary import SPECIAL_TOKENS, TokenVocabulary
from keyphrase.model.features.spans import find_spans
from keyphrase.model.text.tokens import tokenise


def list_candidates(title, abstract=""):
    """Return the spelling of every candidate span in `title` and `abstract`."""
    tokens = tokenise(title, abstract)
    _, hashes = TokenVocabulary(list(SPECIAL_TOKENS), [], 1).index_stems(tokens.stems)
    spans = find_spans(pad_rows([hashes]), pad_rows([tokens.flags]), max_words=8)
    return {
        tokens.get_spelling(start, length)
        for start, length in zip(spans.starts, spans.lengths, strict=True)
    }
