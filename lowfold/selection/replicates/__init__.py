"""Finds rows that belong together: scans of a sample, visits of a person, near copies."""

from lowfold.selection.replicates.find import Replicates, find_replicates

__all__ = ["Replicates", "find_replicates"]
