"""The recipes, by name and modality."""

from breastfusion.errors import ModelError
from breastfusion.imaging.scan import Modality
from breastfusion.recipes import default
from breastfusion.recipes.recipe import Recipe

RECIPES = (*default.RECIPES,)


def find_recipe(name: str, modality: Modality) -> Recipe:
    for recipe in RECIPES:
        if (recipe.name, recipe.modality) == (name, modality):
            return recipe
    known = ", ".join(recipe.name for recipe in RECIPES if recipe.modality == modality)
    raise ModelError(f"There is no {modality} recipe named {name}. Known: {known}.")
