"""The engine's batching."""

from weakref import WeakSet

from papers import IRRIGATION, SEGMENTATION

from keyphrase.model import Options, Paper
from keyphrase.model.inference.encoded_batch import EncodedBatch


def test_a_batch_is_freed_before_the_next_one_is_encoded(engine, monkeypatch):
    live_batches, live_counts = WeakSet(), []

    def encode_and_count(*arguments):
        live_counts.append(len(live_batches))
        live_batches.add(batch := EncodedBatch(*arguments))
        return batch

    monkeypatch.setattr("keyphrase.model.engine.EncodedBatch", encode_and_count)
    papers = [SEGMENTATION, Paper(IRRIGATION.title, f"{IRRIGATION.abstract} " * 150)]
    results = engine.generate([(paper, Options(top_k=5, scores=True)) for paper in papers])
    assert all(result.present for result in results)
    assert len(live_counts) >= 2  # later windows and first windows never share a batch
    assert not any(live_counts)
