"""From a recipe's members to a fitted ensemble: what each model reads, and how it learns.

Nothing that is imported here loads the optimizers, so a prediction does not wait for them.
"""

from jaxmed.learning.architecture import Architecture
from jaxmed.learning.inputs import INPUTS, Input, Views
from jaxmed.learning.learners import LEARNERS, Context, Fitted, Fold, Learner
from jaxmed.learning.needs import Needs

__all__ = [
    "INPUTS",
    "LEARNERS",
    "Architecture",
    "Context",
    "Fitted",
    "Fold",
    "Input",
    "Learner",
    "Needs",
    "Views",
]
