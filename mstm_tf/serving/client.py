"""A client for a model on a TF Serving server, over REST or gRPC."""

from urllib.parse import urlsplit

import grpc
import msgspec
import numpy as np
import requests
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from mstm_tf.core.errors import InputError, ServerError
from mstm_tf.framework import tf
from mstm_tf.models.card import Card
from mstm_tf.models.predictor import ParameterBatch, TrainedPredictor

TIMEOUT_SECONDS = 300
"""The manual's server command sets `--rest_api_timeout_in_ms` to the same value."""
MAX_REQUEST_ROWS = 16
"""The `max_execution_batch_size` of saved_models/batching.config, so no request is split."""
_URL_FORMS = "http://HOST:8501/v1/models/NAME or grpc://HOST:8500/NAME"


class RemoteSurrogate(TrainedPredictor):
    """A served model.

    Args:
        card: The model's metadata.
        url: The server and the model, optionally followed by `/versions/N`.
        default_name: The model's name, if `url` has none.

    Raises:
        InputError: `url` is malformed.
    """

    def __init__(self, card: Card, url: str, default_name: str) -> None:
        self.card = card
        self._url = url
        self._url_parts = urlsplit(url)
        path = self._url_parts.path.removesuffix(":predict")
        self._path_prefix, _, model_path = path.rpartition("/v1/models")
        self._model_path = model_path.strip("/") or default_name
        self._model_name, _, self._version = self._model_path.partition("/versions/")
        if self._url_parts.scheme not in ("http", "https", "grpc") or not self._url_parts.netloc:
            raise InputError(f"--server {url}: expected {_URL_FORMS}")
        if self._version and not self._version.isdecimal():
            raise InputError(f"--server {url}: the version must be a number")

    @property
    def fingerprint(self) -> None:
        return None

    def predict_frames(self, seed: np.ndarray, steps: int, designs: ParameterBatch) -> np.ndarray:
        """Request the frames after `seed`, which holds a whole window or one frame for each row.

        Raises:
            ServerError: The server is unreachable, or returned an error or a wrong shape.
        """
        has_window = seed.shape[1] == self.card.window
        inputs = {"window": seed} if has_window else {"initial": seed[:, 0]}
        inputs["steps"] = np.full(len(seed), steps, np.int32)
        signature_name = "serving_default" if has_window else "from_initial"
        return self._request_frames(signature_name, inputs, steps, designs)

    def correct_frames(self, coarse: np.ndarray, designs: ParameterBatch) -> np.ndarray:
        return self._request_frames("from_coarse", {"coarse": coarse}, coarse.shape[1], designs)

    def _request_frames(
        self,
        signature_name: str,
        inputs: dict[str, np.ndarray],
        steps: int,
        designs: ParameterBatch,
    ) -> np.ndarray:
        if self.card.design:
            inputs["design"] = self.card.design_matrix(designs)
        send_request = self._send_grpc if self._url_parts.scheme == "grpc" else self._send_rest
        chunks = []
        for start in range(0, len(designs), MAX_REQUEST_ROWS):
            rows = slice(start, start + MAX_REQUEST_ROWS)
            # A server that batches requests returns as many steps as the longest of them asked for.
            frames = send_request(signature_name, {k: v[rows] for k, v in inputs.items()})[
                :, :steps
            ]
            expected_shape = (len(designs[rows]), steps, *self.card.frame_spec.shape)
            if frames.shape != expected_shape:
                raise self._create_error(
                    f"returned shape {frames.shape}, expected {expected_shape}"
                )
            chunks.append(frames)
        return np.concatenate(chunks)

    def _send_rest(self, signature_name: str, inputs: dict[str, np.ndarray]) -> np.ndarray:
        server = f"{self._url_parts.scheme}://{self._url_parts.netloc}{self._path_prefix}"
        body = {
            "signature_name": signature_name,
            "inputs": {name: array.tolist() for name, array in inputs.items()},
        }
        try:
            response = requests.post(
                f"{server}/v1/models/{self._model_path}:predict",
                msgspec.json.encode(body),
                timeout=TIMEOUT_SECONDS,
            )
            content = msgspec.json.decode(response.content, type=dict)
        except requests.RequestException as error:
            raise self._create_error(f"no response ({type(error).__name__})") from error
        except msgspec.DecodeError as error:
            cause = f"not a TF Serving response (HTTP {response.status_code})"
            raise self._create_error(cause) from error
        if "outputs" not in content:
            raise self._create_error(content.get("error", "the response has no outputs"))
        return np.array(content["outputs"], np.float32)

    def _send_grpc(self, signature_name: str, inputs: dict[str, np.ndarray]) -> np.ndarray:
        request = predict_pb2.PredictRequest()
        request.model_spec.name = self._model_name
        request.model_spec.signature_name = signature_name
        if self._version:
            request.model_spec.version.value = int(self._version)
        for name, array in inputs.items():
            request.inputs[name].CopyFrom(tf.make_tensor_proto(array))
        # A rollout exceeds gRPC's default limit of 4 MiB.
        options = [("grpc.max_receive_message_length", -1)]
        with grpc.insecure_channel(self._url_parts.netloc, options) as channel:
            stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
            try:
                response = stub.Predict(request, TIMEOUT_SECONDS)
            except grpc.RpcError as error:
                raise self._create_error(error.details()) from error
        return tf.make_ndarray(response.outputs["frames"])

    def _create_error(self, cause: str) -> ServerError:
        return ServerError(" ".join(f"{self._url}: {cause}".split()))
