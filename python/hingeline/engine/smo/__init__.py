"""The solver of the kernel machines: sequential minimal optimisation, in blocks."""
