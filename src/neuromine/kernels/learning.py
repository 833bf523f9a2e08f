"""Errors, gradients and weight updates for whole runs of batches."""

import math
from typing import Any, NamedTuple

from neuromine.kernels.codes import (
    ADAM,
    BINARY_ENTROPY,
    CROSS_ENTROPY,
    CURVE,
    LEARNS,
    SPREAD,
    SQUARED,
)
from neuromine.kernels.compiling import inner, kernel
from neuromine.kernels.hashing import mix, shuffle
from neuromine.kernels.lanes import WIDTH, at, filled, fma, if_positive, load, sqrt, store
from neuromine.kernels.passes import backward, forward, load_cases
from neuromine.kernels.tables import steps_gradient, tabulate

Pointer = Any

_SMALLEST_PROBABILITY = 1e-15
# Keeps decaying averages out of the denormal range, where some processors crawl.
_TINY = 1e-30
_ADAM_EPSILON = 1e-8
# One wild residual may pull a spread this hard and no harder.
_LARGEST_SURPRISE = 25.0


class Task(NamedTuple):
    """What the error is a function of, other than the weights."""

    instructions: Any
    heads: Any
    shapes: Any  # see `tabulate`
    feed: Any  # a case per row: its inputs, its targets, and its weight
    case_weight: int  # the column of that weight
    masks: Any  # see `forward`
    work: Any  # values, slopes and deltas
    chosen: Any  # scratch for a chunk's row numbers


class Update(NamedTuple):
    """A learning rule and its schedule."""

    rule: int
    rate: float
    momentum: float
    squares_memory: float  # Adam's β₂
    warm_up: float  # share of the run in which the rate rises; it then falls on a cosine
    anneal: bool
    averaging: float  # rate of the moving average of the weights
    total_steps: int


@inner
def _blame(
    head: Any, values: Pointer, deltas: Pointer, weights: Pointer, stride: int, count: int
) -> float:
    """Write one output's deltas, and return its weighted sum of errors."""
    outputs, delta = at(values, head.row * stride), at(deltas, head.row * stride)
    targets = at(values, head.target * stride)
    error = 0.0
    for case in range(count):
        target, weight = targets[case], weights[case]
        if target != target:
            continue
        if head.kind == SQUARED:
            miss = outputs[case] - target
            delta[case] = weight * miss
            error += weight * miss * miss / 2
        elif head.kind == BINARY_ENTROPY:
            # Through a sigmoid or softmax, this is the delta before the activation.
            delta[case] = weight * (outputs[case] - target)
            right = abs(outputs[case] - (1.0 - target))
            error -= weight * math.log(max(right, _SMALLEST_PROBABILITY))
        elif head.kind == SPREAD:
            # The output is log σ, and the error a normal distribution's: log σ + z²/2.
            z = (values[head.mean * stride + case] - target) * math.exp(-outputs[case])
            delta[case] = weight * (1.0 - min(z * z, _LARGEST_SURPRISE))
        else:
            state = int(target)
            for node in range(head.size):
                miss = outputs[node * stride + case] - (node == state)
                delta[node * stride + case] = weight * miss
                if head.kind != CROSS_ENTROPY:
                    error += weight * miss * miss / 2
            if head.kind == CROSS_ENTROPY:
                right = outputs[state * stride + case]
                error -= weight * math.log(max(right, _SMALLEST_PROBABILITY))
    return error


@inner
def _clear(memory: Pointer, count: int) -> None:
    for place in range(0, count, WIDTH):
        store(memory, place, filled(load(memory, 0), 0.0))


