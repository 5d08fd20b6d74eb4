"""Formal verification: bounded model checking, k-induction and invariant generation."""
