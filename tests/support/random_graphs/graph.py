"""A graph that is evaluated while it grows.

ONNX Runtime runs each new node at once, so shapes are observed rather than inferred. A graph has
one set of inputs for each of its `runs`. An extent is a number, or, where it differs between the
runs, the tuple of its sizes: that is a symbolic dimension.

Each value also has a noisy twin, computed from noisy operands and disturbed again as rounding
would disturb it. A node is rejected if the twins drift apart, since two correct implementations
could then disagree too.
"""

import contextlib
import math
from dataclasses import dataclass

import numpy as np

from ..models import make_model, node
from ..reference import run_onnxruntime

# Both are relative to a tensor's largest value, as is the tests' tolerance of 1e-4.
NOISE = 5e-7
MAX_DRIFT = 1e-5

OPSET = 22
MAX_ELEMENTS = 300_000
MAX_RANK = 5
FILLS_TILES = 4_000  # elements; graphs would otherwise dwindle to tensors that are all tail


class RejectedError(Exception):
    """What was being added does not suit this graph."""


@dataclass(frozen=True, eq=False)
class Value:
    name: str
    arrays: list  # one for each run
    noisy: list

    @property
    def shape(self):
        sizes = zip(*(array.shape for array in self.arrays), strict=True)
        return [each[0] if len(set(each)) == 1 else each for each in sizes]

    @property
    def size(self):
        return max(array.size for array in self.arrays)

    @property
    def rank(self):
        return self.arrays[0].ndim


def is_fixed(extent):
    return isinstance(extent, int)


def smallest(extent):
    return extent if is_fixed(extent) else min(extent)


def largest(extent):
    return extent if is_fixed(extent) else max(extent)


class Graph:
    def __init__(self, generator, runs):
        self.random = generator
        self.numbers = np.random.default_rng(generator.getrandbits(64))
        self.runs = runs
        self.symbols = {}  # the names of the inputs' symbolic extents
        self.inputs = []
        self.constants = []
        self.nodes = []
        self.results = []
        self.exported = []  # results that are outputs even if a later node reads them

    def chance(self, probability):
        return self.random.random() < probability

    def require(self, condition):
        if not condition:
            raise RejectedError

    @contextlib.contextmanager
    def attempt(self):
        """Undoes what the block added, if it is rejected."""
        lists = self.inputs, self.constants, self.nodes, self.results, self.exported
        lengths = [len(each) for each in lists]
        try:
            yield
        except RejectedError:
            for each, length in zip(lists, lengths, strict=True):
                del each[length:]
            raise

    def operands(self):
        """The float values so far, oldest first."""
        values = self.inputs[:1] + self.results
        return [value for value in values if value.arrays[0].dtype == np.float32]

    def pick(self):
        """Usually the latest value, which makes chains that fuse; else a large earlier one."""
        values = self.operands()
        if self.chance(0.85 if values[-1].size >= FILLS_TILES else 0.5):
            return values[-1]
        return self.random.choices(values, [value.size for value in values])[0]

    def extent(self, name, sizes, symbol_sizes):
        if self.runs == 1 or self.chance(0.25):
            return self.random.choice(sizes)
        extent = self.random.choice(symbol_sizes)
        self.symbols[extent] = name
        return extent

    def input(self, shape, draw=None):
        """A new input. `draw` makes an array of a given shape; by default, standard normal."""
        self.require(all(is_fixed(extent) or extent in self.symbols for extent in shape))
        draw = draw or self.normal
        runs = range(self.runs)
        arrays = [draw([n if is_fixed(n) else n[run] for n in shape]) for run in runs]
        self.inputs.append(Value(f"x{len(self.inputs)}", arrays, [*map(self._disturb, arrays)]))
        return self.inputs[-1]

    def constant(self, values, dtype=np.float32):
        arrays = [np.asarray(values, dtype)] * self.runs
        self.constants.append(Value(f"c{len(self.constants)}", arrays, arrays))
        return self.constants[-1]

    def integers(self, values):
        return self.constant(values, np.int64)

    def normal(self, shape):
        self.require(math.prod(shape) <= MAX_ELEMENTS)
        return np.asarray(self.numbers.standard_normal(shape), np.float32)

    def weights(self, shape, fan_in=1):
        return self.constant(self.normal(shape) / math.sqrt(fan_in))

    def add(self, operator, *operands, **attributes):
        return self.add_many(operator, 1, *operands, **attributes)[0]

    def add_many(self, operator, count, *operands, **attributes):
        """Adds a node with `count` results. An operand of None is an omitted one."""
        names = [f"v{len(self.results) + i}" for i in range(count)]
        inputs = [operand.name if operand else "" for operand in operands]
        while not inputs[-1]:
            inputs.pop()
        new = node(operator, inputs, names, name=f"n{len(self.nodes)}", **attributes)
        given = [operand for operand in operands if operand]
        runs = range(self.runs)
        clean = [_evaluate(new, {x.name: x.arrays[run] for x in given}) for run in runs]
        noisy = [_evaluate(new, {x.name: x.noisy[run] for x in given}) for run in runs]
        results = [
            Value(name, [run[name] for run in clean], [self._disturb(run[name]) for run in noisy])
            for name in names
        ]
        for result in results:
            self.require(all(map(_is_sound, result.arrays, result.noisy)))
        self.nodes.append(new)
        self.results += results
        self.exported += [result.name for result in results if self.chance(0.05)]
        return results

    def prefix(self, length=None):
        """The model of the first `length` nodes, or of all, and its inputs for each run."""
        nodes = self.nodes[:length]
        read = {name for each in nodes for name in each.input}
        written = {name for each in nodes for name in each.output}
        wanted = (written - read) | written.intersection(self.exported)
        inputs = [value for value in self.inputs if value.name in read]
        model = make_model(
            nodes,
            self._declare(inputs),
            self._declare(value for value in self.results if value.name in wanted),
            {value.name: value.arrays[0] for value in self.constants if value.name in read},
            OPSET,
        )
        return model, [{x.name: x.arrays[run] for x in inputs} for run in range(self.runs)]

    def _declare(self, values):
        """Extents that are computed from symbols are left unknown."""
        return {
            x.name: (
                x.arrays[0].dtype,
                [n if is_fixed(n) else self.symbols.get(n) for n in x.shape],
            )
            for x in values
        }

    def _disturb(self, array):
        if array.dtype != np.float32 or not _is_moderate(array):
            return array
        noise = self.numbers.uniform(-NOISE, NOISE, array.shape) * np.abs(array).max()
        return np.asarray(array + noise, np.float32)


def _evaluate(new, operands):
    return run_onnxruntime(make_model([new], operands, new.output, opset=OPSET), operands)


def _is_moderate(array):
    return array.size > 0 and 1e-2 <= np.abs(array).max() <= 1e3


def _is_sound(array, noisy):
    """Whether a result is of a moderate size, is not all alike, and is close to its twin."""
    if not 0 < array.size <= MAX_ELEMENTS or array.ndim > MAX_RANK:
        return False
    if array.dtype != np.float32:
        return True
    peak = np.abs(array).max()
    return (
        _is_moderate(array)
        and (array.size == 1 or array.std() > 1e-2 * peak)
        and np.abs(array - noisy).max() <= MAX_DRIFT * peak
    )
