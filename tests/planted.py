"""Clean predictions, and faults to plant in them."""

import numpy as np
import polars as pl
from scipy.special import expit, ndtr, softmax

TASKS = ("binary", "multiclass", "regression")


def clean(task, rows, random, clustered=False, first_unit=0):
    """A frame and its roles. The model gives the true probabilities, or the true mean."""
    unit = random.integers(0, rows // 10, rows)

    def shared():
        own = random.normal(size=rows)
        return 0.6 * random.normal(size=rows // 10)[unit] + 0.8 * own if clustered else own

    a, b, c, luck = shared(), shared(), shared(), shared()
    frame = pl.DataFrame(
        {
            "a": a,
            "b": b.round(2),
            "income": np.exp(10 + c).round(),
            "visits": random.poisson(3, rows),
            "age": random.integers(18, 90, rows // 10)[
                unit if clustered else random.permutation(unit)
            ],
            "member": random.random(rows) < 0.3,
            "region": pl.Series(["north", "south", "east", "west"])[random.integers(0, 4, rows)],
            "shop": "s" + pl.Series(random.zipf(1.3, rows) % 300).cast(pl.String),
            "gappy": pl.Series(np.where(random.random(rows) < 0.2, np.nan, shared())).fill_nan(
                None
            ),
        }
    )
    roles = {"target": "y"}
    if clustered:
        frame, roles["unit"] = frame.with_columns(user=unit + first_unit), "user"
    signal = 1.2 * a - 0.8 * b + 0.4 * c
    if task == "regression":
        outputs = {"y": 50 + 5 * signal + 4 * luck, "p": 50 + 5 * signal}
        roles["prediction"] = "p"
    elif task == "binary":
        outputs = {"y": (ndtr(luck) < expit(signal - 1)).astype(int), "p": expit(signal - 1)}
        roles["score"] = "p"
    else:
        chances = softmax(np.stack([signal, 1.5 * b, -c], 1), axis=1)
        code = (chances.cumsum(1)[:, :2] < ndtr(luck)[:, None]).sum(1)
        outputs = {"y": pl.Series(list("ABC"))[code]}
        outputs |= {f"p_{name}": chances[:, at] for at, name in enumerate("ABC")}
        roles["class_scores"] = "p_A,p_B,p_C"
    return frame.with_columns(**outputs), roles


def leaks(task, frame, random):
    """Columns that give the target away, by name."""
    rows, noise = frame.height, random.random(frame.height)
    if task == "regression":
        y = frame["y"].to_numpy()
        cut = np.quantile(y, 0.8)
        columns = {
            "copy": y,
            "noisy copy": y + 0.02 * y.std() * random.normal(size=rows),
            "transform": np.exp(y / 10),
            "curved transform": (y - 50) ** 2,
            "rank": y.argsort().argsort(),
            "category": pl.Series(list("wxyz"))[np.digitize(y, np.quantile(y, [0.2, 0.5, 0.9]))],
            "threshold": y > cut,
            "missing": np.where(y > cut, np.nan, noise),
            "copy with gaps": np.where(noise < 0.3, np.nan, y),
        }
    else:
        y = np.unique(frame["y"].to_numpy(), return_inverse=True)[1]
        flipped = random.permutation(rows) < rows // 200
        columns = {
            "copy": frame["y"],
            "noisy copy": np.where(flipped, (y + 1) % (y.max() + 1), y),
            "transform": 3.5 - 2 * y,
            "category": "c" + pl.Series(10 * y + random.integers(0, 5, rows)).cast(pl.String),
            "threshold": 15 * (y + noise),
            "band": (y + noise) * random.choice([-1, 1], rows) if task == "binary" else y == 1,
            "missing": np.where(y == 1, np.nan, noise),
            "partly missing": np.where((y == 1) & (noise < 0.6), noise, np.nan),
            "threshold with gaps": np.where(random.random(rows) < 0.3, np.nan, y + noise),
        }
    return {name: pl.Series(values, nan_to_null=True) for name, values in columns.items()}


def honest(task, frame, random):
    """Strong predictors that are no leaks: an AUC of 0.97 to 0.99, or an R² of 0.98 to 0.99."""
    noise = random.normal(size=frame.height)
    if task == "regression":
        y = frame["y"].to_numpy()
        near = y + 0.1 * y.std() * noise
        return {"number": near, "flag": near > 50, "grade": np.round(near / 4)}
    y = np.unique(frame["y"].to_numpy(), return_inverse=True)[1]
    return {
        "number": 3.2 * y + noise,
        "flag": 3.2 * y + noise > 1.6,
        "grade": np.round(3 * y + noise),
    }
