"""The JSON Schema agrees with the checks that loading makes."""

import json

import pytest
from jsonschema import Draft202012Validator

import gridsim
from gridsim.scenario.json_schema import scenario_schema
from gridsim.scenario.loading import dump
from gridsim.scenario.reference import generated_files
from gridsim.scenario.shipped import shipped_scenarios
from gridsim.scenario.yaml_text import parse_yaml

VALIDATOR = Draft202012Validator(scenario_schema())
STREET = {"kind": "charging", "base_load": "homes.csv"}


def problems(data):
    as_json = json.loads(json.dumps(data, default=str))
    return [f"{error.json_path}: {error.message}" for error in VALIDATOR.iter_errors(as_json)]


def test_the_command_prints_a_valid_schema(cli):
    status, output = cli("schema")
    assert status == 0
    Draft202012Validator.check_schema(json.loads(output))


@pytest.mark.parametrize("path", shipped_scenarios().values(), ids=lambda path: path.stem)
def test_shipped_scenarios_fit_it_as_written_and_as_saved(path):
    assert problems(parse_yaml(path.read_bytes())) == []
    assert problems(parse_yaml(dump(gridsim.load(path)))) == []


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "charing"},
        {"runs": 0},
        {"fleet": {"chargr_kw": 3}},
        {"fleet": {"arrive": "six"}},
        {"base_load": {"file": "homes.csv", "gaps": "guess"}},
        {"methods": {"m": {"type": "dwl", "transfer": "all"}}},
    ],
)
def test_it_catches_mistakes(keys):
    assert problems(STREET | keys)


def test_it_lets_a_plug_ins_type_pass():
    assert problems(STREET | {"methods": {"m": {"type": "mine", "margin": 2}}}) == []


def test_the_generated_files_are_current():
    for path, text in generated_files().items():
        is_current = path.read_text("utf-8") == text
        assert is_current, f"{path.name} is stale. Run: python -m gridsim.scenario.reference"
