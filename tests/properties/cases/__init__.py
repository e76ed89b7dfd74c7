"""For each public function and layer, a random call and the formula that it must follow."""

from properties.cases import functions, layers, models, ops, signals  # noqa: F401
from properties.problems import CASES

NAMES = list(CASES)
