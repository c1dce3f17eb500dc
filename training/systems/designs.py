"""The designs that a recipe can name."""

from torch import Tensor

from keyphrase.model.bundle.lexicon import Lexicon
from keyphrase.training.config.recipe import Recipe
from keyphrase.training.systems.guided.system import GuidedSystem
from keyphrase.training.systems.published.system import PublishedSystem
from keyphrase.training.systems.system import System


def build_system(
    recipe: Recipe, lexicon: Lexicon, weights: dict[str, Tensor] | None = None
) -> System:
    """Return the system of `recipe` for `lexicon`; with `weights` loaded, in evaluation mode."""
    system = (
        GuidedSystem(recipe, lexicon)
        if recipe.design == "aided"
        else PublishedSystem(recipe, lexicon)
    )
    if weights is not None:
        system.network.eval().load_state_dict(weights)
    return system
