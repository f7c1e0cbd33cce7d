"""Makes what the peers load, and the reference outputs, once: in converted/ beside the models.

    python -m bench.convert [--tvm] [NAME|GROUP ...]

The benchmark makes whatever is missing, so this command only gets the wait over with. A failed
conversion is remembered too, by its log; delete the folder to try it again.
"""

import argparse
import multiprocessing
import os
import shutil
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import numpy as np

from . import BenchError
from .contenders import CONTENDERS, PEERS
from .inputs import Arrays, without_objects
from .models import MAIN_GROUPS, MODELS, cache_folder, fetch, model_names


def logged(make: Callable[[Path], None], output: Path) -> None:
    with output.with_name("log.txt").open("w") as log:
        for descriptor in (1, 2):
            os.dup2(log.fileno(), descriptor)
    make(output)


def cached(name: str, kind: str, suffix: str, make: Callable[[Path], None]) -> Path:
    """The file that `make` writes. It runs in a process of its own, since converters can crash."""
    folder = cache_folder() / "converted" / name / kind
    output, finished = folder / f"model{suffix}", folder / "finished"
    newest_source = max(file.stat().st_mtime for file in fetch(name))
    if not finished.exists() or finished.stat().st_mtime < newest_source:
        print(f"Preparing {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        process = multiprocessing.get_context("fork").Process(target=logged, args=(make, output))
        process.start()
        process.join()
        shutil.rmtree(folder / "scratch", ignore_errors=True)
        if process.exitcode:
            output.unlink(missing_ok=True)
        finished.touch()
    if not output.exists():
        print(f"bench: see {folder / 'log.txt'}", file=sys.stderr)
        raise BenchError("it cannot convert the model")
    return output


def with_fixed_shapes(name: str) -> Path:
    """The model, with the shapes of its inputs written into it."""
    model, inputs = fetch(name)

    def make(output: Path) -> None:
        import onnx
        from onnx.tools.update_model_dims import update_inputs_outputs_dims

        shapes = [
            {key: list(array.shape) for key, array in arrays.items()}
            for arrays in (dict(np.load(inputs)), reference_outputs(name))
        ]
        onnx.save(update_inputs_outputs_dims(onnx.load(model), *shapes), output)

    return cached(name, "fixed", ".onnx", make) if MODELS[name].symbolic else model


def reference_outputs(name: str) -> Arrays:
    """ONNX Runtime's outputs with its optimisations off: each operator just as it is written."""
    model, inputs = fetch(name)

    def make(output: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(model, options)
        names = [each.name for each in session.get_outputs()]
        arrays = map(without_objects, session.run(names, dict(np.load(inputs))))
        np.savez(output, allow_pickle=False, **dict(zip(names, arrays, strict=True)))

    return dict(np.load(cached(name, "reference", ".npz", make)))


def file_for(peer: str, name: str) -> Path:
    contender, model = CONTENDERS[peer], with_fixed_shapes(name)
    if not (convert := contender.convert):
        return model
    kind = f"{peer}-{version(contender.package)}"
    return cached(name, kind, contender.suffix, lambda output: convert(model, output))


def peers_for(name: str, peers: list[str]) -> list[str]:
    if MODELS[name].as_published:
        return [peer for peer in peers if peer == "onnxruntime"]
    suited = MODELS[name].specialists
    return [peer for peer in peers if peer in suited or not CONTENDERS[peer].specialist]


def main() -> None:
    parser = argparse.ArgumentParser(description="Convert the benchmark's models for the peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", default=MAIN_GROUPS)
    parser.add_argument("--tvm", action="store_true", help="compile them with TVM too")
    options = parser.parse_args()
    for name in model_names(parser, options.names):
        reference_outputs(name)
        for peer in peers_for(name, [*PEERS, "tvm"] if options.tvm else PEERS):
            try:
                file_for(peer, name)
            except BenchError as error:
                print(f"bench: {name}: {peer}: {error}", file=sys.stderr)


if __name__ == "__main__":
    main()
