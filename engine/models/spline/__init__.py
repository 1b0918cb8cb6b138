"""Penalized cubic splines (P-splines, Eilers and Marx 1996) in one predictor. docs/kernel.md explains the method."""

from engine.models.spline.family import SPLINE_KEY, SplineFamily, build_spline_family

__all__ = ["SPLINE_KEY", "SplineFamily", "build_spline_family"]
