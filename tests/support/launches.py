"""Reads the launches that a model makes on a GPU off its lowered IR, without running any."""

import math
import re
from dataclasses import dataclass

STAGES = "simplify-graph,form-kernels,schedule-kernels,lower-kernels"


@dataclass
class Launch:
    kernel: str
    blocks: list  # the grid's extents, as text
    threads: int  # in a block
    scratch: bool  # its kernel keeps something in global memory
    text: str

    @property
    def is_one_work_item(self):
        return self.threads == 1 and set(self.blocks) == {"1"}


def launches_in(kernel):
    name = re.search(r"^def (\w+)", kernel, re.M)[1]
    head = re.compile(r'(?m)(?:^ *for \S+ in bind\("\w+\.[xyz]", .*\):\n)+')
    heads = list(head.finditer(kernel))
    ends = [found.start() for found in heads[1:]] + [len(kernel)]
    return name, [
        Launch(
            name,
            re.findall(r'"blockIdx\.[xyz]", (.*)\):', found[0]),
            math.prod(map(int, re.findall(r'"threadIdx\.[xyz]", (\d+)', found[0]))),
            "scratch(" in kernel,
            kernel[found.start() : end],
        )
        for found, end in zip(heads, ends, strict=False)
    ]


def launches_of(tenon, model, *flags):
    """In the order of the calls. `flags` name the target."""
    passes = ["--passes", STAGES]
    text = tenon("opt", tenon.save(model), *passes, *flags, env={"TENON_VERIFY": "0"}).stdout
    kernels = re.findall(r"(?ms)^@kernel\(on_device=True.*?\n\n", text)
    by_name = dict(map(launches_in, kernels))
    calls = re.findall(r"= (\w+)\(", text[text.rindex("\ndef ") :])
    return [launch for name in calls for launch in by_name.get(name, [])]


def traces_of(tenon, model, *flags):
    """Each kernel with its trace."""
    passes = ["--passes", "simplify-graph,form-kernels,choose-schedules"]
    return tenon("opt", tenon.save(model), *passes, *flags, env={"TENON_VERIFY": "0"}).stdout
