"""Calls the stand-in driver and the shim without Tenon, for the tests of those two."""

import ctypes
import os
from ctypes import byref, c_size_t, c_void_p

cuda = ctypes.CDLL("libcuda.so.1")
shim = ctypes.CDLL("libshim.so")


def made(call, *arguments):
    """What the call leaves in its first argument."""
    result = c_void_p()
    assert call(byref(result), *arguments) == 0
    return result


def start():
    cuda.cuInit(0)
    cuda.cuCtxPushCurrent_v2(made(cuda.cuDevicePrimaryCtxRetain, 0))


def finish():
    cuda.cuCtxPopCurrent_v2(None)


def allocate(size):
    return made(cuda.cuMemAlloc_v2, c_size_t(size))


def download(address, count, element=ctypes.c_float, stream=None):
    values = (element * count)()
    cuda.cuMemcpyDtoHAsync_v2(values, address, c_size_t(ctypes.sizeof(values)), stream)
    cuda.cuStreamSynchronize(stream)
    return list(values)


def kernel(text, name):
    module = made(cuda.cuModuleLoadData, f"ptx 13000 sm_80\n{text}".encode())
    return made(cuda.cuModuleGetFunction, module, name.encode())


def launch(function, *addresses, grid=(1, 1, 1), threads=64, shared=0, stream=None):
    arguments = (c_void_p * len(addresses))(*map(ctypes.addressof, addresses))
    cuda.cuLaunchKernel(function, *grid, threads, 1, 1, shared, stream, arguments, None)


def compile_metal(text):
    shim.shim_compile(b"metal", os.fsencode(text), c_size_t(len(text)))
