"""--model with real MLflow and a local store, against the models' own predictions."""

import json
import os
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from threading import Thread

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fitproof
from fitproof import InputError
from fitproof.cli import main
from fitproof.io.mlflow import using_mlflow

pytestmark = pytest.mark.filterwarnings("ignore")
INPUTS = ["code", "visits", "size"]
BARE = {"pip_requirements": []}  # else MLflow starts a process to infer them
PICKLED = BARE | {"serialization_format": "cloudpickle"}


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    size, visits = random.normal(size=400).astype("float32"), random.integers(0, 9, 400, "int32")
    code = random.choice(["01", "02", "10"], 400)
    sold = (size + visits / 4 - (code == "02") + random.normal(size=400) > 0.5) * 1
    return pd.DataFrame({"size": size, "sold": sold, "visits": visits, "code": code})


@pytest.fixture(scope="module")
def pipeline(data):
    encoder = make_column_transformer((OneHotEncoder(), ["code"]), remainder="passthrough")
    return make_pipeline(encoder, LogisticRegression()).fit(data[INPUTS], data.sold)


@pytest.fixture(scope="module")
def mlflow(tmp_path_factory):
    with using_mlflow("This test") as mlflow, pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("store")
        patch.chdir(folder)
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{folder}/mlflow.db")
        yield mlflow


@pytest.fixture(scope="module")
def logged(mlflow, data, pipeline, tmp_path_factory):
    files = tmp_path_factory.mktemp("files").as_uri()
    signature = mlflow.models.infer_signature(data[INPUTS])
    with mlflow.start_run(experiment_id=mlflow.create_experiment("sales", files)):
        info = mlflow.sklearn.log_model(
            pipeline, name="seller", signature=signature, registered_model_name="sales", **PICKLED
        )
    mlflow.MlflowClient().set_registered_model_alias("sales", "champion", "1")
    return info


