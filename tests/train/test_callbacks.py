"""Hooks and triggers, validation, averaging, and what a run shows."""

import csv
import io
import itertools
import json
import struct
import sys

import pytest

import minitorch
from minitorch import train
from minitorch.cli import main
from minitorch.train import EMA, SWA, EarlyStopping, Hook, KeepBest, Validation
from tests.train.common import Killed, at, bits, data, die, halving, loader, near, trainer, weights


def test_hooks_run_by_priority_and_then_in_order():
    seen = []

    def hook(name, on, priority=0):
        return Hook(lambda run: seen.append(f"{name}{run.step}"), on, priority=priority)

    hooks = [hook("z", "end"), hook("b", "step"), hook("c", "step"), hook("a", "step", -1)]
    hooks += [hook("e", "epoch_end"), hook("s", "start")]
    trainer().fit(loader(8), epochs=1, callbacks=hooks)
    assert " ".join(seen) == "s0 a1 b1 c1 a2 b2 c2 e2 z2"


def test_hooks_share_data_see_the_range_and_can_stop():
    fitted = trainer(accumulate=4)
    fitted.fit(loader(), steps=1)
    note = Hook(lambda run: run.shared.update(last=run.step))
    stop = Hook(lambda run: run.shared["last"] == 5 and run.stop("enough"))
    history = fitted.fit(loader(), epochs=9, callbacks=[note, stop])
    run = fitted.run
    assert (run.start_step, run.end_step, run.step, run.stop_reason) == (1, 18, 5, "enough")
    assert run.median_duration == sorted(run.durations)[2] and history["step"] == [2, 4, 5]


def test_a_hooks_exception_names_the_hook():
    hook = Hook(lambda run: {}["lost"], name="sampler")
    with pytest.raises(KeyError, match="the hook 'sampler', on_step, at step 1"):
        trainer().fit(loader(), epochs=1, callbacks=[hook])


def firings(trigger, total, start=0):
    """The steps at which a hook runs, in a run that does no work."""
    run, seen = trainer().run, []
    run.start_step, run.end_step = start, total
    hook = Hook(lambda run: seen.append(run.step), when=trigger)
    hook.on_start(run)
    for run.step in range(start + 1, total + 1):
        run.durations.append(1)
        hook.on_step(run)
    hook.on_end(run)
    return seen


def test_triggers(monkeypatch):
    assert firings(train.EverySteps(4), 10) == [4, 8]
    assert firings(train.GrowingGaps(), 600) == [100, 220, 364, 537]
    assert firings(train.GrowingGaps(at_end=True), 600, start=300) == [364, 537, 600]
    assert firings(train.GrowingGaps(at_end=True), 220) == [100, 220]
    for n in range(1, 12):
        steps = firings(train.Times(n), 11)
        assert (len(steps), steps[-1]) == (n, 11)
    with pytest.raises(ValueError, match="3 steps"):
        firings(train.Times(4), 3)
    monkeypatch.setattr(train.callbacks.time, "monotonic", itertools.count().__next__)
    assert firings(train.EverySeconds(2.5, at_end=True), 10) == [3, 6, 9, 10]


def scripted(losses, **options):
    """A trainer whose validations give these losses."""
    fitted, losses = trainer(**options), iter(losses)
    fitted.evaluate = lambda loader: {"loss": next(losses)}
    return fitted


def test_validation_every_few_epochs_with_smoothing():
    validation = Validation(loader(), every=2, smoothing=0.25)
    history = scripted([4.0, 8.0, 1.0]).fit(loader(4), epochs=5, callbacks=[validation])
    assert [record.get("val_loss") for record in history] == [None, 4, None, 5, 4]
    assert history["val_raw_loss"] == [4, 8, 1]


