"""Files to rows, and back. Nothing here imports scikit-learn, SciPy or DuckDB before it must."""
