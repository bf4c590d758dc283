"""Recurrences over steps, the last axis, without a loop. `carried` is the value before the first step."""

import numpy as np

from monitor.core.columns import Column, Floats, Ints, Mask


def running(operation: np.ufunc, values: Column, carried: Column) -> Column:
    """The running sum, maximum or minimum."""
    if values.shape[-1] > 1:  # NumPy is slow to accumulate along an axis of one
        values = operation.accumulate(values, axis=-1)
    return np.asarray(operation(values, carried[..., None]))


def previous(values: Column, carried: Column) -> Column:
    return np.concatenate([carried[..., None], values[..., :-1]], axis=-1)


def faded(values: Floats, keep: Floats, carried: Floats) -> Floats:
    """y = keep * y + x. Over a few hundred steps the powers stay far inside the range of a float."""
    powers = keep ** np.arange(1, values.shape[-1] + 1)
    sums = running(np.add, values / powers, carried)
    sums *= powers
    return sums


def summed_since(restart: Mask, values: Floats, carried: Floats) -> Floats:
    """The sum of counts from the latest restart on."""
    sums = running(np.add, values, carried)
    before = running(np.maximum, (sums - values) * restart, np.zeros_like(carried))
    return np.asarray(sums - before)


def latest(chosen: Mask, values: Column, carried: Column) -> Column:
    """The value at the latest chosen step."""
    if chosen.shape[-1] == 1:
        return np.where(chosen, values, carried[..., None])
    step = np.maximum.accumulate(np.where(chosen, np.arange(chosen.shape[-1]), -1), axis=-1)
    found = np.take_along_axis(np.broadcast_to(values, chosen.shape), step, axis=-1)
    return np.where(step < 0, carried[..., None], found)


def climb(gains: Floats, at: Ints, height: Floats, start: Ints) -> tuple[Floats, Ints]:
    """Page's CUSUM, y = max(0, y + x), and the time of the step with which it last left zero."""
    sums = running(np.add, gains, height)
    heights = sums - running(np.minimum, sums, np.zeros_like(height))
    return heights, latest(previous(heights, height) <= 0, at, start)


def at_step(values: Column, step: Ints) -> Column:
    """Each series' values at its own step."""
    if values.shape[-1] == 1:
        return values[..., 0]
    return values[..., np.arange(len(step)), step]