def test_named_sets(capsys):
    sets = {"in_domain": loader(), "shifted": loader(9)}
    fitted, validation = trainer(), Validation(sets, short_names={"in_domain": "id"})
    record = fitted.fit(loader(), epochs=1, callbacks=[validation])[-1]
    assert record["shifted_accuracy"] == fitted.evaluate(sets["shifted"])["accuracy"]
    assert fitted.run.val_loss == record["in_domain_loss"]
    assert f" id_loss={fitted.run.val_loss:.4f}" in capsys.readouterr().err


@pytest.mark.parametrize(("among", "best"), [(None, 2), ({1, 3, 4}, 4)])
def test_early_stopping_ends_with_the_best_model(among, best, device):
    seen, keep = [], KeepBest(among=among)
    fitted = scripted([5.0, 1.0, 3.0, 2.0, 0.95, 0.0], device=device)
    note = Hook(lambda run: seen.append(bits(run.model)), "epoch_end")
    fitted.fit(loader(4), loader(), 9, callbacks=[note, EarlyStopping(2), keep])
    assert (len(seen), keep.epoch, bits(fitted.model)) == (4, best, seen[best - 1])


def test_watching_another_score():
    keep = KeepBest("val_accuracy", "max")
    history = trainer().fit(loader(), loader(), 3, callbacks=[keep])
    assert keep.best == max(history["val_accuracy"])
    with pytest.raises(ValueError, match="no score 'val_los'"):
        trainer().fit(loader(), loader(), 1, callbacks=[KeepBest("val_los", "min")])
    with pytest.raises(ValueError, match="val_loader"):
        trainer().fit(loader(), epochs=1, callbacks=[EarlyStopping()])


def test_stopping_at_a_rate():
    history = trainer(scheduler=halving).fit(
        loader(4), epochs=9, callbacks=[train.StopAtRate(0.025)]
    )
    assert history["lr"] == [0.1, 0.05]


@pytest.mark.parametrize(
    ("cycle", "rates", "taken"),
    [({}, [0.01] * 6, [6, 9]), ({"cycle_steps": 2, "peak_lr": 0.05}, [0.03, 0.01] * 3, [5, 7, 9])],
)
def test_swa(cycle, rates, taken, device):
    seen, used, swa = [], [], SWA(1, 0.01, **cycle)
    note = Hook(lambda run: seen.append(weights(run.model)))
    fitted = trainer(noisy=True, scheduler=halving, device=device)
    fitted.constraints.append(lambda model: used.append(fitted.optimizer.lr))
    fitted.fit(loader(12), epochs=3, callbacks=[swa, note])
    assert used == pytest.approx([0.1] * 3 + rates)
    assert weights(swa.warmup_model).equal(seen[2])
    near(weights(fitted.model), minitorch.stack([seen[step - 1] for step in taken]).mean(0))
    inputs = fitted.model[0](data(12).tensors[0].to(device))
    near(fitted.model[1].running_mean, inputs.mean(0).detach())


def test_swa_with_nothing_to_average():
    with pytest.raises(ValueError, match="leaves none"):
        trainer().fit(loader(), epochs=2, callbacks=[SWA(2, 0.01)])
    with pytest.warns(UserWarning, match="before SWA"):
        trainer().fit(loader(), steps=2, callbacks=[SWA(2, 0.01)])


def test_ema(device):
    seen, fitted = [], trainer(device=device)
    note = Hook(lambda run: seen.append(weights(run.model)))
    fitted.fit(loader(), steps=3, callbacks=[EMA(0.5), note])
    near(weights(fitted.model), seen[0] / 4 + seen[1] / 4 + seen[2] / 2)


def test_a_log_file_gets_whole_lines(capsys, monkeypatch):
    monkeypatch.setattr(train.logs, "_LOG_SECONDS", 0)
    trainer().fit(loader(8), epochs=1)
    out, err = capsys.readouterr()
    first, _, last = err.splitlines()
    assert not out and "\r" not in err and "\x1b" not in err
    assert "step 1/2" in first and "step/s" in first and "left" in first and "accuracy" in last
    trainer().fit(loader(8), epochs=1, progress=False)
    assert capsys.readouterr() == ("", "")


