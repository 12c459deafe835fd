"""What the sample users and models say, and what their commands print."""

import functools
import random

from ctxfold.pipelines.samples.projects import Project, fill
from ctxfold.pipelines.samples.script import Command

_SENTENCES = (
    "The {noun} is loaded before the {other} has been checked.",
    "Both callers {verb} the {noun}, so the change belongs in the shared helper.",
    "An empty {other} takes a different path, which no test covers yet.",
    "I should see where else we {verb} a {noun} before changing its shape.",
    "That explains the symptom only if the {other} is read twice.",
    "The limit of {number} looks deliberate, so I will leave it alone.",
    "It is safer to {verb} the {other} first and the {noun} afterwards.",
    "Nothing outside this module depends on the order of each {noun}.",
)

# For each language: the command, one passing test, one failure, and the two endings.
_TEST_RUNS = {
    "python": (
        "pytest -v",
        "tests/test_{noun}s.py::test_{verb}_{other}_{number} PASSED",
        "FAILED tests/test_{noun}s.py::test_{verb}_{other} - assert {number} == 1",
        "========== {passed} passed in 3.41s ==========",
        "========== 1 failed, {passed} passed in 3.87s ==========",
    ),
    "typescript": (
        "npx vitest run --reporter verbose",
        " ✓ src/{noun}.test.ts > can {verb} the {other} {number}ms",
        " FAIL  src/{noun}.test.ts > can {verb} the {other}\nAssertionError: expected {number}",
        " Test Files  6 passed (6)\n      Tests  {passed} passed ({passed})",
        " Test Files  1 failed | 5 passed (6)\n      Tests  1 failed | {passed} passed ({total})",
    ),
    "go": (
        "go test -v ./...",
        "--- PASS: Test{Noun}/{verb}_{other}_{number} (0.01s)",
        "--- FAIL: Test{Noun}/{verb}_{other} (0.02s)\n    got {number}, want 1",
        "PASS\nok  \tjobqueue/internal/scheduler\t1.204s",
        "FAIL\nFAIL\tjobqueue/internal/scheduler\t1.377s",
    ),
}

# A command, and a line of its output.
_SURVEYS = (
    (
        "git log --format=%s --since={days}.days -{n} -- {path}",
        "Let the {other} {verb} its {noun}",
    ),
    (
        "cd {root} && git fetch -q && git branch -r --contains HEAD~{days} 2>&1 | head -{n}",
        "  origin/{verb}-{noun}-{number}",
    ),
    (
        'docker compose logs --since {days}m 2>&1 | grep -iE "warn|error" | tail -{n}; echo done',
        "app-1  | WARN could not {verb} {noun} {number}: the {other} is gone",
    ),
)

_POOL_SIZE = 400


@functools.cache
def _pool(project: Project, templates: tuple[str, ...]) -> list[str]:
    """Filled once, since filling a template for each use would take most of the time."""
    rng = random.Random(project.name)
    return [fill(rng.choice(templates), project, rng) for _ in range(_POOL_SIZE)]


def prose(project: Project, rng: random.Random, sentences: int) -> str:
    return " ".join(rng.choices(_pool(project, _SENTENCES), k=sentences))


def run_tests(project: Project, rng: random.Random, passes: bool) -> Command:
    command, passing, failure, success, defeat = _TEST_RUNS[project.language]
    lines = rng.choices(_pool(project, (passing,)), k=rng.randint(12, 90))
    ending = (success if passes else defeat).format(passed=len(lines), total=len(lines) + 1)
    lines += [ending] if passes else [fill(failure, project, rng), ending]
    return Command(command, "\n".join(lines), exit_code=0 if passes else 1)


def commit(project: Project, rng: random.Random, branch: str) -> Command:
    subject = fill("Fix how we {verb} the {noun}", project, rng)
    changes = f"{rng.randint(2, 5)} files changed, {rng.randint(8, 90)} insertions(+)"
    output = f"[{branch} {rng.getrandbits(28):07x}] {subject}\n {changes}"
    return Command(f'git commit -am "{subject}"', output)


def look_around(project: Project, rng: random.Random, path: str) -> Command:
    """A command about the repository. They vary, as real ones do, so that few parse alike."""
    command, line = rng.choice(_SURVEYS)
    lines = rng.choices(_pool(project, (line,)), k=rng.randint(2, 30))
    command = command.format(path=path, root=project.root, days=rng.randint(2, 90), n=len(lines))
    return Command(command, "\n".join(lines))
