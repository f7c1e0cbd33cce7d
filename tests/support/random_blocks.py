"""Random chains of perfect nests that index their operands as no operator would.

NumPy computes each over a grid of its loops. Values are small whole numbers, so results are exact.
"""

import math
import random

import numpy as np

EXTENTS = (1, 1, 2, 3, 3, 4, 5, 8, 9, 16, 17, 24, 33, 64, 100, 300)
MOST_ITERATIONS = 400_000
FOLDS = {"{} + {}": np.sum, "max({}, {})": np.max, "min({}, {})": np.min}


def spell_type(dtype, shape):
    return f"{dtype}[{', '.join(map(str, shape)) or '()'}]"


def element(name, indices):
    return f"{name}[{', '.join(indices) or '()'}]"


class Chain:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.dtype = self.random.choice(["float32"] * 4 + ["int32", "float64", "int64"])
        self.arrays = {}
        self.inputs = []
        self.lines = []

    def index(self, loops):
        i, j = (self.random.choice(list(loops)) for _ in range(2))
        odd = [f"{i} + {j}", f"{i} * 2 + {j}", f"{i} // 4", f"{i} % 3", f"{i} * 3", "1", f"{i} + 2"]
        return self.random.choice([*odd, f"{loops[i] - 1} - {i}", f"{i} * {loops[j]} + {j}", i])

    def operand(self, loops, grid):
        """An element of a new input."""
        indices = self.random.sample(list(loops), self.random.randint(0, min(len(loops), 4)))
        indices = [self.index(loops) if self.random.random() < 0.2 else i for i in indices]
        shape = [int(np.max(eval(index, dict(grid)))) + 1 for index in indices]
        if math.prod(shape) > MOST_ITERATIONS:
            return self.operand(loops, grid)
        name = f"x{len(self.arrays)}"
        self.arrays[name] = self.numbers.integers(-2, 3, shape).astype(self.dtype)
        self.inputs.append(name)
        return element(name, indices)

    def add_nest(self, previous):
        """Adds a nest that reads all of `previous`, if any, and returns the name of its result."""
        shape = list(self.arrays[previous].shape) if previous else []
        extents = [*shape]
        for extent in self.random.choices(EXTENTS, k=self.random.randint(0 if shape else 2, 4)):
            if math.prod(extents) * extent <= MOST_ITERATIONS and len(extents) < 7:
                extents.append(extent)
        loops = {f"i{n}": extent for n, extent in enumerate(extents)}
        grid = dict(zip(loops, np.indices(extents, sparse=True), strict=True))
        a, b, c = (self.operand(loops, grid) for _ in range(3))
        if previous:
            a = element(previous, list(loops)[: len(shape)])
        terms = [f"{a} * {b}"] * 4 + [f"{b} * {a}", a, f"{a} + {b}", f"({a} - {c}) * {b}"]
        term = self.random.choice([*terms, f"{a} * {b} * {c}", f"{a} * {a}"])
        kept = self.random.sample(list(loops), self.random.randint(0, min(len(loops), 4)))
        if self.random.random() < 0.5:
            kept.sort()
        spelling, fold = self.random.choice([*FOLDS.items(), *[("{} + {}", np.sum)] * 5])

        values = np.broadcast_to(eval(term, self.arrays | grid), extents)
        order = [list(loops).index(i) for i in [*kept, *(i for i in loops if i not in kept)]]
        summed = tuple(range(len(kept), len(loops)))
        name = f"y{len(self.arrays)}"
        result = fold(values.transpose(order), summed, initial=0)
        self.arrays[name] = np.asarray(np.clip(result, -5, 5), self.dtype)

        extents = "".join(f"{loops[i]}, " for i in kept)
        self.lines.append(f'    {name} = output_tensor(({extents}), "{self.dtype}")')
        target = element(name, kept)
        self.add_loops(loops, list(loops), f"{target} = {spelling.format(target, term)}")
        self.add_loops(loops, kept, f"{target} = min(max({target}, -5), 5)")
        return name

    def add_loops(self, loops, names, statement):
        for depth, i in enumerate(self.random.sample(names, len(names))):
            self.lines.append(f"{'    ' * (depth + 1)}for {i} in range({loops[i]}):")
        self.lines.append("    " * (len(names) + 1) + statement)


def draw(seed, folder):
    """Returns a module, its inputs by name, and its outputs. Its constants go to `folder`."""
    chain = Chain(seed)
    results = [chain.add_nest(None)]
    for _ in range(chain.random.randint(0, 2)):
        results.append(chain.add_nest(results[-1]))
    outputs = [name for name in results[:-1] if chain.random.random() < 0.2] + results[-1:]
    typed = {x: f"{x}: {spell_type(chain.dtype, chain.arrays[x].shape)}" for x in chain.inputs}
    lines = [f"def chain({', '.join(typed.values())}):", *chain.lines]
    lines.append(f"    return {', '.join(outputs)}")
    inputs = {}
    for name in chain.inputs:
        if name != chain.inputs[0] and chain.random.random() < 0.5:
            chain.arrays[name].tofile(folder / name)
            lines.append(f'{typed[name]} = constant(file="{folder / name}")')
        else:
            inputs[name] = chain.arrays[name]
    lines.append(f"def main({', '.join(typed[name] for name in inputs)}):")
    lines.append(f"    {', '.join(outputs)} = chain({', '.join(typed)})")
    lines.append(f"    return {', '.join(outputs)}\n")
    return "\n".join(lines), inputs, [chain.arrays[name] for name in outputs]
