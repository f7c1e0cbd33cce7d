"""translate.py SOURCE.cu|SOURCE.metal LIBRARY: makes a device's text a library for the shim.

Nearly all of the text is C++ already, given a header. What is not is rewritten here, on the same
lines, so that messages point into SOURCE. The libraries of the shim lie beside LIBRARY.
"""

import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
FLAGS = ["-std=c++17", "-O1", "-march=native", "-fPIC", "-w", f"-I{HERE}", "-fno-exceptions"]
FLAGS += ["-ffp-contract=off", "-fno-strict-aliasing", "-fno-math-errno", "-fsigned-char"]
FLAGS += ["-fsanitize=alignment,bounds", "-fsanitize-undefined-trap-on-error"]


def refuse(message):
    sys.exit(f"shim: {message}")


def run(*words, text=None):
    process = subprocess.run(words, input=text, stdout=subprocess.PIPE, text=True)
    if process.returncode:
        sys.exit(process.returncode)
    return process.stdout


def function_entry(name, arguments, kinds, max_threads):
    run = f"[](const ShimWord *a) {{ {name}({', '.join(arguments)}); }}"
    fields = f'"{name}", {run}, "{kinds}", {max_threads}'
    return f'extern "C" const ShimFunction shim_function_{name} = {{{fields}}};\n'


# CUDA

X, Y = "shim_cast<float>($[1])", "shim_cast<float>($[2])"
HALF = r"(?:f16|(bf16))"
SHARED = r"shared(?:::cta)?"
# Each instruction, how many operands it sets, and what it does to `$`, which holds them all. A
# number in braces says whether that group of the pattern is there.
INSTRUCTIONS = [
    (rf"cvt\.f32\.{HALF}", 1, "$[0] = shim_cast<ShimWord>(shim_widen($[1], {0}))"),
    (rf"cvt\.rn\.{HALF}\.f32", 1, f"$[0] = shim_narrow({X}, {{0}})"),
    (r"cvt\.rn\.f16\.f64", 1, "$[0] = shim_narrow(shim_cast<double>($[1]), 0)"),
    (
        rf"cvt\.rn\.{HALF}x2\.f32",
        1,
        f"$[0] = shim_narrow({X}, {{0}}) << 16 | shim_narrow({Y}, {{0}})",
    ),
    (rf"cp\.async\.c[ag]\.{SHARED}\.global(?:\.L2::\d+B)?", 0, "shim_copy_async($, $[{last}])"),
    (r"cp\.async\.commit_group", 0, "shim_commit_copies()"),
    (r"cp\.async\.wait_group", 0, "shim_await_copies($[0])"),
    (r"cp\.async\.wait_all", 0, "shim_commit_copies(); shim_await_copies(0)"),
    (
        rf"ldmatrix\.sync\.aligned\.m8n8\.x[124](\.trans)?\.{SHARED}\.b16",
        -1,
        "shim_load_matrices(__LINE__, $, {last}, {0})",
    ),
    (
        rf"mma\.sync\.aligned\.m16n8k(?:8|(16))\.row\.col\.f32\.{HALF}\.b?f16\.f32",
        4,
        "shim_multiply_tiles(__LINE__, $, 8 << {0}, {1})",
    ),
]
STRINGS = r'(?:\s*"[^"]*")+'
ASM = re.compile(rf"\b(?:asm|__asm__)(?:\s+volatile)?\s*\(({STRINGS})([^;]*)\);")


def asm_operands(text):
    """The expressions of `: "=r"(a) : "r"(f(b, c))`, each with whether it is only written."""
    operands = []
    for match in re.finditer(r'"([=+]?)\w"\s*\(', text):
        end, depth = match.end(), 1
        while depth:
            depth += {"(": 1, ")": -1}.get(text[end], 0)
            end += 1
        operands.append((" ".join(text[match.end() - 1 : end].split()), match[1] == "="))
    return operands


def instruction_as_cpp(text, operands):
    opcode, _, rest = text.partition(" ")
    words = re.findall(r"%(\d+)(?:\s*\+\s*(\d+))?|(\d+)", rest)
    values = [
        number
        or ("0" if operands[int(n)][1] else f"shim_cast<ShimWord>{operands[int(n)][0]}")
        + (f" + {offset}" if offset else "")
        for n, offset, number in words
    ]
    for pattern, results, action in INSTRUCTIONS:
        if match := re.fullmatch(pattern, opcode):
            action = action.format(*(int(bool(g)) for g in match.groups()), last=len(words) - 1)
            stores = "".join(
                f" {place} = shim_cast<__typeof__{place}>($[{i}]);"
                for i, place in enumerate(operands[int(n)][0] for n, _, _ in words[:results])
            )
            return f"{{ ShimWord $[] = {{{', '.join(values or ['0'])}}}; {action};{stores} }}"
    refuse(f"the instruction '{opcode}' is not in translate.py")