@kernel
def sweep(task: Task, rows: Any, weights: Any, gradient: Any, dropout_seed: int) -> float:
    """The summed error of `rows`. Unless `gradient` is empty, it is set to that sum's gradient."""
    _, height, stride = task.work.shape
    values = at(task.work, 0)
    slopes, deltas = at(values, height * stride), at(values, 2 * height * stride)
    w, g, chunk = at(weights, 0), at(gradient, 0), len(task.chosen)
    case_weights = at(values, task.case_weight * stride)
    _clear(g, len(gradient))
    error = 0.0
    for start in range(0, len(rows), chunk):
        count = min(chunk, len(rows) - start)
        padded = load_cases(task.feed, at(rows, start), count, at(task.chosen, 0), values, stride)
        seed = mix(dropout_seed + start) if dropout_seed else 0
        forward(task.instructions, w, values, slopes, stride, padded, at(task.masks, 0), seed)
        if len(gradient):
            first = task.feed.shape[1] * stride
            _clear(at(deltas, first), height * stride - first)
        for i in range(len(task.heads)):
            head = task.heads[i]
            error += head.scored * _blame(head, values, deltas, case_weights, stride, count)
        if len(gradient):
            backward(task.instructions, w, g, values, slopes, deltas, stride, padded)
    for i in range(len(task.instructions) if len(gradient) else 0):
        op = task.instructions[i]
        if op.kind == CURVE and op.flags & LEARNS:
            shape = at(task.shapes, op.weights)
            steps_gradient(at(g, op.steps), at(g, op.weights), shape, op.depth)
    return error


@inner
def scheduled_rate(update: Update, step: int, hurry: float) -> float:
    """The learning rate at `step`. A time cap can `hurry` the run to a later share of itself."""
    if not update.anneal:
        return update.rate
    done = max((step + 0.5) / update.total_steps, hurry)
    if done < update.warm_up:
        return update.rate * done / update.warm_up
    falling = min(1.0, (done - update.warm_up) / (1.0 - update.warm_up))
    return update.rate * (1.0 + math.cos(math.pi * falling)) / 2


@inner
def _descend(
    update: Update, step: int, rate: float, share: float, weights: Pointer, g: Pointer, moments: Any
) -> None:
    """One step of AdamW, or of gradient descent with momentum, on `share` times the gradient.

    `moments` holds, per weight: the running gradient, its square, a multiplier of the rate (zero
    for a frozen or absent connection) and the weight decay.
    """
    size = moments.shape[1]
    means, squares = at(moments, 0), at(moments, size)
    rates, decays = at(moments, 2 * size), at(moments, 3 * size)
    beta, memory = update.momentum, update.squares_memory
    mean_bias = (1.0 - beta) / (1.0 - beta ** (step + 1.0))
    square_bias = 1.0 / (1.0 - memory ** (step + 1.0))
    for i in range(0, size, WIDTH):
        slope = load(g, i) * share
        move = fma(load(means, i), beta, slope)
        move = if_positive(move * move - _TINY, move, 0.0)
        store(means, i, move)
        if update.rule == ADAM:
            square = fma(load(squares, i), memory, fma(slope, slope, _TINY) * (1.0 - memory))
            store(squares, i, square)
            move = move * mean_bias / (sqrt(square * square_bias) + _ADAM_EPSILON)
        w = load(weights, i)
        store(weights, i, w - fma(load(decays, i), w, move) * (load(rates, i) * rate))


@kernel
def learn(
    task: Task,
    update: Update,
    rows: Any,
    batches_per_epoch: int,
    state: Any,
    moments: Any,
    seed: int,
    first_step: int,
    last_step: int,
    hurry: float,
) -> tuple[float, float]:
    """Take steps, reshuffling `rows` at each epoch. Returns the summed error and the last rate.

    `state` holds the weights, their gradient and their moving average.
    """
    weights, gradient = state[0], state[1]
    w, average = at(weights, 0), at(state[2], 0)
    error = rate = 0.0
    for step in range(first_step, last_step):
        batch = step % batches_per_epoch
        step_seed = mix(seed + step)
        if batch == 0 and batches_per_epoch > 1:
            shuffle(rows, step_seed)
        # Batches differ by one row at most: a short last one would make a noisy step.
        start = batch * len(rows) // batches_per_epoch
        stop = (batch + 1) * len(rows) // batches_per_epoch
        error += sweep(task, rows[start:stop], weights, gradient, step_seed | 1)
        rate = scheduled_rate(update, step, hurry)
        _descend(update, step, rate, 1.0 / (stop - start), w, at(gradient, 0), moments)
        tabulate(task.instructions, weights, task.shapes)
        if update.averaging:
            pull = max(update.averaging, 4.0 / (step + 4.0))
            for i in range(0, len(weights), WIDTH):
                store(average, i, fma(load(w, i) - load(average, i), pull, load(average, i)))
    return error, rate
