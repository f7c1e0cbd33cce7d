"""The saved results, and how those of a partial rerun join them.

machine, versions, limits, large-graph
models.NAME.failure                       why Tenon could not be measured, or else:
models.NAME.compile, .tasks
models.NAME.threads.N                     fastest, tie, spread, failures and contenders.NAME
kernels.nests.TITLE, .tutorial.TITLE      as models.NAME.threads.N, and operations
tvm.NAME.N                                a contender's figures, or its failure
"""

import json
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def merge(old: Record, new: Record) -> Record:
    """Each comparison is replaced whole, since only figures taken together can be paired."""
    if old.get("machine") != new["machine"]:
        return new
    merged = old | new | {"versions": old["versions"] | new["versions"]}
    merged["models"], merged["tvm"] = dict(old["models"]), dict(old["tvm"])
    for name, model in new["models"].items():
        earlier = old["models"].get(name, {}).get("threads", {})
        kept = {} if "failure" in model else {"threads": earlier | model["threads"]}
        merged["models"][name] = model | kept
    for name, times in new["tvm"].items():
        merged["tvm"][name] = old["tvm"].get(name, {}) | times
    return merged


def load(path: Path) -> Record:
    return dict(json.loads(path.read_text())) if path.exists() else {}


def save(path: Path, results: Record) -> None:
    rounded = json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.4g}"))
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(rounded, indent=1) + "\n")
    draft.replace(path)
