import re
import subprocess
import sys

import pytest
from processes import KEYPHRASE, ROOT


def run_command(*command, **options):
    """Run `command` in the repository's root, and return its standard output."""
    return subprocess.check_output(command, text=True, cwd=ROOT, **options)


@pytest.fixture(scope="session")
def stand_in_cuda(tmp_path_factory):
    """Return environment variables that load the real onnxruntime-gpu on stub NVIDIA libraries."""
    directory, uv = tmp_path_factory.mktemp("cuda"), KEYPHRASE.with_name("uv")
    constraints = run_command(uv, "export", "--frozen", "--only-group=gpu", "--no-hashes")
    install = uv, "pip", "install", "--no-deps", "--python", sys.executable, "--constraints=-"
    run_command(*install, "--target", directory, "onnxruntime-gpu", input=constraints)
    provider = directory / "onnxruntime" / "capi" / "libonnxruntime_providers_cuda.so"
    linked_symbols = re.findall(r" U (_*cu\w+)", run_command("nm", "-Du", provider))
    dlsym_symbols = re.findall(r"(?m)^cudnn[A-Z]\w+$", run_command("strings", provider))
    stubs = (
        f"__attribute__((weak)) int {name}() {{ return 0; }}\n"
        for name in {*linked_symbols, *dlsym_symbols}
    )
    (directory / "stubs.c").write_text("".join(stubs))
    sources = ROOT / "tests" / "support" / "stand_in_cuda" / "device.c", directory / "stubs.c"
    library_names = re.findall(r"\[(libcu\S+)\]", run_command("readelf", "-d", provider))
    for name in (*library_names, "libcudnn.so.9"):
        flags = "-shared", "-fPIC", f"-Wl,-soname,{name},--default-symver"
        run_command("gcc", *flags, *sources, "-o", directory / name)
    return {"PYTHONPATH": str(directory), "LD_LIBRARY_PATH": str(directory)}
