"""Time one keyphrase extractor through its Python API. `benchmarks.speed.engine` runs this module.

    python -m benchmarks.speed.extractors SYSTEM PAPERS.jsonl stream|single DEVICE

`stream` passes all papers in one call, and `single` makes one call per paper. Both print a JSON
line per paper, and print the timings as the last line on standard error.

The start-up time and peak memory of this process are reported as those of SYSTEM. It therefore
imports only that system, and no command-line library.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

type Papers = list[dict[str, Any]]
type Extractor = Callable[[Papers], Iterable[Any]]
_TOP_K = 10
_GRAPH_CPU_SECONDS: list[float] = []  # one entry per ONNX graph execution in this process


def load_onnx_extractor(device: Any) -> Extractor:
    """Return the shipped model on `device`, instrumented to record the CPU time of its graphs."""
    from keyphrase.model import Paper, load
    from keyphrase.model.inference.onnx_runtime import OnnxRuntime

    model, run_graph = load(device=device), OnnxRuntime.run

    def run_timed_graph(*arguments: Any) -> Any:
        start_time = time.thread_time()
        outputs = run_graph(*arguments)
        _GRAPH_CPU_SECONDS.append(time.thread_time() - start_time)
        return outputs

    OnnxRuntime.run = run_timed_graph  # type: ignore[method-assign, assignment]
    return lambda papers: map(_list_phrases, model.generate_many(Paper(**p) for p in papers))


def load_eager_extractor(device: str) -> Extractor:
    """Return the shipped model in eager PyTorch on `device`."""
    from benchmarks.support.eager import create_eager_pool
    from keyphrase.model import Options, Paper

    pool = create_eager_pool(device=device)
    return lambda papers: map(_list_phrases, pool.map((Paper(**p) for p in papers), Options()))


def load_yake_rust_extractor(_device: str) -> Extractor:
    """Return yake-rust, which always runs on the CPU."""
    from yake_rust import Yake

    yake = Yake(language="en")
    return lambda papers: (yake.get_n_best(text, n=_TOP_K) for text in _format_texts(papers))


def load_yake_extractor(_device: str) -> Extractor:
    """Return YAKE, which always runs on the CPU."""
    from yake import KeywordExtractor

    yake = KeywordExtractor(top=_TOP_K)
    return lambda papers: map(yake.extract_keywords, _format_texts(papers))


def load_keybert_extractor(device: str) -> Extractor:
    """Return KeyBERT with all-MiniLM-L6-v2 on `device`."""
    from keybert import KeyBERT
    from sentence_transformers import SentenceTransformer

    bert = KeyBERT(SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device=device))
    return lambda papers: bert.extract_keywords(_format_texts(papers), keyphrase_ngram_range=(1, 2))


def _list_phrases(result: Any) -> list[str]:
    return [phrase.text for phrases in (result.present, result.absent) for phrase in phrases]


def _format_texts(papers: Papers) -> list[str]:
    return [f"{paper['title']}. {paper['abstract']}" for paper in papers]


EXTRACTOR_LOADERS: dict[str, Callable[[str], Extractor]] = {
    "ours": load_onnx_extractor,
    "eager PyTorch": load_eager_extractor,
    "yake-rust": load_yake_rust_extractor,
    "YAKE": load_yake_extractor,
    "KeyBERT": load_keybert_extractor,
}


def main(system: str, path: str, mode: str, device: str) -> None:
    """Run `system` on `device` over the papers at `path`, in `stream` or `single` `mode`."""
    papers = [json.loads(line) for line in Path(path).read_bytes().splitlines()]
    extract_phrases, call_seconds = EXTRACTOR_LOADERS[system](device), []
    for batch in [[paper] for paper in papers] if mode == "single" else [papers]:
        start_time = time.perf_counter()
        for phrases in extract_phrases(batch):
            print(json.dumps(phrases))
        call_seconds.append(time.perf_counter() - start_time)
    metrics = {
        "total_seconds": sum(call_seconds),
        "median_seconds": statistics.median(call_seconds),
        "graph_seconds": sum(_GRAPH_CPU_SECONDS),
    }
    print(json.dumps(metrics), file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
