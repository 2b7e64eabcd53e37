"""The first release pickled this Trainer after 8 steps, with the random state. Never rewrite it."""

import pickle

import pytest

import minitorch
from tests.support.pages import ROOT
from tests.train.common import loader


def test_a_pickled_trainer_goes_on_as_it_would_have():
    kept = ROOT / "tests" / "kept" / "code1" / "trainer.pickle"
    trainer, random_state = pickle.loads(kept.read_bytes())
    minitorch.set_rng_state(random_state)
    history = trainer.fit(loader(shuffle=True), loader(), 3)
    assert history["loss"] == pytest.approx([1.192247, 0.972854, 1.008381], rel=1e-4)
