"""Measurement of memory use."""

import tracemalloc


def measure_peak_memory(evaluator, node):
    """Return the peak number of bytes allocated while `evaluator` computes `node`."""
    tracemalloc.start()
    try:
        evaluator.get(node)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
