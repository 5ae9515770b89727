"""A loopback stand-in for TF Serving: its documented REST and gRPC predict calls."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import grpc
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from mstm_tf.framework import tf
from tests.synthetic import SHIPPED

BATCHING_CONFIG = SHIPPED / "batching.config"
MAX_BATCH_SIZE = int(re.search(r"max_batch_size { value: (\d+)", BATCHING_CONFIG.read_text())[1])


class RequestError(Exception):
    """The server rejects a request before it runs the model."""


@contextmanager
def serve_model(model, model_name):
    """Serve the loaded SavedModel `model` with `BATCHING_CONFIG`; yield each protocol's URL."""

    def predict_frames(requested_name, signature_name, inputs):
        if requested_name != model_name:
            raise RequestError(f"Servable not found for request: Latest({requested_name})")
        if (row_count := len(next(iter(inputs.values())))) > MAX_BATCH_SIZE:
            raise RequestError(
                f"Task size {row_count} is larger than maximum input batch size {MAX_BATCH_SIZE}"
            )
        signature = model.signatures[signature_name]
        specs = signature.structured_input_signature[1]
        return signature(**{k: tf.constant(v, specs[k].dtype) for k, v in inputs.items()})["frames"]

    class RestHandler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requested_name = self.path.removeprefix("/v1/models/").removesuffix(":predict")
            try:
                frames = predict_frames(requested_name, body["signature_name"], body["inputs"])
                self.send_json(200, {"outputs": frames.numpy().tolist()})
            except (RequestError, tf.errors.OpError) as error:
                self.send_json(400, {"error": str(error)})

        def send_json(self, status, content):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        def log_message(self, *arguments):
            pass

    class GrpcServicer(prediction_service_pb2_grpc.PredictionServiceServicer):
        def Predict(self, request, context):
            inputs = {key: tf.make_ndarray(tensor) for key, tensor in request.inputs.items()}
            model_spec = request.model_spec
            try:
                frames = predict_frames(model_spec.name, model_spec.signature_name, inputs)
            except (RequestError, tf.errors.OpError) as error:
                context.abort(grpc.StatusCode.INVALID_ARGUMENT, str(error))
            return predict_pb2.PredictResponse(outputs={"frames": tf.make_tensor_proto(frames)})

    rest_server = HTTPServer(("127.0.0.1", 0), RestHandler)
    grpc_server = grpc.server(ThreadPoolExecutor(1))
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(GrpcServicer(), grpc_server)
    grpc_port = grpc_server.add_insecure_port("127.0.0.1:0")
    grpc_server.start()
    threading.Thread(target=rest_server.serve_forever, daemon=True).start()
    try:
        yield {
            "rest": f"http://127.0.0.1:{rest_server.server_port}/v1/models/{model_name}",
            "grpc": f"grpc://127.0.0.1:{grpc_port}/{model_name}",
        }
    finally:
        rest_server.shutdown()
        grpc_server.stop(None)
