"""Load a study file as a list of training runs."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from keyphrase.model.errors import KeyphraseError
from keyphrase.training.config.common import Section, describe_differences
from keyphrase.training.config.published import PublishedRecipe
from keyphrase.training.config.recipe import Values, find_toml, load_recipe, validate_settings
from keyphrase.training.loop.resume import AFTER_PRETRAINING

BUILT_IN = Path(__file__).parent.parent / "studies"
BASELINE, MAIN = "catseq", "gan-mr"
SYSTEMS = (
    *(BASELINE, "catseq-d", "catseq-corr", "catseq-tg", "catseq-rl"),
    *(MAIN, "gan-sr", "gan-no-attention", "gan-no-document", "gan-aaai"),
)
EPOCHS_PREFIX, RATE_PREFIX, SEED_PREFIX = (f"{MAIN}-{kind}-" for kind in ("epochs", "rate", "seed"))


@dataclass(frozen=True)
class _StudyFile(Section):
    recipes: tuple[str, ...] = SYSTEMS
    # Each of these values adds a run of gan-mr.
    discriminator_epochs: tuple[float, ...] = ()
    learning_rates: tuple[float, ...] = ()
    seeds: tuple[int, ...] = ()
    all: Values = field(default_factory=dict)  # overrides for every recipe
    only: dict[str, Values] = field(default_factory=dict)  # further overrides, by recipe name


@dataclass(frozen=True)
class Run:
    """One training run of a study."""

    recipe: PublishedRecipe
    parent: str | None  # the earlier run whose pre-trained weights it starts from

    @property
    def name(self) -> str:
        return self.recipe.name


def load_study(name_or_path: str) -> list[Run]:
    """Return the runs of the built-in study or TOML file `name_or_path`, parents first."""
    path = find_toml("study", name_or_path, BUILT_IN)
    try:
        recipes = _load_recipes(
            validate_settings(_StudyFile, tomllib.loads(path.read_text("utf-8-sig"))), path
        )
    except ValueError as error:
        raise KeyphraseError(t"study {path}: {error}") from error
    return [
        Run(recipe, _find_parent_run(recipe, recipes[:index]))
        for index, recipe in enumerate(recipes)
    ]


def _load_recipes(study: _StudyFile, path: Path) -> list[PublishedRecipe]:
    """Return the validated recipes of `study` and its variants, resolved relative to `path`."""
    if unknown := study.only.keys() - set(study.recipes):
        raise ValueError(f"only.{min(unknown)}: expected one of {', '.join(study.recipes)}")
    variants: list[Values] = [
        *(
            {"name": f"{EPOCHS_PREFIX}{n:g}", "judging": {"epochs": n}}
            for n in study.discriminator_epochs
        ),
        *(
            {"name": f"{RATE_PREFIX}{r:g}", "rounds": {"learning_rate": r}}
            for r in study.learning_rates
        ),
        *({"name": f"{SEED_PREFIX}{seed}", "rounds": {"seed": seed}} for seed in study.seeds),
    ]
    requested = [(name, Values()) for name in study.recipes] + [
        (MAIN, variant) for variant in variants
    ]
    recipes: list[PublishedRecipe] = []
    for name, variant in requested:
        recipe = load_recipe(
            name, study.all, study.only.get(name, {}), variant, base_directory=path.parent
        )
        if not isinstance(recipe, PublishedRecipe):
            raise ValueError(
                f"{name} is not of the published design: its design is {recipe.design!r}"
            )
        if not recipe.name.replace("-", "").replace(".", "").replace("_", "").isalnum():
            raise ValueError(f"{recipe.name}: a run's name may hold letters, digits and -._")
        if any(recipe.name == other.name for other in recipes):
            raise ValueError(f"two runs are named {recipe.name}")
        if recipes and (change := describe_differences(recipes[0], recipe).get("data")):
            raise ValueError(f"the runs share one corpus, so {recipe.name} must have {change}")
        recipes.append(recipe)
    if not recipes:
        raise ValueError("recipes: must name one or more")
    return recipes


def _find_parent_run(recipe: PublishedRecipe, earlier: list[PublishedRecipe]) -> str | None:
    """Return the name of the first of `earlier` whose pre-training `recipe` can reuse, or None.

    One with the same generator and discriminator is preferred to one with the same generator only.
    """
    for allowed_differences in ({"rounds"}, AFTER_PRETRAINING):
        for other in earlier:
            if describe_differences(other, recipe).keys() <= allowed_differences:
                return other.name
    return None
