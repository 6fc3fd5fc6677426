import json
import os
import re
import socket
import subprocess
import sys
from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf
from fiqa_tf.datasets import Demo

from benchmarks.places import ROOT
from fiqa_tf import Assessor, UsageError
from fiqa_tf.checkpoint import SHIPPED, Checkpoint
from fiqa_tf.export.run import export
from fiqa_tf.training import loop
from fiqa_tf.training.config import TrainConfig, resolve
from fiqa_tf.training.run import train
from tests.support import FIQA, blurred, fiqa
from tests.test_recognizers import channel_means_as_onnx


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A bare training run, whose labels the other runs share."""
    folder = tmp_path_factory.mktemp("demo")
    return folder / "runs" / "demo_compact", fiqa("--mode=train", cwd=folder)


def short_run(demo, folder, model, examples=64):
    (folder / "short.json").write_text(json.dumps({"max_examples": examples, "epochs": 1}))
    return [
        "--mode=train",
        f"--model={model}",
        f"--config={folder / 'short.json'}",
        f"--model_dir={folder / 'run'}",
        f"--cache_dir={demo[0] / 'cache'}",
    ]


def test_a_bare_run_is_a_demo_that_learns(demo, portrait):
    folder, done = demo
    assert "DEMO" in done.stderr
    assert "--dataset" in done.stderr
    assert done.stdout == ""
    assert list((folder / "logs").glob("events.out.tfevents.*"))
    assert Checkpoint.open(folder).config["training"]["datasets"] == ["demo"]
    losses = [float(loss) for loss in re.findall(r"epoch \d+: loss ([\d.]+)", done.stderr)]
    assert losses[-1] < 0.7 * losses[0], losses
    assert Assessor(folder).assess(portrait).pose == "frontal"


@pytest.mark.parametrize("model", ["lstm", "four_way_lstm", "alexnet", "vector"])
def test_each_model_trains_saves_loads_and_scores(demo, tmp_path, portrait, model):
    done = fiqa(*short_run(demo, tmp_path, model))
    result = Assessor(tmp_path / "run").assess(portrait)
    assert 0 <= result.quality <= 100
    assert (result.pose is not None) == (model == "vector")
    assert (
        ("stem is untrained" in done.stderr)
        == (Checkpoint.open(tmp_path / "run").config.get("stem") == "untrained")
        == (model == "vector")
    )
    if model in ("alexnet", "vector"):  # the LSTMs are exported as shipped
        for export_format in ("tflite", "saved_model"):
            export(export_format, str(tmp_path / "run"), "detector", tmp_path / export_format)
    for heavy in tmp_path.rglob("*"):
        if heavy.is_file() and heavy.stat().st_size > 10**8:
            heavy.unlink()


def test_the_detector_trains(demo, tmp_path, portrait):
    fiqa(*short_run(demo, tmp_path, "detector"), "--init=detector", "--recognizer=pixels")
    assert Assessor(detector=tmp_path / "run").assess(portrait).faces == 1


def test_a_shop_tunes_compact_to_its_matcher(tmp_path, portrait):
    Demo.records(tmp_path / "photos")
    (tmp_path / "photos" / "person_0" / "broken.jpg").touch()
    (tmp_path / "few.json").write_text('{"copies": 1}')
    flags = [
        "--init=compact",
        "--dataset=photos",
        f"--recognizer={channel_means_as_onnx(tmp_path)}",
        "--epochs=2",
        "--config=few.json",
    ]
    log = fiqa("--mode=train", *flags, cwd=tmp_path).stderr
    assert "quality label: mated" in log
    assert "broken.jpg: unreadable" in log
    tuned = Assessor(tmp_path / "runs" / "compact")
    assert tuned.assess(portrait).pose == "frontal"
    assert tuned.assess(blurred(portrait)).reasons[0] == "blur"


def test_a_run_never_overwrites_another_or_the_shipped_weights(demo):
    with pytest.raises(UsageError, match="shipped weights"):
        train(resolve({}), SHIPPED / "compact")
    with pytest.raises(UsageError, match="seed=0, not 1"):
        train(resolve({"seed": 1}), demo[0])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [({"epoch": 1}, "unknown training setting"), ({"epochs": "2"}, "type int"), ({"copies": 0}, "above 0")],
)
def test_a_faulty_setting_names_its_cause(settings, cause):
    with pytest.raises(UsageError, match=cause):
        resolve(settings)


def fit_line(folder, strategy=None, die_at=None):
    """Fits y = 3x with the real loop, and returns the slope."""
    strategy, inputs = strategy or tf.distribute.get_strategy(), np.linspace(-1, 1, 64, dtype=np.float32)[:, None]
    examples, calls = loop.Examples(64, lambda rows, random: {"input": inputs[rows]}), iter(range(1000))

    def validation(rows, random):
        if next(calls) == die_at:
            raise KeyboardInterrupt
        return examples.batch(rows, random)

    with strategy.scope():
        model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="zeros")])
    task = loop.Task(
        examples,
        replace(examples, count=1, batch=validation),
        lambda m, batch, _: {"y": tf.reduce_mean((m(batch["input"]) - 3 * batch["input"]) ** 2)},
    )
    loop.fit(model, task, TrainConfig(epochs=6, batch_size=16, learning_rate=0.1), strategy, folder)
    return float(model.weights[0].numpy()[0, 0])


def test_an_interrupted_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_SAVES", 0)
    caplog.set_level("INFO")
    with pytest.raises(KeyboardInterrupt):
        fit_line(tmp_path / "broken", die_at=2)
    assert fit_line(tmp_path / "broken") == fit_line(tmp_path / "unbroken") > 1.5
    assert "resuming at step 11 of 24" in caplog.text


def test_two_logical_devices_share_the_work(demo, tmp_path):
    code = """
import sys, pathlib, tensorflow as tf
(cpu,) = tf.config.list_physical_devices("CPU")
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
import main
from tests.test_training import fit_line, loop
from fiqa_tf.training import run
strategy = loop.choose_strategy()
run.choose_strategy = lambda: strategy  # two in one process would mix up their collectives
print(strategy.num_replicas_in_sync, fit_line(pathlib.Path(sys.argv.pop()), strategy))
main.main()
"""
    command = [sys.executable, "-c", code, *short_run(demo, tmp_path, "compact"), str(tmp_path / "line")]
    replicas, slope = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
    assert (replicas, float(slope)) == ("2", pytest.approx(fit_line(tmp_path / "alone"), abs=1e-4))
    assert Checkpoint.open(tmp_path / "run").config["model"] == "compact"


def test_two_workers_train_one_model(demo, tmp_path, portrait):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{probe.getsockname()[1]}" for probe in (first, second)]}
    command = [*FIQA, *short_run(demo, tmp_path, "compact")]
    tasks = [json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in (0, 1)]
    workers = [
        subprocess.Popen(command, env=os.environ | {"TF_CONFIG": task}, stderr=subprocess.PIPE, text=True)
        for task in tasks
    ]
    try:
        logs = [worker.communicate(timeout=240)[1] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()
    assert [worker.returncode for worker in workers] == [0, 0], logs
    # Only workers that share their gradients end with the same weights, and so the same validation losses.
    assert len({log.split("validation")[1].splitlines()[0] for log in logs}) == 1
    assert Assessor(tmp_path / "run").assess(portrait).status in ("ok", "no_face")
