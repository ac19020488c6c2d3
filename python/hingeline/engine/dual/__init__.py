"""The rule of a default `fit`: dual coordinate ascent, in memory, on disk or on a cluster."""