def asm_as_cpp(match):
    text = re.sub(r"\\[nt]", " ", "".join(re.findall(r'"([^"]*)"', match[1])))
    operands = asm_operands(match[2])
    parts = [instruction_as_cpp(part.strip(), operands) for part in text.split(";") if part.strip()]
    return "{" + "".join(parts) + "}" + "\n" * match[0].count("\n")


def cuda_as_cpp(source):
    text = ASM.sub(asm_as_cpp, source.read_text())
    text = re.sub(
        r"extern __shared__ (?:__align__\(\d+\) )?([\w ]+) (\w+)\[\];",
        r"\1 *const \2 = (\1 *)shim_place.shared;",
        text,
    )
    head = r"__global__\s+(?:void\s+)?(?:__launch_bounds__\(([^,)]+)[^)]*\)\s+)?(?:void\s+)?"
    for bound, name, parameters in re.findall(head + r"(\w+)\(([^)]*)\)", text):
        kinds = "".join(
            "p" if "*" in each else "s"
            for each in parameters.split(",")
            if each.strip() not in ("", "void")
        )
        arguments = [f"ShimArgument{{a[{i}]}}" for i in range(len(kinds))]
        text += function_entry(name, arguments, kinds, bound or 1024)
    return f'#include "cuda_language.hpp"\n#line 1 "{source}"\n{text}'


# Metal

SLOTS, THREADGROUP_BYTES = 31, 32 << 10
TYPE = r"(?:void|bool|u?(?:char|short|int|long)\d*|half\d*|float\d*|[a-z]+\d*x\d+|atomic_\w+)"
KERNEL = re.compile(
    r"(?:\[\[max_total_threads_per_threadgroup\((\d+)\)\]\]\s*)?kernel void (\w+)\(([^{]*)\)\s*\{"
)


def check_metal(source, text):
    code = re.sub(r"//.*", "", text)
    if word := re.search(r"\bdouble\d*\b|\blong long\b|\bgoto\b", code):
        refuse(f"Metal has no '{word[0]}'")
    pointers = rf"(\w+ )?(?:const |volatile )*\b{TYPE} \*"
    for match in re.finditer(pointers, re.sub(r"\b(const|volatile) ", "", code)):
        if match[1] not in ("device ", "threadgroup ", "thread ", "constant "):
            refuse(f"the pointer '{match[0]}' has no address space")
    language = ["-x", "cl", "-cl-std=clc++", "-cl-no-stdinc", "-Xclang", "-cl-ext=-cl_khr_fp64"]
    text = f'#include "metal_rules.hpp"\n#line 1 "{source}"\n{text}'
    run("clang", *language, "-fsyntax-only", "-w", f"-I{HERE}", "-", text=text)


def metal_entry(text, bound, name, parameters):
    arguments, kinds, slots = [], "", 0
    for parameter, attribute in re.findall(r"([^,]+?)\s*\[\[(.+?)\]\]", parameters):
        if not attribute.startswith("buffer"):
            arguments.append(f"shim_{attribute}()")
            continue
        if attribute != f"buffer({slots})" or slots == SLOTS or "s" in kinds:
            refuse(f"{name} must have at most {SLOTS} slots, in order, and its scalars in the last")
        if struct := re.search(r"constant (\w+) &", parameter):
            arguments.append(f"*(const {struct[1]} *)&a[{slots}]")
            kinds += "s" * re.search(rf"struct {struct[1]} \{{(.*?)\}}", text, re.S)[1].count(";")
        else:
            arguments.append(f"ShimArgument{{a[{slots}]}}")
            kinds += "p"
        slots += 1
    return function_entry(name, arguments, kinds, bound or 1024)


def metal_as_cpp(source):
    text, includes = re.subn(r"#include <metal_stdlib>", "", source.read_text())
    if not includes:
        refuse("the text does not include <metal_stdlib>")
    check_metal(source, text)
    text = re.sub(
        r"threadgroup (\w+) (\w+)\[(\d+)\][^;]*;",
        rf"\1 *const \2 = (\1 *)shim_shared_array(__LINE__, sizeof(\1[\3]), {THREADGROUP_BYTES});",
        text,
    )
    text += "".join(metal_entry(text, *kernel) for kernel in KERNEL.findall(text))
    return f'#include "metal_language.hpp"\n#line 1 "{source}"\n{text}'


def main():
    source, library = map(Path, sys.argv[1:])
    text = {".cu": cuda_as_cpp, ".metal": metal_as_cpp}[source.suffix](source)
    literals = ["-fsingle-precision-constant"] if source.suffix == ".metal" else []
    pending = source.with_suffix(".pending")
    # A kernel may share its name with a function of the C library.
    link = ["-shared", "-Wl,-Bsymbolic", library.parent / "libshim.so", "-lm", "-o", pending]
    run("g++", *FLAGS, *literals, "-x", "c++", "-", "-x", "none", *link, text=text)
    pending.replace(library)


if __name__ == "__main__":
    main()
