"""Random scripts on which Python with NumPy and the language are meant to agree exactly.

The generator keeps clear of where the reference says that they differ: a variable keeps one type,
and an index meets no integer narrower than 32 bits. Floats are few and small, so none is rounded.
"""

import random
from typing import Any

import numpy as np

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
LENGTH = 11


def random_inputs(seed: int) -> dict[str, Any]:
    """An array of each integer type, with small values and extreme ones, and one of floats."""
    generator = np.random.default_rng(seed)
    inputs: dict[str, Any] = {}
    for name in INTEGERS:
        limits = np.iinfo(name)
        values = generator.integers(limits.min, limits.max, LENGTH, np.dtype(name), endpoint=True)
        values[::2] = generator.integers(max(limits.min, -4), 9, len(values[::2]))
        values[1], values[5] = limits.min, limits.max
        inputs[f"x_{name}"] = values
    inputs["x_float32"] = (generator.integers(-32, 32, LENGTH) / 4).astype(np.float32)
    return inputs


class Writer:
    """Writes the functions of one script."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.lines: list[str] = []
        self.helpers: list[tuple[str, str]] = []
        self.scalars: dict[str, str] = {}
        self.counters: list[str] = []
        self.names = 0

    def pick(self, *choices: Any) -> Any:
        return self.random.choice(choices)

    def fresh(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def index(self, depth: int) -> str:
        """One of Python's own integers."""
        if depth <= 0:
            return str(self.pick(*self.counters, *self.counters, "n", self.random.randint(-3, 7)))
        a, b = self.index(depth - 1), self.index(depth - 2)
        divisor = self.pick(2, 3, -2, f"(abs({b}) + 1)", f"(-1 - abs({b}))")
        return str(
            self.pick(
                f"({a} {self.pick('+', '-', '*', '&', '|', '^')} {b})",
                f"({a} {self.pick('//', '%')} {divisor})",
                f"({a} {self.pick('<<', '>>')} {self.pick(1, 2, f'({b} % 5)')})",
                f"{self.pick('min', 'max')}({a}, {b})",
                f"({a} if {self.condition(depth - 2)} else {b})",
                f"({a} {self.pick('and', 'or')} {b})",
                f"(({a}) ** {self.pick(2, f'({b} % 3)')})",
                f"({self.pick('-', '~')}{a})",
                f"int({self.leaf('int8')})",
            )
        )

    def position(self, depth: int) -> str:
        """An index into the inputs, which is negative as often as not."""
        anywhere = f"{self.index(depth)} % n"
        return str(self.pick(anywhere, f"{anywhere} - n", self.random.randint(-LENGTH, LENGTH - 1)))

    def leaf(self, dtype: str) -> str:
        scalars = [name for name, own in self.scalars.items() if own == dtype]
        return str(self.pick(*scalars, f"x_{dtype}[{self.position(0)}]"))

    def real(self) -> str:
        a, b = self.leaf("float32"), self.leaf(self.pick("float32", "int8"))
        return str(
            self.pick(f"({a} {self.pick('+', '-', '*')} {b})", f"({a} {self.pick('//', '%')} -1.5)")
        )

    def mixed(self, dtype: str, depth: int) -> str:
        """Arithmetic on two types, whose result is of the type that NumPy gives it."""
        others = [o for o in INTEGERS if np.result_type(dtype, o).kind != "f"]
        a, b = self.integer(dtype, depth), self.integer(self.pick(*others), depth)
        if dtype in ("int32", "int64"):
            b = self.pick(b, self.index(1))
        return f"({a} {self.pick('+', '-', '*', '&', '^')} {b})"

    def integer(self, dtype: str, depth: int) -> str:
        if depth <= 0:
            return self.leaf(dtype)
        a, b = self.integer(dtype, depth - 1), self.integer(dtype, depth - 2)
        literal, other = self.random.randint(1, 100), self.pick(*INTEGERS)
        helpers = [name for name, own in self.helpers if own == dtype]
        return str(
            self.pick(
                f"({a} {self.pick('+', '-', '*', '&', '|', '^')} {self.pick(b, literal)})",
                f"({literal} - {a})",
                f"({a} {self.pick('//', '%')} {self.pick(literal, f'({b} | 1)')})",
                f"({a} {self.pick('<<', '>>')} {self.pick(3, 40, f'({b} & 7)', f'({b} & 127)')})",
                f"({a} ** {self.pick(2, 5, f'({b} & 7)')})",
                f"{self.pick('-', '~', 'abs', 'popcount')}({a})".join("()"),
                f"{self.pick('min', 'max')}({a}, {b})",
                f"({a} if {self.condition(depth - 1)} else {b})",
                f"({a} {self.pick('and', 'or')} {b})",
                f"{dtype}({self.mixed(other, depth - 2)} >> 3)",
                f"{dtype}({self.index(depth - 1)})",
                f"{dtype}(int32({self.real()}))",
                f"x_{dtype}[{self.position(depth - 1)}]",
                *(f"{name}({a}, {b}, n, {ARRAYS})" for name in helpers),
            )
        )

    def condition(self, depth: int) -> str:
        def operand() -> str:
            number = self.integer(self.pick(*INTEGERS), depth - 1)
            return str(self.pick(number, number, self.index(depth - 1), -1, 300))

        def compare() -> str:
            return str(self.pick("<", "<=", ">", ">=", "==", "!="))

        if depth > 0 and self.random.random() < 0.4:
            a, b = self.condition(depth - 1), self.condition(depth - 1)
            return str(self.pick(f"({a} and {b})", f"({a} or {b})", f"(not {a})"))
        a, b = operand(), operand()
        return str(
            self.pick(
                a,
                f"({a} {compare()} {b})",
                f"({a} {compare()} {b} {compare()} {operand()})",
                f"({self.real()} {compare()} {self.leaf('int8')})",
            )
        )

    def write(self, indent: int, line: str) -> None:
        self.lines.append("    " * indent + line)

    def suite(self, indent: int, depth: int, exits: list[str], result: str) -> None:
        """`exits` are the statements that may leave the loop, and `result` the type returned."""
        scalars = dict(self.scalars)
        for _ in range(self.random.randint(1, 3)):
            self.statement(indent, depth, exits, result)
        self.scalars = scalars

    def loop(self, indent: int, depth: int, result: str) -> None:
        name = self.fresh("i")
        kind = self.pick("range", "range", "unroll", "const_range", "while")
        if kind == "while":
            self.write(indent, f"{name} = 0")
            self.write(indent, f"while {name} < 4 and {self.pick('True', self.condition(1))}:")
            self.write(indent + 1, f"{name} += 1")
        else:
            bounds = self.pick("2", "3, 0, -2")
            if kind == "range":
                a, b = (f"{self.index(1)} % 7" for _ in range(2))
                bounds = self.pick(
                    "n", a, f"{a}, {b}", f"{a}, -2, {self.pick(-1, -3, f'-1 - {b}')}"
                )
            self.write(indent, f"for {name} in {kind}({bounds}):")
        self.counters.append(name)
        self.suite(indent + 1, depth - 1, ["break", "continue"], result)
        self.counters.pop()

    def branch(self, indent: int, depth: int, exits: list[str], result: str) -> None:
        heads = [f"if {self.condition(2)}:", f"elif {self.condition(1)}:", "else:"]
        for head in self.pick(heads, heads[:1], heads[::2]):
            self.write(indent, head)
            self.suite(indent + 1, depth - 1, exits, result)
            if self.random.random() < 0.35:
                self.write(indent + 1, self.pick(*exits, f"return {self.integer(result, 1)}"))

    def statement(self, indent: int, depth: int, exits: list[str], result: str) -> None:
        kind = self.pick("new", "assign", "update", "store", *["loop", "branch"] * min(depth, 2))
        name, dtype = self.random.choice(list(self.scalars.items()))
        if kind == "loop":
            self.loop(indent, depth, result)
        elif kind == "branch":
            self.branch(indent, depth, exits, result)
        elif kind == "new":
            name, dtype = self.fresh("v"), self.pick(*INTEGERS)
            self.write(indent, f"{name} = {self.integer(dtype, 2)}")
            self.scalars[name] = dtype
        elif kind == "store":
            self.write(indent, f"a, b = b, a ^ kept[{self.index(1)} % 3 - 1]")
            self.write(indent, f"kept[{self.index(1)} % 3] += {result}({name})")
        else:
            sign = "=" if kind == "assign" else self.pick("+=", "-=", "^=")
            self.write(indent, f"{name} {sign} {self.integer(dtype, 2)}")

    def function(self, depth: int) -> tuple[str, str]:
        name, dtype = self.fresh("f"), self.pick(*INTEGERS)
        self.scalars = {"a": dtype, "b": dtype}
        self.write(0, f"def {name}(a, b, n, {ARRAYS}):")
        self.write(1, f'kept = allocate((3,), "{dtype}")')
        for _ in range(2):
            self.statement(1, depth, [], dtype)
        total = " + ".join(f"{dtype}({scalar})" for scalar in self.scalars)
        self.write(1, f"return {total} + kept[0] - kept[1] * 3 + kept[2] * 5")
        return name, dtype


ARRAYS = ", ".join(f"x_{name}" for name in [*INTEGERS, "float32"])


def random_script(seed: int, count: int) -> str:
    """A script whose entry gives one output for each of `count` random functions."""
    writer = Writer(seed)
    writer.helpers.append(writer.function(1))
    functions = [writer.function(3) for _ in range(count)]
    parameters = ", ".join(f"x_{name}: {name}[n]" for name in [*INTEGERS, "float32"])
    writer.write(0, f"def main({parameters}):")
    for name, dtype in functions:
        writer.write(1, f'y_{name} = output_tensor((n,), "{dtype}")')
        writer.write(1, "for i in range(n):")
        writer.write(2, f"y_{name}[i] = {name}(x_{dtype}[i], x_{dtype}[i - 2], n, {ARRAYS})")
    writer.write(1, "return " + ", ".join(f"y_{name}" for name, _ in functions))
    return "\n".join(writer.lines) + "\n"
