"""What the quality models learn: their targets, and the loss of each head."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from fiqa_tf.errors import UsageError
from fiqa_tf.imaging.geometry import CROP_SIZE
from fiqa_tf.models.compact import EMBEDDING_SIZE, MARGIN, OUTLINE_UNIT
from fiqa_tf.models.fields import SHAPE_UNITS, expression_logit
from fiqa_tf.recognizers import unit
from fiqa_tf.training import factor_labels
from fiqa_tf.training.config import TrainConfig
from fiqa_tf.training.cost_labels import cost_labels
from fiqa_tf.training.crop_set import CropSet
from fiqa_tf.training.loop import Batch, Examples, Task, Tensors
from fiqa_tf.training.quality_labels import quality_labels, standardised
from fiqa_tf.training.sources import Table, take
from fiqa_tf.vocabulary import FLAGS

Loss = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # target and raw output to one loss per target value


def _squared(target: tf.Tensor, output: tf.Tensor) -> tf.Tensor:
    return (target - output) ** 2


def _absolute(target: tf.Tensor, output: tf.Tensor) -> tf.Tensor:
    return tf.sqrt((target - output) ** 2 + 1e-3)


def _binary(target: tf.Tensor, output: tf.Tensor) -> tf.Tensor:
    return tf.nn.sigmoid_cross_entropy_with_logits(target, output)


def _classes(target: tf.Tensor, output: tf.Tensor) -> tf.Tensor:
    return tf.nn.sparse_softmax_cross_entropy_with_logits(tf.cast(target[:, 0], tf.int32), output)[:, None]


def _flags(target: tf.Tensor, output: tf.Tensor) -> tf.Tensor:
    rare = np.array([{"eyes_closed": 4.0, "head_covering": 1.5}.get(name, 1.0) for name in FLAGS], np.float32)
    return tf.nn.weighted_cross_entropy_with_logits(target, output, rare)


def _direction(target: tf.Tensor, output: tf.Tensor) -> tf.Tensor:
    return 1 - target * tf.nn.l2_normalize(output, axis=1, epsilon=1e-6) * EMBEDDING_SIZE


# Each head's loss and default weight.
_COMPACT: dict[str, tuple[Loss, float]] = {
    "quality": (_squared, 1.0),
    "embedding": (_direction, 16.0),
    "costs": (_squared, 1.0),
    "axes": (_absolute, 3.0),
    "expression": (_binary, 0.3),
    "lighting": (_classes, 0.3),
    "flags": (_flags, 2.0),
    "human": (_binary, 0.5),
    "shapes": (_absolute, 0.6),
    "outline": (_absolute, 0.5),
}
_VECTOR: dict[str, tuple[Loss, float]] = {
    "quality": (lambda target, output: _squared(target, tf.sigmoid(output)), 10.0),
    "pose": (_classes, 1.0),
    "expression": (lambda target, output: _binary(target, expression_logit(output)), 1.0),
    "illumination": (_classes, 1.0),
}
_CLASSIFIER: dict[str, tuple[Loss, float]] = {"quality": (_binary, 1.0)}
_FIRST_STAGE = 0.25  # the share of the vector net's steps that train quality alone
_GOOD_AND_BAD_SHARE = 0.4  # of the copies, at each end; those between are left out


class Nudge(keras.layers.Layer):
    """Moves a batch of crops by a few pixels, and their outlines with them. No other label changes."""

    def call(self, batch: Tensors) -> Tensors:
        shift = batch["nudge"]
        outline = (
            batch["outline"] + tf.tile(tf.cast(shift, tf.float32), [batch["outline"].shape[1] // 2]) / OUTLINE_UNIT
        )
        return batch | {"input": tf.roll(batch["input"], shift, (2, 1)), "outline": outline}


def quality_task(crop_set: CropSet, config: TrainConfig, inputs: Callable[[np.ndarray], np.ndarray]) -> Task:
    """`inputs` gives what the trained network reads for some rows: crops, or a frozen stem's features."""
    make_targets, heads = {"compact": (compact_targets, _COMPACT), "vector": (_vector_targets, _VECTOR)}.get(
        config.model, (_classifier_targets, _CLASSIFIER)
    )
    if unknown := config.loss_weights.keys() - heads.keys():
        raise UsageError(f"loss_weights names '{min(unknown)}'; {config.model} has: {', '.join(heads)}")
    columns = make_targets(crop_set.table, config)
    targets = {name: values.reshape(len(values), -1).astype(np.float32) for name, values in columns.items()}
    labelled = np.any([np.isfinite(values[:, 0]) for values in targets.values()], axis=0)
    nudge = Nudge(autocast=False)

    def examples(split: str) -> Examples:
        rows = np.random.default_rng(config.seed).permutation(crop_set.rows(split))
        rows = rows[labelled[rows]][: config.max_examples or None]

        def batch(chosen: np.ndarray, random: np.random.Generator) -> Batch:
            shift = random.integers(-MARGIN, MARGIN + 1, 2, np.int32) * np.int32(split == "train")
            return {"input": inputs(rows[chosen]), "nudge": shift, **take(targets, rows[chosen])}

        return Examples(len(rows), batch)

    def losses(model: keras.Model, batch: Tensors, progress: tf.Tensor) -> Tensors:
        batch = nudge(batch) if config.model == "compact" else batch
        outputs = model(tf.cast(batch["input"], tf.float32), training=True)
        terms = {}
        for name, (loss, weight) in heads.items():
            known = tf.math.is_finite(batch[name])
            each = tf.where(known, loss(tf.where(known, batch[name], 0.0), outputs[name]), 0.0)
            terms[name] = config.loss_weights.get(name, weight) * tf.reduce_mean(each)
            if config.model == "vector" and name != "quality":
                terms[name] *= tf.cast(progress >= _FIRST_STAGE, tf.float32)
        return terms

    return Task(examples("train"), examples("validation"), losses)


