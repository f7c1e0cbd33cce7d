"""Random scripts of imperfect loop nests, and what Python makes of them, statement by statement.

Every value is a small whole number, so sums are exact in any order and results compare equal.
"""

import itertools
import random
import re

import numpy as np

EXTENTS = (1, 2, 3, 7, 16, 19, 26, 35)
INPUTS = {"p": "ac", "q": "cb", "r": "ab", "s": "bc", "t": "a", "u": "b", "v": "c", "w": "cab"}
OUTPUTS = {"x": "ab", "y": "ba", "z": "a", "o": "b", "f": ["a*b"]}
LARGEST_EXACT = 2**20


class Scope:
    """The loops around a statement, by the size that each runs over, and what it may use."""

    def __init__(self, loops=None, scalars=(), arrays=None):
        self.loops = dict(loops or {})
        self.scalars = list(scalars)
        self.inherited = len(self.scalars)
        self.arrays = dict(arrays or OUTPUTS)

    def copy(self):
        return Scope(self.loops, self.scalars, self.arrays)

    def covers(self, sizes):
        return all(part in self.loops for size in sizes for part in size.split("*"))


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = itertools.count()
        # How likely an access is to cross iterations, so that loops may not be distributed.
        self.hazard = self.random.choice([0, 0, 0.04, 0.25])

    def chance(self, probability):
        return self.random.random() < probability

    def index(self, scope, size):
        if "*" in size:
            return f"({self.index(scope, 'a')}) * b + {self.index(scope, 'b')}"
        i = scope.loops.get(size)
        if i and self.chance(self.hazard):
            return self.random.choice([f"{size} - 1 - {i}", f"max({i} - 1, 0)", f"{i} // 2", "0"])
        return i or self.random.choice(["0", f"{size} - 1"])

    def element(self, scope, arrays):
        weights = [(6 ** len(sizes) if scope.covers(sizes) else 0.2) for sizes in arrays.values()]
        (name,) = self.random.choices(list(arrays), weights)
        return f"{name}[{', '.join(self.index(scope, size) for size in arrays[name])}]"

    def operand(self, scope):
        settled = scope.scalars if self.chance(self.hazard) else scope.scalars[scope.inherited :]
        if settled and self.chance(0.5):
            return self.random.choice(settled)
        if scope.scalars[:-1] and self.chance(0.2):
            return self.random.choice(scope.scalars[:-1])
        return self.element(scope, scope.arrays if self.chance(0.05 + self.hazard) else INPUTS)

    def value(self, scope):
        a, b = self.operand(scope), self.operand(scope)
        product = f"{self.element(scope, INPUTS)} * {self.element(scope, INPUTS)}"
        forms = [a, product, product, f"{a} + {b}", f"max({a}, {b})", f"{a} * 2.0 - {b}", "1.0"]
        return self.random.choice([*forms, f"({a} if {self.condition(scope)} else {b})"])

    def condition(self, scope):
        if scope.loops and self.chance(0.5):
            i, j = (self.random.choice(list(scope.loops.values())) for _ in range(2))
            return self.random.choice([f"{i} < 5", f"1 <= {i} + {j} < 9", f"{i} % 2 == 0"])
        return f"{self.operand(scope)} > {self.operand(scope)}"

    def target(self, scope):
        if scope.scalars and self.chance(0.8):
            return self.random.choice(scope.scalars if self.hazard else scope.scalars[-1:])
        return self.element(scope, scope.arrays)

    def update(self, scope):
        target, value = self.target(scope), self.value(scope)
        added = [f"{target} += {value}"]
        return self.random.choice(
            [
                added,
                added,
                added,
                [f"{target} = {value}"] if len(scope.loops) < 3 else added,
                [f"{target} -= {value}"],
                [f"{target} = min({target}, {value})"],
                [f"{target} = {value} - {target}"],
                [f"if {value} > {target}:", f"    {target} = {value}"],
            ]
        )

    def best(self, scope):
        """An argmax: two values that are carried together."""
        best, other, value = self.target(scope), self.target(scope), self.operand(scope)
        stores = [f"    {best} = {value}", f"    {other} = {self.operand(scope)}"]
        return [f"if {value} > {best}:", *self.random.sample(stores, 2)]

    def window(self, scope):
        """A sum over neighbours, which tests for the border."""
        size, i = self.random.choice(list(scope.loops.items()))
        tap, step = f"tap{next(self.numbers)}", self.random.choice([1, 2])
        moved = scope.copy()
        moved.loops[size] = f"({i} + {tap} * {step} - {self.random.choice([0, 1, 2])})"
        term = f"{self.element(moved, INPUTS)} * {self.element(scope, INPUTS)}"
        return [
            f"for {tap} in range(3):",
            f"    if 0 <= {moved.loops[size]} < {size}:",
            f"        {self.target(scope)} += {term}",
        ]

    def scalar(self, scope):
        name, value = f"acc{next(self.numbers)}", self.value(scope)
        if self.chance(0.5):
            value = "0.0"
        scope.scalars.append(name)
        return [f"{name} = {value}"]

    def row(self, scope):
        name, size = f"row{next(self.numbers)}", self.random.choice("abc")
        inside = scope.copy()
        inside.loops[size] = i = f"e{next(self.numbers)}"
        value = self.value(inside)
        scope.arrays[name] = size
        return [
            f"{name} = allocate(float32[{size}])",
            f"for {i} in range({size}):",
            f"    {name}[{i}] = {value}",
        ]

    def branch(self, scope):
        lines = [f"if {self.condition(scope)}:", *self.suite(scope.copy(), 1)]
        return lines + (["else:", *self.suite(scope.copy(), 1)] if self.chance(0.5) else [])

    def loop(self, scope):
        size = self.random.choice([size for size in "abc" if size not in scope.loops])
        inside = scope.copy()
        inside.loops[size] = i = "ijk"["abc".index(size)]
        extent = self.random.choice([size] * 8 + [f"{size} - 1", f"{size} // 2"])
        count = self.random.choice([1, 1, 1, 2, 3] if len(inside.loops) < 2 else [1, 1, 1, 1, 2])
        return [f"for {i} in range({extent}):", *self.suite(inside, count)]

    def accumulation(self, scope):
        start = self.scalar(scope)
        return [
            *start,
            *self.loop(scope),
            f"{self.element(scope, scope.arrays)} += {scope.scalars[-1]}",
        ]

    def statement(self, scope):
        depth = len(scope.loops)
        weights = {
            self.loop: [12, 10, 3, 0][depth],
            self.accumulation: [1, 4, 4, 0][depth],
            self.update: [0.5, 2, 5, 10][depth],
            self.scalar: 0.7,
            self.row: [0.5, 1, 0, 0][depth],
            self.branch: [0, 0.5, 1, 1][depth],
            self.best: [0, 0.5, 0.5, 0.5][depth],
            self.window: [0, 0.5, 1, 1][depth],
        }
        return self.random.choices(list(weights), list(weights.values()))[0](scope)

    def suite(self, scope, count):
        return ["    " + line for _ in range(count) for line in self.statement(scope)]


