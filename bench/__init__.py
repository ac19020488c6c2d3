"""Benchmarks, and the independent optima that they are judged by."""
