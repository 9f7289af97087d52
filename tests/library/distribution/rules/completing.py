"""Finds a table's rules, and completes rows from a generator that has learnt nothing."""

import numpy as np
import pandas as pd

from lowfold.distribution.rules.find import find_rules


def rules_of(frame, groups=None):
    return find_rules(frame, np.arange(len(frame)) if groups is None else groups)


def shuffled(rules, frame):
    free, random = rules.free(frame), np.random.default_rng(0)
    return pd.DataFrame({name: free[name].array[random.permutation(len(free))] for name in free})


def completed(frame, groups=None):
    """Return the rules in words, and whole rows from free columns that are shuffled apart."""
    rules = rules_of(frame, groups)
    return [rule.text for rule in rules.describe()], rules.complete(shuffled(rules, frame))
