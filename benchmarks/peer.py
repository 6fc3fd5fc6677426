"""The peer: OpenCV's YuNet, then LightQNet dm100, as a competent user would assemble them.

Tuned so: large JPEGs are decoded at reduced size; YuNet sees the same 160-pixel short side as our detector;
photos are spread over threads; LightQNet runs in batches. It imports nothing of ours, to keep its cold start its own.
"""

import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from PIL import Image

from benchmarks.places import MODELS

_TEMPLATE = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)
_READ_MODES = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}
SIDE, BATCH = 96, 32


def lightqnet(runtime: str = "tensorflow", threads: int = 1) -> Callable[[np.ndarray], np.ndarray]:
    """From RGB crops [N, 96, 96, 3] to scores. It ships as a TensorFlow graph, which OpenVINO can also run."""
    path = MODELS / "lightqnet-dm100.pb"
    if runtime == "openvino":
        sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
        import openvino

        core = openvino.Core()
        model = core.compile_model(
            core.read_model(path), "CPU", {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False}
        )
        return lambda crops: model((crops.astype(np.float32) - 128) / 128)["confidence_st:0"].ravel()
    import tensorflow as tf

    graph = tf.Graph()
    with graph.as_default():
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(path.read_bytes()), name="")
    session = tf.compat.v1.Session(graph=graph, config=tf.compat.v1.ConfigProto(intra_op_parallelism_threads=threads))
    return lambda crops: session.run("confidence_st:0", {"input:0": (crops.astype(np.float32) - 128) / 128}).ravel()


class Peer:
    def __init__(self, runtime: str, threads: int, reduce: bool = True) -> None:
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        self._network, self._reduce = lightqnet(runtime, threads), reduce
        self._pool, self._local = ThreadPoolExecutor(threads), threading.local()

    def scores(self, files: Sequence[str]) -> list[float]:
        """A score for each photo that has a face."""
        scores, batch = [], []
        for crop in self._pool.map(self._crop, files):
            batch += [] if crop is None else [crop]
            if len(batch) == BATCH:
                scores += self._network(np.array(batch)).tolist()
                batch = []
        return scores + (self._network(np.array(batch)).tolist() if batch else [])

    def _crop(self, file: str) -> np.ndarray | None:
        with Image.open(file) as header:
            reduction = max(r for r in _READ_MODES if r == 1 or (self._reduce and min(header.size) >= 640 * r))
        photo = cv2.imread(file, _READ_MODES[reduction])
        assert photo is not None
        scale = 160 / min(photo.shape[:2])
        small = cv2.resize(photo, None, fx=scale, fy=scale)
        small = cv2.copyMakeBorder(small, 0, -small.shape[0] % 32, 0, -small.shape[1] % 32, cv2.BORDER_CONSTANT)
        size = small.shape[1], small.shape[0]
        if size not in (detectors := self._local.__dict__.setdefault("detectors", {})):
            detectors[size] = cv2.FaceDetectorYN.create(str(MODELS / "yunet_n_dynamic.onnx"), "", size, 0.6)
        faces = detectors[size].detect(small)[1]
        if faces is None:
            return None
        landmarks = faces[(faces[:, 2] * faces[:, 3]).argmax(), 4:14].reshape(5, 2) / scale
        fit = cv2.estimateAffinePartial2D(landmarks, _TEMPLATE * SIDE / 112, method=cv2.LMEDS)[0]
        return cv2.warpAffine(photo, fit, (SIDE, SIDE))[..., ::-1]


if __name__ == "__main__":
    cv2.setNumThreads(1)
    print(*Peer(sys.argv[1], int(sys.argv[2])).scores(sys.argv[3:]), sep="\n")
