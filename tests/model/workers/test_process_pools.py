"""A module-level `load()` in a program that has its own process pool."""

import json
import subprocess
import sys

import pytest
from faulty import needs_processes
from processes import build_environment

TASKS = """
from keyphrase.model import Options, load

model = load(device="cpu", threads=2)
{module_level_statement}

def generate_keyphrase(barrier_directory):
    import os, time

    open(os.path.join(barrier_directory, str(os.getpid())), "w").close()
    while len(os.listdir(barrier_directory)) < 3:  # so that each of the workers runs one task
        time.sleep(0.01)
    return model.generate("Graph cuts for image segmentation", Options({options})).present[0].key
"""
MAIN = """
if __name__ == "__main__":
    import json, multiprocessing, sys, psutil
    from concurrent.futures import ProcessPoolExecutor
    {import_statement}

    context = multiprocessing.get_context(sys.argv[1])
    with context.Pool(3) if sys.argv[2] == "Pool" else ProcessPoolExecutor(3, context) as pool:
        keys = list(pool.map(generate_keyphrase, ["barrier"] * 3))
        children = psutil.Process().children(recursive=True)
        # Python's own resource tracker and fork server are not workers.
        helpers = [
            child for child in psutil.Process().children()
            if any(f"multiprocessing.{{name}} import" in " ".join(child.cmdline())
                   for name in ("resource_tracker", "forkserver"))
        ]
        print(json.dumps([keys, len(children) - len(helpers)]))
"""
pytestmark = needs_processes


def check_pool(directory, start_method, pool_type, in_main=True, statement="", options=""):
    """Assert that the program has five workers, correct results and no temporary file left."""
    tasks = TASKS.format(module_level_statement=statement, options=options)
    (directory / "tasks.py").write_text(tasks)
    import_statement = "" if in_main else "from tasks import generate_keyphrase"
    main = MAIN.format(import_statement=import_statement)
    (directory / "main.py").write_text(tasks + main if in_main else main)
    (directory / "barrier").mkdir()
    (temporary_directory := directory / "tmp").mkdir()
    output = subprocess.check_output(
        [sys.executable, "main.py", start_method, pool_type],
        cwd=directory,
        env=build_environment(TMPDIR=str(temporary_directory)),
        timeout=180,
    )
    keys, worker_count = json.loads(output)
    assert keys == ["graph cut"] * 3
    assert worker_count == 5  # three of the pool, and two of the main process's model
    assert list(temporary_directory.iterdir()) == []


@pytest.mark.parametrize("pool_type", ["Pool", "ProcessPoolExecutor"])
@pytest.mark.parametrize("start_method", ["fork", "forkserver", "spawn"])
def test_a_pool_worker_starts_no_process(tmp_path, start_method, pool_type):
    check_pool(tmp_path, start_method, pool_type)


@pytest.mark.parametrize("start_method", ["forkserver", "spawn"])
def test_a_module_that_a_worker_imports_for_its_first_task_starts_none(tmp_path, start_method):
    check_pool(tmp_path, start_method, "Pool", in_main=False)


@pytest.mark.parametrize("start_method", ["forkserver", "spawn"])
def test_a_model_that_is_used_during_the_import_starts_none(tmp_path, start_method):
    check_pool(tmp_path, start_method, "Pool", statement="model.generate('Graph cuts')")


@pytest.mark.parametrize("start_method", ["fork", "forkserver", "spawn"])
def test_a_vocabulary_that_a_worker_builds_leaves_no_temporary_directory(tmp_path, start_method):
    (tmp_path / "terms.txt").write_text("Graph cuts\nImage segmentation\n")
    check_pool(tmp_path, start_method, "Pool", options="vocabulary='terms.txt'")
