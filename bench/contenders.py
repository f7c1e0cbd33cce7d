"""How each contender converts, loads and runs a model. To add a peer, add a row to CONTENDERS.

A peer is held to float32 and set up for latency. It is given fixed shapes, and its inputs are
bound once, in its own kind of tensor, so that the timed call is as near to bare inference as its
Python interface allows. Each function imports its library itself, in a process of its own.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .inputs import Arrays, without_objects
from .tenon_command import PYTHON_PATH

sys.path.insert(0, str(PYTHON_PATH))


@dataclass(frozen=True)
class Job:
    file: Path
    inputs: Arrays  # in the model's order
    output_names: list[str]
    threads: int
    allocates: bool = False  # each call makes its own outputs


@dataclass(frozen=True)
class Loaded:
    run: Callable[[], object]  # the call that is timed
    outputs: Callable[[], Arrays]  # those of the last run


def allocating(session: Any, job: Job) -> Loaded:
    """The plain call that Tenon and ONNX Runtime have in common."""
    outputs: list[Any] = []

    def run() -> None:
        outputs[:] = session.run(job.output_names, job.inputs)

    return Loaded(
        run, lambda: dict(zip(job.output_names, map(without_objects, outputs), strict=True))
    )


def load_tenon(job: Job) -> Loaded:
    import tenon

    model = tenon.load(job.file, job.threads)
    if job.allocates:
        return allocating(model, job)
    inputs = [np.ascontiguousarray(job.inputs[port.name]) for port in model.inputs]
    outputs: Arrays = {}

    def run() -> None:
        if outputs:
            model(*inputs, out=outputs)
        else:  # the first run allocates them, and the later ones reuse them
            names = [port.name for port in model.outputs]
            outputs.update(zip(names, model.run(None, job.inputs), strict=True))

    return Loaded(run, lambda: outputs)


def load_onnxruntime(job: Job) -> Loaded:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    session = onnxruntime.InferenceSession(job.file, options, providers=["CPUExecutionProvider"])
    if job.allocates:
        return allocating(session, job)
    binding = session.io_binding()
    for name, array in job.inputs.items():
        binding.bind_cpu_input(name, array)
    for name in job.output_names:
        binding.bind_output(name)  # the first run allocates it, and the later ones reuse it
    return Loaded(
        lambda: session.run_with_iobinding(binding),
        lambda: dict(zip(job.output_names, binding.copy_outputs_to_cpu(), strict=True)),
    )


def fuse_attention(model: Path, output: Path) -> None:
    """ONNX Runtime's offline optimiser for transformers finds fusions that a session does not."""
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(str(model), "bert", opt_level=0).save_model_to_file(str(output))


def load_openvino(job: Job) -> Loaded:
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": job.threads,
    }
    request = openvino.Core().compile_model(job.file, "CPU", settings).create_infer_request()
    for name, array in job.inputs.items():
        request.get_tensor(name).data[...] = array
    infer = super(openvino.InferRequest, request).infer  # without the wrapper's Python
    return Loaded(
        lambda: infer({}, share_outputs=True, decode_strings=False),
        lambda: {name: request.get_tensor(name).data.copy() for name in job.output_names},
    )


def convert_for_mnn(model: Path, output: Path) -> None:
    import _tools  # MNN's converter. The `mnnconvert` command would also report its use.

    files = ["--modelFile", str(model), "--MNNModel", str(output)]
    _tools.mnnconvert(["mnnconvert", "--framework", "ONNX", "--bizCode", "bench", *files])


def load_mnn(job: Job) -> Loaded:
    import MNN

    network = MNN.Interpreter(str(job.file))
    settings = {"backend": "CPU", "precision": "high", "numThread": job.threads}
    session = network.createSession(settings)

    def on_host(array: Any, shape: tuple[int, ...]) -> Any:
        return MNN.Tensor(shape, MNN.Halide_Type_Float, array, MNN.Tensor_DimensionType_Caffe)

    def output(name: str) -> Any:
        tensor = network.getSessionOutput(session, name)
        copy = on_host(np.zeros(tensor.getShape(), np.float32), tensor.getShape())
        tensor.copyToHostTensor(copy)
        return copy.getNumpyData().copy()

    feeds = [
        (network.getSessionInput(session, name), on_host(array, array.shape))
        for name, array in job.inputs.items()
    ]

    def run() -> None:
        for tensor, source in feeds:
            tensor.copyFrom(source)  # each time, because a run reuses its input's memory
        network.runSession(session)

    return Loaded(run, lambda: {name: output(name) for name in job.output_names})


def convert_for_ncnn(model: Path, output: Path) -> None:
    from importlib.metadata import distribution

    pnnx = str(distribution("pnnx").locate_file("pnnx/pnnx"))
    scratch = output.parent / "scratch"  # pnnx would write its by-products beside the model
    scratch.mkdir()
    for file in model.parent.glob(f"{model.name}*"):
        (scratch / file.name).symlink_to(file)
    results = [f"ncnnparam={output}", f"ncnnbin={output.with_suffix('.bin')}"]
    subprocess.run([pnnx, model.name, "fp16=0", *results], cwd=scratch, check=True)


