"""The matplotlib backend for exported figures. Importing matplotlib is slow, so import this package lazily.

Axes, legends and margins are laid out here instead of by matplotlib. Its constrained layout takes about three times
as long for nine panels, misaligns residual plots and clips long axis titles.
"""
