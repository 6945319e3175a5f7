"""ONNX files, which take either one matrix or one input for each column."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fitproof.models.adapter import Adapter
from fitproof.models.frames import needed, to_matrix
from fitproof.models.inputs import Learnt, Look
from fitproof.stats.rows import Array

_TYPES = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(string)": "object"}
_GAPS = ("nan", "None")  # as the exporter writes an encoder's missing value


def from_onnx(path: Path, name: str) -> Adapter:
    runtime, onnx = (needed(module, "An ONNX file") for module in ("onnxruntime", "onnx"))
    runtime.disable_telemetry_events()
    runtime.set_default_logger_severity(4)  # errors are raised; they need not be logged too
    session = runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
    graph = onnx.load(path, load_external_data=False).graph
    inputs, outputs = session.get_inputs(), session.get_outputs()
    matrix = len(inputs) == 1
    width = inputs[0].shape[-1] if matrix and len(inputs[0].shape) > 1 else None
    size = inputs[0].shape[0] if inputs[0].shape and isinstance(inputs[0].shape[0], int) else None
    classes = _classes(onnx, graph)
    levels = _levels(onnx, graph, [given.name for given in inputs]) if not matrix else {}
    scores = next((o for o in outputs if "float" in o.type or "double" in o.type), outputs[0])
    margins = any(
        node.op_type == "SVMClassifier" and "prob_a" not in _attributes(onnx, node)
        for node in graph.node
    )
    if margins and len(classes) > 2 and all(node.op_type != "Less" for node in graph.node):
        scores = outputs[0]  # no votes are counted: it scores pairs of classes

    def output(wanted: str, frame: pl.DataFrame) -> Array:
        parts = [frame] if matrix else [frame[:, [at]] for at in range(len(inputs))]
        tensors = [
            _tensor(part, given, levels.get(at, ()))
            for at, (given, part) in enumerate(zip(inputs, parts, strict=True))
        ]
        answers, step = [], size or len(frame)
        for start in range(0, len(frame), step):  # the last batch of a fixed size is filled up
            rows = np.arange(start, start + step).clip(max=len(frame) - 1) if size else slice(None)
            feed = {given.name: tensor[rows] for given, tensor in zip(inputs, tensors, strict=True)}
            (answer,) = session.run([wanted], feed)
            answers.append(
                [[r[c] for c in classes] for r in answer] if isinstance(answer, list) else answer
            )
        return np.concatenate(answers)[: len(frame)]

    def decide(frame: pl.DataFrame) -> Array:
        return output(outputs[0].name, frame)

    def run(frame: pl.DataFrame) -> Array:
        values = output(scores.name, frame)
        if margins and len(classes) == 2:  # its two margins come in either order; its label says
            return np.abs(values[:, -1]) * np.where(decide(frame).ravel() == classes[1], 1, -1)
        return values

    def recall(names: tuple[str, ...], look: Look) -> dict[int, Learnt]:
        declared = inputs * len(names) if matrix else inputs
        return {
            at: Learnt("text", tuple(levels.get(at, ())))
            if given.type == "tensor(string)"
            else Learnt("number")
            for at, given in enumerate(declared)
        }

    labelled = bool(classes) and scores is not outputs[0]
    return Adapter(
        name=name,
        run=run,
        decide=decide if labelled else None,
        library="polars",
        inputs=() if matrix else tuple(given.name for given in inputs),
        width=width if isinstance(width, int) else None,
        recall=recall,
        classes=tuple(map(str, classes)),
        scores_one=not classes,
        regressor=any(node.op_type.endswith("Regressor") for node in graph.node) and not classes,
        probabilistic=not (margins and labelled),
    )


def _tensor(part: pl.DataFrame, declared: Any, levels: Any) -> Array:
    dtype = _TYPES.get(declared.type, declared.type.removeprefix("tensor(").rstrip(")"))
    if dtype == "object":
        gap = next((gap for gap in reversed(levels) if gap in _GAPS), "")
        values = np.array(
            [[gap if c is None else str(c) for c in row] for row in part.rows()], object
        )
    else:
        values = to_matrix(part).astype(float, copy=False)
        if not dtype.startswith("float") and (values % 1 != 0).any():
            raise ValueError(f'"{declared.name}" takes whole numbers, with none missing')
    return np.asarray(values[:, 0] if len(declared.shape) == 1 else values, dtype)


def _attributes(onnx: Any, node: Any) -> dict[str, Any]:
    return {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}


def _classes(onnx: Any, graph: Any) -> list[Any]:
    """A classifier's labels, in the order of its scores. The last node to list them is right."""
    lists = [
        onnx.numpy_helper.to_array(t).tolist() for t in graph.initializer if t.name == "classes"
    ]
    for node in graph.node:
        listed = (a for a in node.attribute if a.name.startswith("classlabels_"))
        lists += map(onnx.helper.get_attribute_value, listed)
    return [c.decode() if isinstance(c, bytes) else c for c in (lists[-1] if lists else ())]


def _levels(onnx: Any, graph: Any, names: list[str]) -> dict[int, list[str]]:
    """The text that the graph's encoders know, by the position of the input that they read."""
    constants = {tensor.name: tensor for tensor in graph.initializer}
    columns, levels = {name: [at] for at, name in enumerate(names)}, {}
    for node in graph.node:
        if not node.input or (held := columns.get(node.input[0])) is None:
            continue
        if node.op_type == "Concat" and all(name in columns for name in node.input):
            columns[node.output[0]] = [at for name in node.input for at in columns[name]]
        elif node.op_type in ("Gather", "ArrayFeatureExtractor") and node.input[1] in constants:
            chosen = onnx.numpy_helper.to_array(constants[node.input[1]]).ravel()
            columns[node.output[0]] = [held[at] for at in chosen if at < len(held)]
        elif node.op_type in ("Identity", "Reshape"):
            columns[node.output[0]] = held
        elif node.op_type in ("OneHotEncoder", "LabelEncoder") and len(held) == 1:
            stated = _attributes(onnx, node)
            known = [v.decode() for v in stated.get("cats_strings", stated.get("keys_strings", ()))]
            if len(known) > 1:  # an imputer looks for a single value
                levels[held[0]] = known
    return levels
