"""Matrices in, numbers out."""
