import json
import shutil

import onnx
import onnxruntime
import pytest
from papers import SEGMENTATION

from keyphrase.model import BundleError, DeviceError, KeyphraseError, load
from keyphrase.model.bundle.manifest import GRAPH_NAMES, SHIPPED
from keyphrase.training.export.bundle import export_bundle


@pytest.fixture
def bundle_copy(tiny_bundle, tmp_path):
    return shutil.copytree(tiny_bundle, tmp_path / "bundle")


def test_the_error_names_any_damaged_or_missing_file(bundle_copy):
    for path in sorted(bundle_copy.iterdir()):
        content = path.read_bytes()
        for damage in (
            lambda path=path, content=content: path.write_bytes(content[:-9]),
            path.unlink,
        ):
            damage()
            with pytest.raises(BundleError, match=path.name):
                load(bundle_copy)
        path.write_bytes(content)


@pytest.mark.parametrize("key", ["format_version", "tokeniser_version"])
@pytest.mark.parametrize(("version", "reason"), [(99, "newer release"), (0, "older than any")])
def test_an_unsupported_version_raises_with_the_reason(bundle_copy, key, version, reason):
    manifest = json.loads((bundle_copy / "manifest.json").read_text())
    (bundle_copy / "manifest.json").write_text(
        json.dumps(manifest | {key: version, "graphs": "changed"})
    )
    with pytest.raises(BundleError, match=reason):
        load(bundle_copy)


def test_a_bundles_thresholds_change_its_results_and_its_name(tmp_path, shipped):
    bundle_copy = shutil.copytree(SHIPPED, tmp_path / "bundle")
    manifest = json.loads((bundle_copy / "manifest.json").read_text())
    manifest["thresholds"] |= {"min_absent_score": 0.99, "min_popular_topic_score": 0.99}
    (bundle_copy / "manifest.json").write_text(json.dumps(manifest))
    with load(bundle_copy, threads=1) as strict:
        before, after = shipped.generate(SEGMENTATION), strict.generate(SEGMENTATION)
    assert before.absent and not after.absent
    assert before.model != after.model


def test_the_shipped_graphs_are_valid_onnx():
    graphs = sorted(SHIPPED.glob("*.onnx"))
    assert [graph.stem for graph in graphs] == ["encode.cuda", *sorted(GRAPH_NAMES)]
    for graph in graphs:
        onnx.checker.check_model(graph)


def test_the_model_name_depends_on_the_weights(tiny_run, tiny_bundle, tmp_path):
    names = [
        export_bundle(tiny_run, checkpoint, tmp_path / "b").name
        for checkpoint in ("pretrained", "round-1")
    ]
    assert names[0][-8:] != names[1][-8:]
    assert names[1] == json.loads((tiny_bundle / "manifest.json").read_text())["name"]


def test_export_overwrites_nothing_but_a_bundle(tiny_run, bundle_copy):
    (bundle_copy / "notes.txt").write_text("mine")
    with pytest.raises(KeyphraseError, match="holds more than a bundle"):
        export_bundle(tiny_run, "best", bundle_copy)
    assert (bundle_copy / "notes.txt").read_text() == "mine"


def test_a_silent_cpu_fallback_raises_for_cuda_and_is_reported_for_auto(monkeypatch):
    real_session = onnxruntime.InferenceSession

    def create_cpu_session(path, options, *_, **__):
        return real_session(path, options, ["CPUExecutionProvider"])

    monkeypatch.setattr("keyphrase.model.inference.cuda.check_driver_and_libraries", lambda: None)
    monkeypatch.setattr("keyphrase.model.workers.worker._has_cuda_provider", lambda: True)
    monkeypatch.setattr(onnxruntime, "InferenceSession", create_cpu_session)
    with pytest.raises(DeviceError, match="provider did not load"):
        load(device="cuda", threads=1)
    with load(device="auto", threads=1) as model:
        assert model.device == "cpu"
        assert model.generate(SEGMENTATION).present
