"""Least-squares polynomials of all degrees from one pass over the data, in a basis adapted to the data.

Other packages import only `family`. docs/kernel.md explains the algorithms of the other modules.
"""
