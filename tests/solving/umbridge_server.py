"""The real `umbridge` server, made to listen on the loopback socket that it inherits.

python umbridge_server.py DESCRIPTOR
"""

import math
import socket
import sys
import time

import umbridge
from aiohttp import web

TIMES = [0.2, 0.5, 1.0, 2.0]


def decay(size, rate, cells):
    return [math.exp(size - math.exp(rate) * t) * (1 + t / cells**2) for t in TIMES]


class Decay(umbridge.Model):
    """Two input vectors and two output vectors. `config["fault"]` makes it misbehave."""

    def get_input_sizes(self, config):
        return [1, 1]

    def get_output_sizes(self, config):
        return [1, 3]

    def supports_evaluate(self):
        return True

    def __call__(self, parameters, config):
        (size,), (rate,) = parameters
        outputs, fault = decay(size, rate, config["cells"]), config.get("fault")
        if fault == "raise" and size > 0:
            raise ArithmeticError("diverged")
        if fault in ("nan", "inf", "-inf") and size > 0:
            outputs[2] = float(fault)
        if fault == "slow":
            time.sleep(0.2)
        return [outputs[:1], outputs[2:] if fault == "short" else outputs[1:]]


if __name__ == "__main__":
    listener, run_app = socket.socket(fileno=int(sys.argv[1])), web.run_app
    web.run_app = lambda app, port: run_app(app, sock=listener, print=None)
    umbridge.serve_models([Decay("decay")], max_workers=16)
