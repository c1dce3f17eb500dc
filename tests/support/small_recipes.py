"""The built-in recipes, shrunk until they run in seconds. No mechanism is changed."""

import json

from keyphrase.training.config.recipe import load_recipe

PUBLISHED = {
    "data": {"validation_papers": 10},
    "generator": {"embedding": 24, "encoder": 16, "attention": 16},
    "likelihood": {"epochs": 1, "batch": 16, "learning_rate": 0.02, "dropout": 0},
    "discriminator": {"embedding": 12, "hidden": 8, "dropout": 0},
    "judging": {"epoch_papers": 8, "batch": 16},
    "rounds": {"epoch_papers": 8, "batch": 16},
}
AIDED = {
    "data": {"validation_papers": 10},
    "network": {"dropout": 0},
    **{phase: {"epochs": 1, "batch": 16} for phase in ("spans", "topics", "likelihood")},
    "ranking": {"batch": 4},
    "adversarial": {
        "batch": 16,
        **dict.fromkeys(("first_discriminator_papers", "discriminator_papers"), 32),
        "generator_papers": 32,
    },
}


def load_small_recipe(name, *changes):
    """Return the small version of the recipe `name`, with `changes` merged over it."""
    return load_recipe(name, AIDED if name == "tiny" else PUBLISHED, *changes)


def format_toml_lines(sections, prefix=""):
    """Return `sections` as TOML lines with dotted keys, each beginning with `prefix`."""
    return [
        f"{prefix}{section}.{key} = {json.dumps(value)}"
        for section, values in sections.items()
        for key, value in values.items()
    ]


def write_small_recipe(directory, name, *changes):
    """Write the small recipe `name` and its `changes` to `directory`; return the last file."""
    parent = name
    for index, layer in enumerate([AIDED if name == "tiny" else PUBLISHED, *changes]):
        path = directory / f"{name}-{index}.toml"
        path.write_text("\n".join([f'extends = "{parent}"', *format_toml_lines(layer)]))
        parent = path.name
    return path
