"""The terms of a chart's polynomial."""

import heapq
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from lowfold.graph.value import Value, joined
from lowfold.storage import stored

MOST_DEGREE = 8


@stored("monomials")
class Monomials:
    """The constant, then each degree's terms as a term of the degree below times a coordinate."""

    levels: tuple[Tensor, ...]
    """For each degree from one, (2, terms): positions in the degree below, and coordinates."""

    def __call__(
        self, coordinates: Tensor, multiply: Callable[[Tensor, Tensor], Tensor] = torch.mul
    ) -> Tensor:
        """Shapes: (coordinates, rows) -> (terms, rows), so that every gather is contiguous."""
        terms = [coordinates.new_ones(1, coordinates.shape[1])]
        terms.append(coordinates[: self.n_coordinates])
        for parents, factors in self.levels[1:]:
            below = terms[-1].index_select(0, parents)
            terms.append(multiply(below, coordinates.index_select(0, factors)))
        return torch.cat(terms)

    def onnx(
        self, coordinates: Value, multiply: Callable[[Value, Value], Value] = Value.__mul__
    ) -> Value:
        """Shapes: (rows, coordinates) -> (rows, terms)."""
        terms = [coordinates.for_each_row(1.0), coordinates.span(0, self.n_coordinates)]
        for parents, factors in self.levels[1:]:
            terms.append(multiply(terms[-1].take(parents), coordinates.take(factors)))
        return joined(terms)

    @property
    def n_coordinates(self) -> int:
        return self.levels[0].shape[1] if self.levels else 0


def leading_monomials(variances: Sequence[float], count: int) -> list[tuple[int, ...]]:
    """Return the `count` terms that weigh most in a Gaussian kernel's series, by degree.

    A term lists its factors. Given coordinates of falling variance, the leading ones reach a high
    degree and those that only carry curvature enter linearly, so one number sets both the degree
    and the local dimension. All terms up to a degree would be far more at any useful dimension.
    """
    costs = [-math.log(min(max(variance, 1e-30), 0.99)) for variance in variances]
    terms: list[tuple[int, ...]] = []
    frontier: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    while frontier and len(terms) < count:
        cost, term = heapq.heappop(frontier)
        terms.append(term)
        if len(term) < MOST_DEGREE:
            for j in range(term[-1] if term else 0, len(costs)):
                longer = cost + costs[j] + math.log(term.count(j) + 1)
                heapq.heappush(frontier, (longer, (*term, j)))
    return sorted(terms, key=lambda term: (len(term), term))


def compile_monomials(terms: Sequence[tuple[int, ...]], device: torch.device) -> Monomials:
    """Take terms in order of degree, each with its parent among them."""
    levels, below = [], {terms[0]: 0}
    for degree in range(1, len(terms[-1]) + 1):
        of_degree = [term for term in terms if len(term) == degree]
        pairs = [[below[term[:-1]] for term in of_degree], [term[-1] for term in of_degree]]
        levels.append(torch.tensor(pairs, device=device))
        below = {term: i for i, term in enumerate(of_degree)}
    return Monomials(tuple(levels))
