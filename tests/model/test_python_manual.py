import re

from processes import ROOT


def test_the_samples_run(capsys):
    samples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.S)
    exec("".join(samples), namespace := {})
    namespace["model"].close()
    assert "empty_input" in capsys.readouterr().out
    assert "graph cuts" in dict(namespace["keywords"])
    assert len(namespace["lists"]) == len(namespace["scored"]) == 2
