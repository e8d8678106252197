"""A grid federate with a period of its own, which can be told to go wrong in its second answer.

Its transformer carries the sum of the loads, and its loading is the federation's hour.
"""

import os
import sys
import time

import helics as h

broker, fault = sys.argv[1:]
if fault == "never joins":
    time.sleep(600)
info = h.helicsCreateFederateInfo()
h.helicsFederateInfoSetCoreInitString(info, f"--broker_address={broker} --useosport")
h.helicsFederateInfoSetTimeProperty(info, h.HELICS_PROPERTY_TIME_PERIOD, 900)
federate = h.helicsCreateValueFederate("grid", info)
loads = h.helicsFederateRegisterSubscription(federate, "gridsim/load_kw")
voltage, power, loading = (
    h.helicsFederateRegisterGlobalTypePublication(federate, f"grid/{name}", kind)
    for name, kind in (
        ("voltage_pu", "vector"),
        ("transformer_kw", "double"),
        ("loading_percent", "double"),
    )
)
h.helicsFederateEnterExecutingMode(federate)
time_s = 0
while time_s < 2 * 86_400:
    time_s = h.helicsFederateRequestTime(federate, time_s + 900)
    load_kw = h.helicsInputGetVector(loads)
    voltage_pu = [1 - kw / 100 for kw in load_kw]
    match fault if time_s == 12.25 * 3600 else "":
        case "crashes":
            raise ValueError("the model fell over")
        case "vanishes":
            os._exit(0)
        case "hangs":
            time.sleep(600)
        case "leaves":
            break
        case "miscounts":
            voltage_pu.pop()
        case "diverges":
            voltage_pu[0] = float("nan")
    h.helicsPublicationPublishVector(voltage, voltage_pu)
    h.helicsPublicationPublishDouble(power, sum(load_kw))
    h.helicsPublicationPublishDouble(loading, time_s / 3600)
h.helicsFederateDisconnect(federate)
