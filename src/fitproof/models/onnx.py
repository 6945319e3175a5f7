"""ONNX files, which take either one matrix or one input for each column."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fitproof.models.adapter import Adapter
from fitproof.models.frames import convert, needed
from fitproof.stats.rows import Array

_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(string)": "object"}


def from_onnx(path: Path, name: str) -> Adapter:
    runtime, onnx = (needed(module, "onnx", "An ONNX file") for module in ("onnxruntime", "onnx"))
    runtime.disable_telemetry_events()
    runtime.set_default_logger_severity(4)  # errors are raised; they need not be logged too
    session = runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
    inputs, outputs = session.get_inputs(), session.get_outputs()
    matrix = len(inputs) == 1
    width = inputs[0].shape[-1] if matrix and len(inputs[0].shape) > 1 else None
    classes = _classes(onnx, onnx.load(path, load_external_data=False).graph)
    scores = next((o for o in outputs if "float" in o.type or "double" in o.type), outputs[0])

    def output(wanted: str, frame: pl.DataFrame) -> Any:
        parts = [frame] if matrix else [frame[[given.name]] for given in inputs]
        feed = {given.name: _tensor(part, given) for given, part in zip(inputs, parts, strict=True)}
        (answer,) = session.run([wanted], feed)
        return [[row[c] for c in classes] for row in answer] if isinstance(answer, list) else answer

    labelled = bool(classes) and scores is not outputs[0]
    return Adapter(
        name=name,
        run=lambda frame: output(scores.name, frame),
        decide=(lambda frame: output(outputs[0].name, frame)) if labelled else None,
        frames=("polars",),
        inputs=() if matrix else tuple(given.name for given in inputs),
        width=width if isinstance(width, int) else None,
        text=frozenset(given.name for given in inputs if given.type == "tensor(string)"),
        classes=tuple(map(str, classes)),
    )


def _tensor(part: pl.DataFrame, declared: Any) -> Array:
    dtype = _TYPES.get(declared.type, declared.type.removeprefix("tensor(").rstrip(")"))
    if dtype == "object":
        values = part.cast(pl.String).fill_null("").to_numpy()
    else:
        values = convert(part, "numpy")
        if not dtype.startswith("float") and (values % 1 != 0).any():
            raise ValueError(f'"{declared.name}" takes whole numbers, with none missing')
    return np.asarray(values[:, 0] if len(declared.shape) == 1 else values, dtype)


def _classes(onnx: Any, graph: Any) -> list[Any]:
    """A classifier's labels, in the order of its scores. The last node to list them is right."""
    found = [
        onnx.numpy_helper.to_array(t).tolist() for t in graph.initializer if t.name == "classes"
    ]
    for node in graph.node:
        listed = (a for a in node.attribute if a.name.startswith("classlabels_"))
        found += map(onnx.helper.get_attribute_value, listed)
    return [c.decode() if isinstance(c, bytes) else c for c in (found[-1] if found else ())]
