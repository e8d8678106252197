"""What runs in the child process: gridsim's federate, its broker, and the grid federate's start.

HELICS blocks for as long as any federate does not answer. The parent then kills this process, and
all that it started.
"""

import json
import os
import socket
import sys
from contextlib import suppress
from math import isnan
from subprocess import Popen
from threading import Thread
from typing import Any

import helics as h

from gridsim_adapters.engines.base import serve

USUAL_PORT = 23404  # of a ZeroMQ broker
LEAD_S = 0.001  # loads go out this long before a step's time, and answers are read as long after
PATIENT = "--disable_timer"  # so that grid.timeout_s is the only limit on a wait


class Federation:
    def join(
        self,
        keys: dict[str, Any],
        command: list[str],
        layout: dict[str, Any],
        required: tuple[str, ...],
        optional: tuple[str, ...],
    ) -> None:
        """`keys` are those of `grid.helics`."""
        listen, name, self._broker, self._watcher = keys["listen"], keys["name"], None, None
        port = keys["port"] or (USUAL_PORT if keys["broker"] else _free_port(listen))
        host = keys["broker"] or ("127.0.0.1" if listen == "0.0.0.0" else listen)
        interface, address = f"--local_interface=tcp://{listen}", f"tcp://{host}:{port}"
        if not keys["broker"]:
            options = f"{interface} --port={port} --federates={keys['federates']} {PATIENT}"
            self._broker = h.helicsCreateBroker("zmq", "", options)
        if command:
            grid = Popen([part.replace("{broker}", address) for part in command])
            self._watcher = Thread(target=_watch, args=(grid,), daemon=True)
            self._watcher.start()

        info = h.helicsCreateFederateInfo()
        h.helicsFederateInfoSetCoreTypeFromString(info, "zmq")
        options = f"{interface} --useosport --broker_address={address} {PATIENT}"
        h.helicsFederateInfoSetCoreInitString(info, options)
        h.helicsFederateInfoSetFlagOption(info, h.HELICS_FLAG_UNINTERRUPTIBLE, True)
        self._federate = federate = h.helicsCreateValueFederate(name, info)
        kinds = {"load_kw": "vector", "load_kvar": "vector", "time_s": "double", "layout": "string"}
        self._outputs = {
            key: h.helicsFederateRegisterGlobalTypePublication(federate, f"{name}/{key}", kind)
            for key, kind in kinds.items()
        }
        self._expected, self._prefix = set(required), keys["grid_name"]
        self._inputs = {
            key: h.helicsFederateRegisterSubscription(federate, f"{self._prefix}/{key}")
            for key in required + optional
        }
        for subscription in self._inputs.values():
            h.helicsInputSetOption(subscription, h.HELICS_HANDLE_OPTION_CONNECTION_OPTIONAL, 1)
        h.helicsFederateEnterInitializingMode(federate)
        h.helicsPublicationPublishString(self._outputs["layout"], json.dumps(layout))
        for key in ("load_kw", "load_kvar"):
            h.helicsPublicationPublishVector(self._outputs[key], [0.0] * len(layout["homes"]))
        h.helicsFederateEnterExecutingMode(federate)

    def exchange(
        self, clock_s: float, time_s: float, loads: dict[str, list[float]]
    ) -> dict[str, list[float]]:
        """The answers to these loads, whether the grid steps by a period or waits for values."""
        h.helicsFederateRequestTime(self._federate, clock_s - LEAD_S)
        h.helicsFederateClearUpdates(self._federate)
        h.helicsPublicationPublishDouble(self._outputs["time_s"], time_s)
        for key, values in loads.items():
            h.helicsPublicationPublishVector(self._outputs[key], values)
        h.helicsFederateRequestTime(self._federate, clock_s + LEAD_S)
        answers = {
            key: h.helicsInputGetVector(subscription)
            for key, subscription in self._inputs.items()
            if h.helicsInputIsUpdated(subscription)
        }
        self._expected |= answers.keys()  # what it has once given, it must give in every step
        diverged = any(map(isnan, answers.get("voltage_pu", ())))
        if not diverged and (missing := sorted(self._expected - answers.keys())):
            names = ", ".join(f"{self._prefix}/{key}" for key in missing)
            raise RuntimeError(
                f"nothing was published as {names} for this step. The grid federate has left, "
                "uses other names, or does not step at this time."
            )
        return answers

    def leave(self) -> None:
        """Let the other federates finish, and write their files."""
        h.helicsFederateDisconnect(self._federate)
        if self._broker:
            h.helicsBrokerWaitForDisconnect(self._broker, -1)
        if self._watcher:
            self._watcher.join()


def _watch(grid: "Popen[bytes]") -> None:
    """A federate that has crashed would otherwise be waited for until the timeout."""
    if status := grid.wait():
        print(f"The grid federate stopped with exit status {status}.", file=sys.stderr, flush=True)
        os._exit(1)


def _free_port(host: str) -> int:
    """A ZeroMQ broker needs the next one too."""
    while True:
        with socket.create_server((host, 0)) as first, suppress(OSError, OverflowError):
            port = first.getsockname()[1]
            socket.create_server((host, port + 1)).close()
            return port


if __name__ == "__main__":
    serve(Federation)
