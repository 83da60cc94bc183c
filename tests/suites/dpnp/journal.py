"""A pytest plug-in that runs a seeded choice of tests and notes each outcome as it comes.

A run that a crash ended can be started again: tests that the journal names are not repeated.
"""

import faulthandler
import json
import random
from pathlib import Path

import pytest

SEED = 1
TIME_LIMIT_SECONDS = 600
END = "end of the run"


def read(path: Path) -> dict[str, str]:
    """Each test's last outcome. One that only started has crashed or hung."""
    lines = path.read_text().splitlines() if path.exists() else []
    return dict(json.loads(line) for line in lines)


class Journal:
    def __init__(self, path: Path, sample: int | None, only: Path | None) -> None:
        self.path = path
        self.sample = sample
        self.only = only
        self.outcome = "passed"

    def note(self, test: str, outcome: str) -> None:
        with self.path.open("a") as file:
            print(json.dumps([test, outcome]), file=file)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        chosen = {item.nodeid for item in session.items}
        if self.only:
            chosen &= set(json.loads(self.only.read_text()))
        elif self.sample and self.sample < len(chosen):
            chosen = set(random.Random(SEED).sample(sorted(chosen), self.sample))
        chosen -= read(self.path).keys()
        session.items[:] = [item for item in session.items if item.nodeid in chosen]

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.outcome = "passed"
        self.note(nodeid, "crashed")
        faulthandler.dump_traceback_later(TIME_LIMIT_SECONDS, exit=True)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self.outcome == "passed":
            self.outcome = report.outcome

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self.note(nodeid, self.outcome)

    def pytest_sessionfinish(self) -> None:
        self.note(END, END)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--journal", type=Path)
    parser.addoption("--sample", type=int)
    parser.addoption("--only", type=Path, help="a JSON list of the tests to run")


def pytest_configure(config: pytest.Config) -> None:
    option = config.option
    config.pluginmanager.register(Journal(option.journal, option.sample, option.only))