def test_a_terminal_gets_a_bar(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    trainer().fit(loader(8), epochs=2)
    assert "%|" in terminal.getvalue() and terminal.getvalue().count("\n") == 2


def test_the_history_as_files(tmp_path):
    hooks = [Validation(loader(), every=2), train.SaveHistory(tmp_path / "new" / "log.jsonl")]
    history = trainer().fit(loader(), epochs=2, callbacks=hooks)
    lines = (tmp_path / "new" / "log.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == list(history)
    history.save(tmp_path / "log.csv")
    rows = csv.DictReader((tmp_path / "log.csv").read_text().splitlines())
    assert [row["val_loss"] for row in rows] == ["", repr(history[1]["val_loss"])]
    with pytest.raises(ValueError, match="jsonl"):
        history.save(tmp_path / "log.txt")


def test_each_chart_has_training_and_validation(tmp_path):
    named = {
        "accuracy": minitorch.metrics.accuracy,
        "top_accuracy": minitorch.metrics.TopKAccuracy(2),
    }
    history = trainer(metrics=named).fit(loader(), loader(), 2)
    charts = history.plot(tmp_path / "curves.svg").axes
    assert [chart.get_title() for chart in charts] == ["loss", "accuracy", "top_accuracy"]
    assert all([line.get_label() for line in chart.lines] == ["train", "val"] for chart in charts)
    assert list(charts[2].lines[1].get_ydata()) == history["val_top_accuracy"]


def test_the_demo_saves_its_curves(tmp_path, capsys, monkeypatch):
    assert main(["demo", "--epochs", "1", "--plot", str(tmp_path / "curves.png")]) == 0
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    assert capsys.readouterr().out.splitlines()[-1].startswith("test accuracy: ")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    for name, message in (("curves.txt", ".png"), ("curves.png", "pip install matplotlib")):
        with pytest.raises(SystemExit):
            main(["demo", "--plot", name])
        assert message in capsys.readouterr().err


def records(file):
    rest = file.read_bytes()
    while rest:  # a length, its checksum, an event, and its checksum
        (size,) = struct.unpack("<Q", rest[:8])
        yield rest[12 : 12 + size]
        rest = rest[16 + size :]


def test_tensorboard(tmp_path):
    from tensorboardX.proto.event_pb2 import Event

    board = train.TensorBoard(tmp_path, train.EverySteps(4))
    history = trainer().fit(loader(), loader(), 1, callbacks=[board])
    logged = {}
    for event in map(Event.FromString, records(next(tmp_path.iterdir()))):
        logged |= {(x.tag, event.step): x.simple_value for x in event.summary.value}
    assert logged["epoch/val_loss", 6] == pytest.approx(history[0]["val_loss"])
    assert logged["step/lr", 4] == pytest.approx(0.1)


def test_tensorboard_neither_loses_nor_doubles_points(tmp_path):
    """Quick calls of `fit`, a kill and a resume, read by TensorBoard's rule for restarts."""
    from tensorboardX.proto.event_pb2 import Event, SessionLog

    def fit(fitted, epochs, *hooks):
        board = train.TensorBoard(tmp_path / "logs", train.EverySteps(1))
        fitted.fit(loader(12), epochs=epochs, callbacks=[board, *hooks], checkpoint=tmp_path / "c")

    with pytest.raises(Killed):
        fit(trainer(), 2, at(6, die))
    resumed = trainer()
    for epochs in (2, 3, 4):
        fit(resumed, epochs)

    steps, has_started = [], False
    for file in sorted((tmp_path / "logs").iterdir()):
        for event in map(Event.FromString, records(file)):
            if event.session_log.status == SessionLog.START:
                steps = [step for step in steps if step < event.step or not has_started]
                has_started = True
            steps += [event.step for x in event.summary.value if x.tag == "step/loss"]
    assert steps == list(range(1, 13))