@pytest.fixture
def server():
    """As much of a tracking server as serves the folder "m". It notes every request."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            path, _, query = self.path.partition("?")
            if "/artifacts/" in path:
                self.path = path.partition("/artifacts")[2]
                return super().do_GET()
            files = Path("m").iterdir() if query == "path=m" else ()
            listed = [{"path": file.name, "is_dir": False} for file in files]
            self.send_response(200)
            self.end_headers()
            answer = {"artifact_uri": "mlflow-artifacts:/m", "files": listed}
            return self.wfile.write(json.dumps(answer).encode())

    requests = []
    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{running.server_port}", requests
        running.shutdown()


def measured(source, model, metric="log_loss", **options):
    result = fitproof.measure(source, target="sold", model=model, metric=metric, **options)
    return result.about["models"][0], pytest.approx(result.estimates["value"][0], rel=1e-5)


def test_every_kind_of_uri_gives_the_models_probabilities(logged, data, pipeline):
    data.to_csv("rows.csv", index=False)
    expected = log_loss(data.sold, pipeline.predict_proba(data))
    folder = logged.artifact_path.removeprefix("file://")
    names = {
        f"runs:/{logged.run_id}/seller": "seller",
        "models:/sales/1": "sales 1",
        "models:/sales@champion": "sales@champion",
        logged.model_uri: logged.model_id,
        folder: "artifacts",
        Path(folder).as_uri(): "artifacts",
    }
    for uri, name in names.items():
        assert measured("rows.csv", uri) == (name, expected)


@pytest.mark.parametrize("source", ["rows.csv", "polars"])
def test_a_signature_names_and_orders_the_inputs_of_a_model_of_arrays(mlflow, data, source):
    inputs = data[["visits", "size"]]
    model = LogisticRegression().fit(inputs.to_numpy(), data.sold)
    mlflow.sklearn.save_model(
        model, "m", signature=mlflow.models.infer_signature(inputs), **PICKLED
    )
    data.to_csv("rows.csv", index=False)
    given = pl.read_csv("rows.csv") if source == "polars" else source
    assert measured(given, "m")[1] == log_loss(data.sold, model.predict_proba(inputs.to_numpy()))


def test_a_booster_keeps_its_categories(mlflow, data):
    inputs = data[INPUTS].astype({"code": "category"})
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1}
    model = lightgbm.train(settings, lightgbm.Dataset(inputs, data.sold), 5)
    signature = mlflow.models.infer_signature(data[INPUTS])
    mlflow.lightgbm.save_model(model, "m", signature=signature, **BARE)
    data.to_csv("rows.csv", index=False)
    assert measured("rows.csv", "m")[1] == log_loss(data.sold, model.predict(inputs))


def test_a_python_model_gets_the_columns_order_and_types_of_its_signature(mlflow, data):
    def rule(rows):
        assert list(rows.columns) == INPUTS and set(rows.code) <= {"01", "02", "10"}
        assert (rows.visits.dtype, rows["size"].dtype) == ("int32", "float32")
        assert os.environ["MLFLOW_DISABLE_TELEMETRY"] == "true"
        return rows["size"] - (rows.code == "02")

    signature = mlflow.models.infer_signature(data[INPUTS])
    mlflow.pyfunc.save_model("rule", python_model=rule, signature=signature, **BARE)
    data.to_csv("rows.csv", index=False)
    expected = roc_auc_score(data.sold, rule(data[INPUTS]))
    assert measured("rows.csv", "rule", "roc_auc") == ("rule", expected)
    explained = fitproof.explain("rows.csv", target="sold", model="rule", row=1)
    assert explained.details["importance"]["feature"].to_list() == ["size", "code", "visits"]
    for wrong in (data.visits / 2, data.visits.where(data.visits > 0), "many"):
        with pytest.raises(InputError, match=r'takes whole numbers.* in "visits"'):
            measured(data.assign(visits=wrong), "rule")
    with pytest.raises(InputError, match='no column "code"'):
        measured(data.drop(columns="code"), "rule")


def test_a_tensor_has_the_type_of_the_signature(mlflow, data):
    signature = mlflow.models.infer_signature(np.zeros((3, 2), "float32"))
    mlflow.pyfunc.save_model("m", python_model=lambda x: x[:, 1], signature=signature, **BARE)
    expected = roc_auc_score(data.sold, data["size"])
    assert measured(data, "m", "roc_auc", features="visits,size")[1] == expected


def test_a_result_records_the_version_that_an_alias_stood_for(logged, data):
    result = fitproof.measure(data, target="sold", model="models:/sales@champion")
    inputs = {each["name"]: each["fingerprint"] for each in result.about["origin"]["inputs"]}
    assert inputs["model: models:/sales@champion"] == "version 1"


def test_every_command_takes_one(logged, data, capsys):
    data.to_csv("rows.csv", index=False)
    roles = "--target sold --model models:/sales@champion"
    commands = [
        f"evaluate rows.csv {roles}",
        f"compare rows.csv {roles} --baseline models:/sales/1",
        f"explain rows.csv {roles}",
        f"crossval rows.csv {roles}",
        f"monitor rows.csv rows.csv {roles}",
    ]
    for command in commands:
        assert main([*command.split(), "--no-report"]) == 0
        assert "sales@champion" in capsys.readouterr().out or command.startswith("monitor")
    assert main(f"init rows.csv {roles}".split()) == 0
    assert "models:/sales@champion" in Path("fitproof.toml").read_text()
    assert main(["check", "--no-report"]) == 0


def test_files_come_through_the_users_tracking_server(mlflow, data, pipeline, server, monkeypatch):
    mlflow.sklearn.save_model(pipeline, "m", **PICKLED)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://{server[0]}")
    expected = log_loss(data.sold, pipeline.predict_proba(data))
    assert measured(data, "models:/served/1") == ("served 1", expected)


def test_files_at_another_address_are_refused(mlflow, logged, data, server):
    (address, requests), client = server, mlflow.MlflowClient()
    client.create_registered_model("remote")
    places = [f"{scheme}://{address}/m" for scheme in ("http", "mlflow-artifacts", "file")]
    uris = [f"models:/remote/{client.create_model_version('remote', p).version}" for p in places]
    for uri in [*uris, *places, f"models://{address}/sales/1", f"runs://{address}/1/m"]:
        with pytest.raises(InputError, match=r"neither on this machine|tracking URI|Give module"):
            measured(data, uri)
    assert not requests


def test_a_flavour_that_calls_a_service_or_an_unknown_name_is_refused(mlflow, data):
    Path("m").mkdir()
    mlflow.models.Model(flavors={"openai": {}, "python_function": {}}).save("m/MLmodel")
    with pytest.raises(InputError, match="may contact other addresses"):
        measured(data, "m")
    with pytest.raises(InputError, match=r"could not load.*MLFLOW_TRACKING_URI"):
        measured(data, "models:/absent/1")