def compact_targets(table: Table, config: TrainConfig) -> Table:
    targets = {
        "quality": standardised(quality_labels(table, config), table, config.level_groups)[:, None],
        "axes": table["axes"].copy(),
        "expression": factor_labels.expression(table)[:, None],
        "lighting": factor_labels.lighting(table)[:, None],
        "flags": factor_labels.flags(table),
        "shapes": factor_labels.shapes(table) / SHAPE_UNITS,
        "outline": (table["outline"] - (CROP_SIZE - 1) / 2) / OUTLINE_UNIT,
        "embedding": _main_directions(table),
    }
    targets["costs"] = cost_labels(table, targets)
    for name, values in targets.items():
        if name != "quality":
            values[~table["is_person"]] = np.nan
    # With no negatives, there is nothing to learn of what is human, and every face passes.
    return targets | {"human": table["is_person"].astype(np.float32)}


def _main_directions(table: Table) -> np.ndarray:
    """The first recogniser's embeddings, reduced to their strongest components."""
    directions = unit(table["embedding_0"])
    some = directions[table["is_training"]][:: len(directions) // 50_000 + 1]
    reduced = directions @ np.linalg.eigh(some.T @ some)[1][:, -EMBEDDING_SIZE:]
    return np.pad(unit(reduced), ((0, 0), (0, EMBEDDING_SIZE - reduced.shape[1])))


def _vector_targets(table: Table, config: TrainConfig) -> Table:
    exposure = np.select([table["amount_brighten"] > 0, table["amount_darken"] > 0], [1, 2], np.nan)
    given = factor_labels.given_class(table, "illumination")
    labels = quality_labels(table, config)
    return {
        "quality": (labels - np.nanmin(labels)) / (np.nanmax(labels) - np.nanmin(labels))
        if config.quality_label != "gallery"
        else labels,
        "pose": factor_labels.pose(table),
        "expression": factor_labels.expression(table),
        "illumination": factor_labels.first_known(exposure, given, np.minimum(factor_labels.lighting(table), 2)),
    }


def _classifier_targets(table: Table, config: TrainConfig) -> Table:
    labels = np.where(
        table["is_person"], standardised(quality_labels(table, config), table, config.level_groups), np.nan
    )
    bad, good = np.nanquantile(labels[table["is_training"]], [_GOOD_AND_BAD_SHARE, 1 - _GOOD_AND_BAD_SHARE])
    return {"quality": np.select([labels <= bad, labels >= good], [0, 1], np.nan)}
