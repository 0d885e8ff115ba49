"""Counts cone solves. Apart from the programs, so that counting does not import cvxpy."""

from dataclasses import dataclass


@dataclass
class ConeTally:
    """How many cone programs were posed, how many needed a second attempt, and how many were given up."""

    solved: int = 0
    retried: int = 0
    failed: int = 0