def load_ncnn(job: Job) -> Loaded:
    import ncnn

    network = ncnn.Net()
    network.opt.num_threads = job.threads
    for form in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage"):
        setattr(network.opt, f"use_{form}", False)
    if network.load_param(str(job.file)) or network.load_model(str(job.file.with_suffix(".bin"))):
        raise RuntimeError("it cannot load what pnnx wrote")
    (batch,), (name,) = job.inputs.values(), job.output_names
    samples = [ncnn.Mat(sample).clone() for sample in batch]  # it takes one at a time
    results = list(samples)

    def run() -> None:
        for index, sample in enumerate(samples):
            with network.create_extractor() as extractor:
                extractor.input("in0", sample)
                status, results[index] = extractor.extract("out0")
            if status:
                raise RuntimeError(f"it returned the status {status}")

    return Loaded(run, lambda: {name: np.stack([np.array(result) for result in results])})


def convert_for_tvm(model: Path, output: Path) -> None:
    """Compiles for this CPU, with the default pipeline and no tuning."""
    import onnx
    import tvm
    from tvm.relax.frontend.onnx import from_onnx

    target = tvm.target.Target({"kind": "llvm", "mcpu": tvm.target.codegen.llvm_get_system_cpu()})
    module = tvm.relax.transform.DecomposeOpsForInference()(from_onnx(onnx.load(model)))
    pipeline = tvm.relax.get_default_pipeline(target)
    tvm.compile(module, target, relax_pipeline=pipeline).export_library(str(output))


def load_tvm(job: Job) -> Loaded:
    os.environ["TVM_NUM_THREADS"] = str(job.threads)
    import tvm

    machine = tvm.relax.VirtualMachine(tvm.runtime.load_module(str(job.file)), tvm.cpu())
    machine.set_input("main", *map(tvm.runtime.tensor, job.inputs.values()))
    (name,) = job.output_names
    return Loaded(
        lambda: machine.invoke_stateful("main"),
        lambda: {name: machine.get_outputs("main").numpy()},
    )


def load_numpy(job: Job) -> Loaded:
    """The product of the two inputs, by NumPy's BLAS. It reads no file."""
    import threadpoolctl

    threadpoolctl.threadpool_limits(job.threads)
    left, right = job.inputs.values()
    product = left @ right
    return Loaded(
        lambda: np.matmul(left, right, out=product), lambda: {job.output_names[0]: product}
    )


def load_torch(backend: str | None, job: Job) -> Loaded:
    """The file is a pickled module. Inductor may take the weights for constants, as Tenon does."""
    os.environ["TORCHINDUCTOR_FREEZING"] = str(int(backend == "inductor"))
    import torch

    from tenon import torch_backend

    torch.set_num_threads(job.threads)
    torch.set_grad_enabled(False)
    module = torch.load(job.file, weights_only=False)
    if backend:
        chosen = torch_backend.backend if backend == "tenon" else backend
        module = torch.compile(module, backend=chosen, fullgraph=True)
    inputs = [torch.from_numpy(array) for array in job.inputs.values()]
    return Loaded(lambda: module(*inputs), lambda: {"output": module(*inputs).numpy()})


@dataclass(frozen=True)
class Contender:
    title: str
    load: Callable[[Job], Loaded]
    package: str = ""  # on PyPI
    module: str = "numpy"  # imported before its time and memory start to count
    convert: Callable[[Path, Path], None] | None = None  # without one, it loads ONNX itself
    suffix: str = ""  # of the converted file
    specialist: bool = False  # it is measured only on the models that ask for it


CONTENDERS = {
    "tenon": Contender("Tenon", load_tenon, module="tenon"),
    "onnxruntime": Contender("ONNX Runtime", load_onnxruntime, "onnxruntime", "onnxruntime"),
    "onnxruntime-fused": Contender(
        "ORT, fused", load_onnxruntime, "onnxruntime", "onnxruntime", fuse_attention, ".onnx", True
    ),
    "openvino": Contender("OpenVINO", load_openvino, "openvino", "openvino"),
    "mnn": Contender("MNN", load_mnn, "MNN", "MNN", convert_for_mnn, ".mnn", True),
    "ncnn": Contender("ncnn", load_ncnn, "ncnn", "ncnn", convert_for_ncnn, ".param", True),
    "numpy": Contender("NumPy", load_numpy),
    "eager": Contender("Eager", partial(load_torch, None)),
    "inductor": Contender("Inductor", partial(load_torch, "inductor")),
    "torch-tenon": Contender("Tenon", partial(load_torch, "tenon")),
    "tvm": Contender("TVM", load_tvm, "apache-tvm", "tvm", convert_for_tvm, ".so"),
}
# TVM is far behind the others untuned, so it is timed apart, and only on request.
PEERS = [name for name, each in CONTENDERS.items() if each.package and name != "tvm"]
