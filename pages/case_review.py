"""One case: the image beside the verdict, and below it how the verdict came about."""

from pages.components.frame import header

header("Case review")
