"""What a search's strategy is given, and what it must answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from jaxtyping import PRNGKeyArray

from jaxmed.errors import check_whole, lookup
from jaxmed.introspection import fingerprint
from jaxmed.optim import Algorithm, find_optimizer
from jaxmed.optim.solve import dry_run
from jaxmed.search.space import Space


@dataclass(frozen=True)
class Search:
    """The settings of a search, which may cost ``population × generations`` full trainings.

    >>> search = Search("gwo", population=8, generations=5, patience=2)
    >>> search.check()
    >>> search.strategy
    'swarm'

    Attributes:
        optimizer: What proposes the candidates: a name from ``jaxmed.optim.OPTIMIZERS``, or an
            algorithm's class.
        population: The number of candidates in a generation.
        generations: The most generations.
        patience: The search ends after so many generations in a row without a better candidate.
        prunes: Whether a full training stops early if it falls behind the best earlier ones.
        strategy: What decides who trains next, and for how long: a name from ``STRATEGIES``.
    """

    optimizer: str | Algorithm = "woa"
    population: int = 5
    generations: int = 11
    patience: int | None = None
    prunes: bool = True
    strategy: str = "swarm"

    def check(self) -> None:
        """Raise now what starting this search would raise, such as too small a population."""
        from jaxmed.search.registry import STRATEGIES  # Each strategy imports this file.

        lookup(STRATEGIES, self.strategy, "strategy")
        check_whole("population", self.population, 1, 100_000)
        check_whole("generations", self.generations, 1, 1_000_000)
        if self.patience is not None:
            check_whole("patience", self.patience, 1, 1_000_000)
        kind: Any = find_optimizer(self.optimizer)
        dry_run(kind, self.population)

    def describe(self) -> dict[str, Any]:
        """Return plain values that change whenever the search would."""
        return vars(self) | {"optimizer": fingerprint(find_optimizer(self.optimizer))}


class Request(NamedTuple):
    """A training that a strategy asks for.

    Attributes:
        values: A value for each dimension of the space.
        epochs: How many epochs the candidate is to have had in all, up to a full training's.
        parent: To carry on from an earlier, shorter trial of these values, its position among the
            trials. This saves the parent's epochs, and changes no result.
    """

    values: dict[str, Any]
    epochs: int
    parent: int | None = None


class Trial(NamedTuple):
    """The answer to one request.

    Attributes:
        generation: Which call of the strategy's ``ask`` made the request, counted from 0.
        values: The request's values.
        fitness: The validation loss. It is infinite if the training diverged.
        status: ``"ok"``, ``"stopped"`` if it was pruned, ``"diverged"``, or ``"repeat"`` if an
            earlier trial had already given the answer.
        seconds: The time that its training took.
        epochs: The request's epochs.
    """

    generation: int
    values: dict[str, Any]
    fitness: float
    status: str
    seconds: float
    epochs: int


class Strategy(NamedTuple):
    """Three functions that decide who trains next. List them in ``STRATEGIES`` under a name.

    A strategy must depend on its key and its trials alone, since an interrupted search resumes by
    running it again. This one tries the two ends of a space and its middle, and then stops:

    >>> from jaxmed.search import Real, decode
    >>> def init(space, search, epochs, key):
    ...     return [Request(decode(space, [x] * len(space)), epochs) for x in (-1, 0, 1)]
    >>> grid = Strategy(init, ask=lambda state: state, tell=lambda state, trials: [])
    >>> state = grid.init({"dropout": Real(0, 0.5)}, Search(), 10, None)
    >>> grid.ask(state)[1]
    Request(values={'dropout': 0.25}, epochs=10, parent=None)

    Attributes:
        init: Takes the space, the settings, the epochs of a full training and a key. It returns
            the strategy's state, which may be anything.
        ask: Takes the state, and returns the requests that train next, together. An empty list
            ends the search.
        tell: Takes the state and all the trials so far, the last of which answer the last ``ask``
            in its order. It returns the next state.
    """

    init: Callable[[Space, Search, int, PRNGKeyArray], Any]
    ask: Callable[[Any], Sequence[Request]]
    tell: Callable[[Any, Sequence[Trial]], Any]
