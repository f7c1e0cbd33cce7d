"""Compiles for a GPU back end and runs there, as `Tenon` does for the CPU.

def test_relu(gpu):                        # once for each of BACK_ENDS
    gpu.check(model, inputs)               # compiles, runs, and compares with the CPU
"""

from .reference import assert_outputs_close


class Gpu:
    """OpenCL, on the machine's first device. Other back ends are subclasses."""

    name = "opencl"

    def __init__(self, tenon):
        self.tenon = tenon

    def compile(self, model, *flags, options=""):
        """Returns an artifact's path. `options` are the target's, such as "-max-threads=64"."""
        return self.tenon.compile(model, "--target", f"{self.name} {options}".strip(), *flags)

    def run(self, artifact, inputs, *flags):
        return self.tenon.run(artifact, inputs, *flags)

    def check(self, model, inputs, *flags, options="", expected=None, tolerance=1e-4):
        """Compares with `expected`, or else with the CPU's plain code, and returns the outputs."""
        model = self.tenon.save(model)
        outputs = self.run(self.compile(model, *flags, options=options), inputs)
        if expected is None:
            expected = self.tenon.run(self.tenon.compile(model, "-O1"), inputs)
        assert_outputs_close(outputs, expected, tolerance)
        return outputs


BACK_ENDS = {"opencl": Gpu}
