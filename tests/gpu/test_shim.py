"""The shim stops what a GPU, its compiler or its driver would, and lets the rest run."""

import sys

import pytest

from gpu import shim
from support import run_program


def run_directly(statements, status=shim.STATUS, env=None):
    """Runs Python with the names of shim/direct.py, and returns all that it prints."""
    env = shim.cuda_environment() | {"PYTHONPATH": str(shim.HERE)} | (env or {})
    program = f"from direct import *\n{statements}"
    process = run_program(sys.executable, "-SBc", program, status=status, env=env)
    return process.stdout + process.stderr


def test_our_declarations_agree_with_the_drivers_header():
    source = shim.HERE / "cuda_declarations.cpp"
    run_program("g++", "-std=c++17", "-fsyntax-only", *shim.includes(), source)


COPY = """asm volatile("cp.async.ca.shared.global [%0], [%1], 4;"
    :: "r"((unsigned)__cvta_generic_to_shared(s + t)), "l"(x + t));
  asm volatile("cp.async.commit_group;");"""
BODIES = {
    "reverse": "s[t] = t; __syncthreads(); x[t] = s[63 - t];",
    "no_barrier": "s[t] = t; x[t] = s[63 - t];",
    "copy": f'x[t] = t; {COPY} asm volatile("cp.async.wait_group 0;"); x[t] = 63 - s[t];',
    "no_wait": f'x[t] = t; {COPY} asm volatile("cp.async.wait_group 1;"); x[t] = 63 - s[t];',
    "shuffle": "x[t] = 63 - (t & 32) - __shfl_xor_sync(0xffffffffu, 31 - t % 32, 31);",
    "divergent_barrier": "if (t < 40) __syncthreads();",
    "divergent_shuffle": "if (t % 2) x[t] = __shfl_xor_sync(0xffffffffu, t, 2);",
    "past_global": "x[t] = x[t + 1];",
    "past_shared": "s[t + 1] = 0;",
    "before_global": "x[t - 1] = 0;",
    "past_local": "float own[4] = {}; own[t % 5] = 1; x[t] = own[t % 4];",
    "misaligned": "if (t < 8) ((float4 *)s)[t] = *(float4 *)(x + t);",
}
KERNELS = "".join(
    f"""extern "C" __global__ void __launch_bounds__(64) {name}(float *x) {{
  extern __shared__ __align__(16) float s[];
  const int t = threadIdx.x;
  {body}
}}
"""
    for name, body in BODIES.items()
)
SETUP = f"start(); x = allocate(256); text = {KERNELS!r}\n"


def run_kernel(name, status):
    launch = f"launch(kernel(text, {name!r}), x, shared=256)"
    end = "print(download(x, 64)); cuda.cuMemFree_v2(x); finish()"
    return run_directly(f"{SETUP}{launch}; {end}", status)


@pytest.mark.parametrize("name", ["reverse", "copy", "shuffle"])
def test_a_right_kernel_runs(name):
    assert run_kernel(name, status=0) == f"{[63.0 - t for t in range(64)]}\n"


@pytest.mark.parametrize("name", ["no_barrier", "no_wait"])
def test_a_kernel_that_does_not_wait_reads_poison(name):
    assert "nan" in run_kernel(name, status=0)


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("divergent_barrier", "barrier of line"),
        ("divergent_shuffle", "exchange of line"),
        ("past_global", "outside any allocation; in past_global"),
        ("past_shared", "outside any allocation; in past_shared"),
        ("before_global", "wrote just outside"),
        ("past_local", "outside a local array"),
        ("misaligned", "misaligned"),
    ],
)
def test_a_wrong_kernel_is_stopped(name, complaint):
    assert complaint in run_kernel(name, shim.STATUS)


STREAM = "stream = made(cuda.cuStreamCreate, 1); "
CAPTURE = STREAM + "cuda.cuStreamBeginCapture_v2(stream, 1); "
MISUSES = {
    "no current context": "finish(); allocate(4)",
    "one live allocation": "download(x, 65)",
    "not the start of a live": "cuda.cuMemFree_v2(x); cuda.cuMemFree_v2(x)",
    "not an address on the device": "launch(f, c_void_p(id(f)), shared=256); download(x, 1)",
    "65535": "launch(f, x, grid=(1, 65536, 1))",
    "max_threads": "launch(f, x, threads=65)",
    "max_shared_bytes": "launch(f, x, shared=(48 << 10) + 1)",
    "while this thread captures": CAPTURE + "allocate(4)",
    "a host's address in a graph": CAPTURE + "download(x, 1, stream=stream)",
    "handle that is dead": STREAM + "cuda.cuStreamDestroy_v2(stream); launch(f, x, stream=stream)",
    "256 bytes of device memory leak": "finish(); cuda.cuDevicePrimaryCtxRelease_v2(0)",
    "pushed and not popped": "pass",
}


@pytest.mark.parametrize("complaint", MISUSES)
def test_the_driver_refuses_a_misuse(complaint):
    assert complaint in run_directly(f"{SETUP}f = kernel(text, 'reverse'); {MISUSES[complaint]}")


def test_streams_are_not_ordered_with_each_other():
    launch = "launch(kernel(text, 'reverse'), x, shared=256, stream=stream)"
    reads = "print(download(x, 1), download(x, 1, stream=stream)); finish()"
    assert run_directly(f"{SETUP}{STREAM}{launch}; {reads}", status=0) == "[nan] [63.0]\n"


def test_the_host_cannot_follow_a_device_address():
    run_directly(f"{SETUP}ctypes.string_at(x, 1)", status=-11)


def compile_metal(body, buffers=1, status=shim.STATUS):
    parameters = ", ".join(f"device float *x{i} [[buffer({i})]]" for i in range(buffers))
    text = f"""#include <metal_stdlib>
using namespace metal;
kernel void f({parameters}) {{
  threadgroup float s[8];
  {body}
}}
"""
    return run_directly(f"compile_metal({text!r})", status)


def test_metal_takes_what_it_has():
    body = "*(threadgroup float4 *)s = *(device float4 *)x0; x30[0] = precise::exp(s[0]);"
    assert compile_metal(body, buffers=31, status=0) == ""


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("double wide = x0[0];", "Metal has no 'double'"),
        ("float8 wide;", "float8"),
        ("x0[0] = erf(x0[0]);", "erf"),
        ("x0[0] = as_type<half>(x0[0]);", "cannot change a value's size"),
        ("float *p = x0;", "has no address space"),
        ("threadgroup float *p = x0;", "cannot initialize"),
        ("*(device float4 *)s = *(device float4 *)x0;", "mismatching address spaces"),
    ],
)
def test_metal_refuses_what_it_lacks(body, complaint):
    assert complaint in compile_metal(body)


def test_metal_has_31_slots():
    assert "at most 31 slots" in compile_metal("", buffers=32)
