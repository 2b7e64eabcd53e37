"""Whatever goes wrong in a student's file is that lesson's failure, and the others are graded."""

import pytest

from tests.course.mistakes import edited


def at_import(code):
    return "import minitorch\n", f"import minitorch\n{code}\n"


ACCIDENTS = {
    1: ("    x[index] = start\n", "    x[index] = = start\n", ["line 15", "SyntaxError"]),
    2: ("return xp.multiply(x, y)", "raise SystemExit(0)", ["line 14", "ended the program"]),
    3: ("if targets is not None:", "if input():", ["line 21", "asked for input"]),
    5: (*at_import("import os; os._exit(0)"), ["crashed or was ended, with status 0"]),
    6: (*at_import("print('x' * 10**7); 1 / 0"), ["is left out", "ZeroDivisionError"]),
    7: ("class Adam:", "class Eve:", ["must define Adam._update itself"]),
    8: (*at_import("import absent"), ["line 4", "No module named 'absent'"]),
    9: (*at_import("\0"), ["null bytes"]),
    10: (
        "    running.copy_(",
        "    running.copy_(new * 1e6 if len(new) > 2 else ",  # right on the small case only
        ["ok     _move_toward", "FAILED training", "what it assumes about sizes"],
    ),
    11: (
        "def lstm(",
        "from minitorch.nn.functional.recurrent import lstm\ndef mine(",
        ["must define lstm itself"],
    ),
}


@pytest.fixture(scope="module")
def graded(installed, tmp_path_factory):
    folder = edited(tmp_path_factory.mktemp("accidents"), ACCIDENTS)
    (folder / "12_attention.py").unlink()
    (folder / "random.py").write_text("raise SystemExit('this is not the standard module')")
    return installed.check(folder)


@pytest.mark.parametrize("number", ACCIDENTS)
def test_an_accident_is_reported(graded, number):
    test = graded[1][number]
    assert test["status"] == "failed"
    assert len(test["output"]) < 5000
    for words in ACCIDENTS[number][2]:
        assert words in test["output"]


def test_a_missing_file_fails(graded):
    assert graded[1][12]["status"] == "failed"
    assert "12_attention.py is missing" in graded[1][12]["output"]


def test_a_right_lesson_among_them_passes(graded):
    done, tests = graded
    assert tests[4]["status"] == "passed"
    assert done.returncode == 1
    assert done.stdout.endswith("1 of 12 passed.\n")


@pytest.mark.parametrize("body", ["pass", "print('again')"])
def test_an_endless_loop_is_stopped_and_found(installed, tmp_path, body):
    edited(tmp_path, {1: ("    x[index] = start\n", f"    while True: {body}\n")})
    done, tests = installed.check(tmp_path, "1", "--timeout", "1")
    assert done.returncode == 1
    assert f"line 15: while True: {body}\n  Stopped after 1 s" in tests[1]["output"]
    assert tests[1]["output"].endswith("ok     _jacobian\n")
    assert tests[1]["score"] == 1
    assert len(done.stdout) < 10_000


def test_a_crash_costs_only_its_functions_point(installed, tmp_path):
    edited(tmp_path, {2: ("return grad * self.y**-1", "import os; os._exit(3)")})
    test = installed.check(tmp_path, "2")[1][2]
    assert "FAILED Div.backward_x\n  Python crashed or was ended, with status 3." in test["output"]
    assert (test["score"], test["max_score"]) == (6, 8)
    assert test["output"].count("ok     Mul.forward") == 1


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        ("xp.multiply(x, y, out=y)", "but inputs has changed"),
        ("breakpoint()", "asked for input"),
        ("{}['x' * 10**6]", "(the rest is left out)"),
    ],
)
def test_a_rarer_accident_is_reported(installed, tmp_path, answer, says):
    done, _ = installed.check(edited(tmp_path, {2: ("xp.multiply(x, y)", answer)}), "2")
    assert done.returncode == 1
    assert says in done.stdout
    assert len(done.stdout) < 60_000
