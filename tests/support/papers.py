"""Synthetic papers with a rule to learn: the two terms in the title are the present keyphrases,
and the field's name, which the text never contains, is the absent one.
"""

import json
import random
import string
from pathlib import Path

from keyphrase.model import Paper

FIELDS = {
    "computer vision": "image pixel camera edge texture colour stereo depth",
    "public health": "vaccine clinic patient nurse hospital fever dose symptom",
    "marine biology": "coral reef plankton whale tide algae lagoon salmon",
    "urban planning": "street housing transit zoning district bridge traffic park",
}
HEADS = "analysis model survey design mapping detection".split()


def generate_synthetic_papers(count, seed):
    rng = random.Random(seed)
    return [_generate_paper(rng) for _ in range(count)]


def _generate_paper(rng):
    field = rng.choice(list(FIELDS))
    a, b, c, d, e = rng.sample(FIELDS[field].split(), 5)
    if rng.random() < 0.4:  # an out-of-vocabulary word
        a = "".join(rng.choices(string.ascii_lowercase, k=7)) + "o"
    first, second = f"{a} {rng.choice(HEADS)}", f"{b} {c}"
    sentences = [
        f"We study {first} with {d}.",
        f"The {e} is measured for each {second}.",
        f"Our results on {d} are better than before.",
    ]
    rng.shuffle(sentences)
    abstract = " ".join(sentences[: rng.randint(2, 3)])
    return Paper(f"{first.capitalize()} for {second}", abstract, (first, second, field))


def write_papers(path, papers):
    lines = [json.dumps({"id": index, **vars(paper)}) for index, paper in enumerate(papers)]
    path.write_text("\n".join(lines) + "\n")
    return path


# Ordinary prose, for the shipped model.
FIXTURES = Path(__file__).parent.parent / "fixtures"
WRITTEN_PAPERS = [
    Paper(**json.loads(line)) for line in (FIXTURES / "papers.jsonl").read_bytes().splitlines()
]
SEGMENTATION = Paper(
    "Graph cuts for image segmentation",
    "We present an energy minimisation method for interactive image segmentation. The user marks "
    "a few pixels as object or background, and graph cuts find the globally optimal boundary under "
    "a Markov random field. Experiments on medical images show that graph cuts are faster than "
    "level sets.",
)
IRRIGATION = Paper(
    "Drip irrigation raises water use efficiency of maize under drought stress",
    "Water scarcity limits crop yield in arid regions. In a two-year field trial we compared drip "
    "irrigation with furrow irrigation on maize. Drip irrigation kept soil moisture steady, cut "
    "evapotranspiration and raised water use efficiency by a fifth without loss of grain yield.",
)