class Shapes:
    """Stands for `float32`, in `allocate(float32[n])` and as a cast."""

    __call__ = staticmethod(float)

    def __getitem__(self, shape):
        return shape


def run_in_python(body, sizes, inputs):
    names = {"output_tensor": lambda shape, _: np.zeros(shape), "float32": Shapes(), **sizes}
    names |= {"exp": np.exp, "sqrt": np.sqrt, "inf": np.inf}
    names |= {"parallel": range, "const_range": range}
    names["allocate"] = lambda shape: np.full(shape, np.nan)
    exec("\n".join([f"def nests({', '.join(inputs)}):", *body]), names)
    with np.errstate(all="ignore"):
        return names["nests"](*(array.astype(np.float64) for array in inputs.values()))


def draw(seed):
    """Returns a script, inputs for it by name, and the outputs that Python computes."""
    for attempt in itertools.count():
        writer = Writer(f"{seed}/{attempt}")
        sizes = {size: writer.random.choice(EXTENTS) for size in "abc"}
        numbers = np.random.default_rng(seed)
        inputs = {
            name: numbers.integers(-3, 4, [sizes[size] for size in axes]).astype(np.float32)
            for name, axes in INPUTS.items()
        }
        body = [
            f'    {name} = output_tensor(({", ".join(axes)},), "float32")'
            for name, axes in OUTPUTS.items()
        ]
        body += writer.suite(Scope(), writer.random.choice([1, 2, 3]))
        body.append(f"    return {', '.join(OUTPUTS)}")
        expected = run_in_python(body, sizes, inputs)
        if all(np.all(np.abs(array) < LARGEST_EXACT) for array in expected):
            break
    parameters = ", ".join(f"{name}: float32[{', '.join(axes)}]" for name, axes in INPUTS.items())
    text = "\n".join([f"def nests({parameters}):", *body, ""])
    for size, extent in sizes.items():
        if writer.chance(0.7):
            text = re.sub(rf"\b{size}\b", str(extent), text)
        else:
            text = f"@size({size}, low=1)\n{text}"
    return text, inputs, expected
