"""`torch.compile` with Tenon and with Inductor: `python -m bench.torch_compile`."""

import contextlib
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from .compare import Comparison, Result, checked_error, time_rounds
from .contenders import CONTENDERS, Job
from .inputs import Arrays, pictures
from .worker import Worker

SECONDS = 5
ROLES = {"tenon": "torch-tenon", "inductor": "inductor", "eager": "eager"}


def networks() -> dict[str, tuple[Any, Arrays]]:
    import torch
    import torchvision

    torch.manual_seed(0)
    layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True, activation="gelu")
    tokens = np.random.default_rng(0).standard_normal((1, 128, 256), np.float32)
    return {
        "ResNet-18": (torchvision.models.resnet18(), pictures()),
        "4 encoder layers": (torch.nn.TransformerEncoder(layer, 4), {"x": tokens}),
    }


def measure(job: Job) -> Comparison:
    comparison = Comparison()
    with contextlib.ExitStack() as stack:
        workers = {role: stack.enter_context(Worker(name, job)) for role, name in ROLES.items()}
        starts = {role: worker.start() for role, worker in workers.items()}
        expected = workers["eager"].outputs()
        for role, worker in workers.items():
            error = checked_error(worker.outputs(), expected)
            comparison.results[role] = Result(error, starts[role])
        time_rounds(comparison, workers, SECONDS)
    return comparison


def main() -> None:
    import torch

    titles = [CONTENDERS[name].title for name in ROLES.values()]
    print("| Network | Threads |", " | ".join(titles), "| Over Inductor | First call, s |")
    print("|---" * (len(titles) + 4) + "|")
    with tempfile.TemporaryDirectory() as folder:
        for name, (module, inputs) in networks().items():
            torch.save(module.eval(), file := Path(folder, "module.pt"))
            for threads in (1, 2):
                found = measure(Job(file, inputs, ["output"], threads))
                times = " | ".join(f"{found.results[role].median * 1e3:.1f}" for role in ROLES)
                ours, theirs = (found.results[role].start_seconds for role in ("tenon", "inductor"))
                speedup, first = found.speedup("inductor"), f"{ours:.0f} and {theirs:.0f}"
                print(f"| {name} | {threads} | {times} | {speedup:.2f}x | {first} |", flush=True)


if __name__ == "__main__":
    main()
