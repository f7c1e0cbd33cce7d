"""What the printer makes of a device's memory, names, checks and indices."""

import re

import numpy as np
import pytest

from support import make_model, node, random_array

# Kernels as small as these might be left to the host.
PINNED = ("--pin", "*=device")


def write(gpu, text):
    path = gpu.tenon.folder / "model.tns"
    path.write_text(text)
    return path


def device_source(tenon, model, *flags):
    tenon("compile", model, "-o", "source", "--output-format", "source", "--target", "cuda", *flags)
    return (tenon.folder / "source/kernels.cu").read_text()


ACCESSES = """
@kernel
def accesses(x: float32[n], h: float16[n], y: output(float32[5, 64]), z: output(float16[64])):
    scale = float32(n) / 3
    for i in parallel(16):
        lanes = ramp(4 * i, 1, 4)
        own = allocate(float32[8], "local")
        own[ramp(0, 1, 4)] = x[lanes]
        own[ramp(4, 1, 4)] = x[ramp(4 * i + 1, 1, 4)]
        y[0, lanes] = own[ramp(i % 5, 1, 4)]
        y[1, ramp(i, 16, 4)] = x[ramp(i, 3, 4)] * scale
        y[2, lanes] = x[lanes * lanes % n]
        y[3, lanes] = partial(x[ramp(4 * i + 32, 1, 4)], n - 4 * i - 32)
        y[4, lanes] = splat(float32(words(int8x4(x[lanes] * 50))), 4)
        store(partial(y[4, lanes], i % 6), float32x4(lanes))
        z[lanes] = h[lanes] + h[ramp(4 * i + 2, 1, 4)]

def main(x: float32[n], h: float16[n]):
    y, z = accesses(x, h)
    return y, z
"""


def test_vector_accesses(gpu):
    x = random_array(70)
    gpu.check(write(gpu, ACCESSES), {"x": x, "h": x.astype(np.float16)}, *PINNED, tolerance=0)


VIEWS = """
@kernel
def double(x: float32[64], y: output(float32[64])):
    for i in parallel(16):
        y[ramp(4 * i, 1, 4)] = x[ramp(4 * i, 1, 4)] * 2

def main(x: float32[80]):
    near: tensor(float32[64], storage=x, offset=4) = view(x)
    far: tensor(float32[64], storage=x, offset={offset}) = view(x)
    a = double(near)
    b = double(far)
    return a, b
"""


@pytest.mark.parametrize(("offset", "load"), [(8, "load_global_aligned"), (6, "load_global")])
def test_one_misaligned_call_decides_for_a_kernel(cuda, offset, load):
    model, x = write(cuda, VIEWS.format(offset=offset)), random_array(80)
    source = device_source(cuda.tenon, model, "-O0", *PINNED)
    assert set(re.findall(r"(\w+)_float32x4\(", source)) >= {load, "store_global_aligned"}
    expected = {"output0": 2 * x[4:68], "output1": 2 * x[offset : offset + 64]}
    cuda.check(model, {"x": x}, "-O0", *PINNED, expected=expected)


@pytest.mark.slow
def test_atomic_additions(gpu):
    types = ["int32", "uint32", "float32"]
    types += ["int8", "uint16", "int64", "float16", "float64"] * (gpu.name != "metal")
    lines = [f"def main(x: int32[{3 * 64}]):"]
    lines += [f"    sum{t} = output_tensor((5,), '{t}')" for t in types]
    lines += ["    for b in bind('blockIdx.x', 3):"]
    lines += ["        part = allocate((1,), 'float32', 'shared')", "        part[0] = 0"]
    lines += ["        for t in bind('threadIdx.x', 64):", "            v = x[64 * b + t]"]
    lines += [f"            atomic_add(sum{t}[v % 4], {t}(v))" for t in types]
    lines += ["            atomic_add(part[0], float32(v))"]
    lines += ["        atomic_add(sumfloat32[4], part[0])"]
    lines += ["    return " + ", ".join(f"sum{t}" for t in types)]
    x = np.arange(3 * 64, dtype=np.int32) % 23
    gpu.check(write(gpu, "\n".join(lines) + "\n"), {"x": x}, *PINNED, tolerance=0)


@pytest.mark.slow
def test_names_that_the_languages_reserve(gpu):
    names = "half local kernel thread device float4 half4x4 uint threadIdx template this barrier "
    names += "get_local_id as_float cl_khr_fp64 precise expf FLT_MAX tenon_block metal new dim3"
    words = names.split()
    lets = "".join(
        f"        {b} = {a} + 1\n" for a, b in zip(["x[i]", *words], words, strict=False)
    )
    text = f"""
@kernel
def f(x: float32[8], vertex: output(float32[8])):
    for i in parallel(8):
{lets}        vertex[i] = exp({words[-1]} / 9)

def main(x: float32[8]):
    y = f(x)
    return y
"""
    gpu.check(write(gpu, text), {"x": random_array(8)}, "-O0", *PINNED)


def test_a_fault_has_the_message_that_it_has_on_the_cpu(gpu):
    """Both lookups are one kernel, so only the call's number tells them apart."""
    nodes = [node("Gather", ["table", i], [f"{i}.found"], name=f"lookup {i} */") for i in "ij"]
    inputs = {"table": random_array(5, 8), "i": np.array([0, 4]), "j": np.array([1, 2**40])}
    model = make_model(nodes, inputs, ["i.found", "j.found"])
    messages = [
        gpu.tenon.error("run", artifact, "--inputs", gpu.tenon.save_inputs(inputs))
        for artifact in (gpu.compile(model, *PINNED), gpu.tenon.compile(model))
    ]
    assert "lookup j" in messages[0]
    assert messages[0] == messages[1]


@pytest.mark.slow
def test_a_fault_ends_a_while_loop(gpu):
    text = """
def main(links: int32[n]):
    steps = output_tensor((n,), "int32")
    for i in parallel(n):
        at = links[i]
        while at != 3:
            at = links[at]
            steps[i] += 1
    return steps
"""
    inputs = gpu.tenon.save_inputs({"links": np.array([77, 3, 1, 3], np.int32)})
    assert "77" in gpu.tenon.error(
        "run", gpu.compile(write(gpu, text), *PINNED), "--inputs", inputs
    )


LAST_ROWS = """
def main(x: float32[n, 0]):
    y = output_tensor((4,), "int64")
    for i in parallel(4):
        y[i] = (n - 1 - i) * 3 // 2
    return y
"""


def test_indices_beyond_32_bits_are_refused_or_wide(opencl):
    model, rows = write(opencl, LAST_ROWS), 2**31
    inputs = {"x": np.zeros((rows, 0), np.float32)}
    error = opencl.tenon.error(
        "run", opencl.compile(model, *PINNED), "--inputs", opencl.tenon.save_inputs(inputs)
    )
    assert f"with n = {rows}, a kernel's indices may not fit 32 bits" in error
    expected = {"output0": (rows - 1 - np.arange(4)) * 3 // 2}
    opencl.check(model, inputs, "--dim", f"n=1..{rows}", *PINNED, expected=expected)
