"""Joins predictions to outcomes, tracks the MCC of each model, and says when it drops."""
