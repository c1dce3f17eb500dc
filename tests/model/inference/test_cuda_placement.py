"""What onnxruntime-gpu does with the shipped graphs, on a host that may have no GPU.

Stand-ins replace NVIDIA's libraries, so this shows placement and memory limits, and no results.
"""

import json
import re
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from onnx import helper
from processes import ROOT, build_environment

from keyphrase.model.bundle.manifest import GRAPH_NAMES, SHIPPED
from keyphrase.model.inference.onnx_runtime import select_cuda_variant
from keyphrase.model.networks.guided.network import GuidedNetwork
from keyphrase.training.config.recipe import load_recipe
from keyphrase.training.export.onnx_graphs import write_graphs
from keyphrase.training.weights import write_weights

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def graph_paths(source, tmp_path_factory):
    """The graphs that CUDA runs: the shipped model's, and an untrained transformer's."""
    directory = tmp_path_factory.mktemp("transformer")
    config = load_recipe("large", {"network": {"transformer_layers": 2}}).network
    network = GuidedNetwork(config, source.lexicon).eval()
    write_graphs(network, source.lexicon, write_weights(network.state_dict(), directory), directory)
    return {
        (model, name): select_cuda_variant(bundle / f"{name}.onnx")
        for model, bundle in (("shipped", SHIPPED), ("transformer", directory))
        for name in GRAPH_NAMES
    }


@pytest.fixture(scope="module")
def report(stand_in_cuda, graph_paths):
    script = ROOT / "tests" / "support" / "stand_in_cuda" / "report.py"
    output = subprocess.check_output(
        [sys.executable, script, *graph_paths.values()], env=build_environment(**stand_in_cuda)
    )
    return json.loads(output)


def walk_nodes(graph):
    """Yield the nodes of `graph` and of its subgraphs, in a valid execution order."""
    for node in graph.node:
        for inner in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
            yield helper.make_node("Identity", node.input, [value.name for value in inner.input])
            yield from walk_nodes(inner)
        yield node


def find_shape_nodes(graph):
    """Return the names of the nodes that read no data, which ONNX Runtime keeps on the CPU."""
    data, names = {value.name for value in graph.input}, set()
    for node in walk_nodes(graph):
        if node.op_type == "Shape" or data.isdisjoint(node.input):
            names.add(node.name)
        else:
            data.update(node.output)
    return names - {""}


@pytest.mark.parametrize("model", ["shipped", "transformer"])
@pytest.mark.parametrize("name", GRAPH_NAMES)
def test_every_node_that_reads_data_is_assigned_to_cuda(report, graph_paths, model, name):
    providers = report["nodes"][str(graph_paths[model, name])]
    cpu_nodes = {
        node for node, provider in providers.items() if provider != "CUDAExecutionProvider"
    }
    graph = onnx.load(graph_paths[model, name], load_external_data=False).graph
    assert len(providers) > len({n.name for n in walk_nodes(graph) if n.op_type != "Constant"}) / 4
    assert not any(node.op_type == "Conv" for node in walk_nodes(graph))
    assert len(cpu_nodes) < len(providers) / 2
    assert not cpu_nodes - find_shape_nodes(graph)


def test_the_decoders_state_stays_on_the_device(report):
    assert report["state_devices"] == ["cuda"]


def test_gpu_memory_is_capped(report):
    assert "Available memory" in report["opens_with"]["8"]
    assert report["opens_with"]["256"] == "cuda"


def test_the_cards_in_the_manual_are_those_that_the_runtime_has_kernels_for(stand_in_cuda):
    [provider] = Path(stand_in_cuda["PYTHONPATH"]).glob("onnxruntime/capi/*providers_cuda.so")
    built = set(re.findall(rb"-arch sm_(\d+)(\d)", provider.read_bytes()))
    listed = re.findall(rb"(?m)^\| (\d+)\.(\d) \|", (ROOT / "docs" / "gpu.md").read_bytes())
    assert built == set(listed)
