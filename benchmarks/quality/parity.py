"""How often batched inference agrees with eager PyTorch, and with unbatched inference."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import click

from benchmarks.support.cli import CONTEXT_SETTINGS, EXISTING_DIRECTORY, EXISTING_FILE
from benchmarks.support.eager import create_eager_pool
from keyphrase.model import Options, Result, load
from keyphrase.model.bundle.manifest import SHIPPED
from keyphrase.service.files.records import read_labelled_papers


def list_phrases(results: Iterable[Result]) -> list[list[str]]:
    """Return, per result in `results`, the texts of its present and then its absent phrases."""
    return [[p.text for p in r.present] + [p.text for p in r.absent] for r in results]


@click.command(context_settings=CONTEXT_SETTINGS)
@click.argument("file", type=EXISTING_FILE)
@click.option("--model", "bundle", type=EXISTING_DIRECTORY, default=SHIPPED, help="A bundle.")
@click.option("--count", "max_papers", default=500, help="The maximum number of papers.")
def main(file: Path, bundle: Path, max_papers: int) -> None:
    """Print how many papers of FILE get identical phrases. Requires the `train` extra."""
    papers = list(islice(read_labelled_papers([file]), max_papers))
    with load(bundle) as model, create_eager_pool(bundle) as eager_pool:
        for options in (Options(), Options(top_k=5)):
            batched = list_phrases(model.generate_many(papers, options))
            references = {
                "PyTorch": list_phrases(eager_pool.map(papers, options)),
                "alone": list_phrases(model.generate(paper, options) for paper in papers),
            }
            for name, reference in references.items():
                match_count = sum(a == b for a, b in zip(batched, reference, strict=True))
                print(
                    f"top_k={options.top_k}, against {name}: {match_count} of {len(papers)} equal"
                )


if __name__ == "__main__":
    main()
