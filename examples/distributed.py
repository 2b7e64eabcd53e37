"""Train one network on handwritten digits in several processes at once.

    mpiexec -n 2 python examples/distributed.py

That needs `pip install mpi4py mpich`. Under plain `python`, one process does all the work. The
digits come with minitorch: the UCI optical digits, by E. Alpaydin and C. Kaynak (CC BY 4.0).
"""

import argparse

import minitorch
from minitorch import distributed, metrics, nn, optim
from minitorch.cli.demo import load_digits, make_model
from minitorch.train import Trainer
from minitorch.utils.data import DataLoader


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--batch-size", type=int, default=32, help="for each process")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="cpu, or cuda for a GPU each")
    args = parser.parse_args()
    if min(args.epochs, args.batch_size) < 1:
        parser.error("--epochs and --batch-size must be at least 1")

    distributed.init_process_group()  # from here on, a Trainer shares its work with the others
    minitorch.manual_seed(args.seed)
    train, test = load_digits()
    model = make_model()
    optimizer = optim.AdamW(model.parameters(), lr=0.01)
    scheduler = optim.lr_scheduler.CosineAnnealingLR(optimizer, args.epochs)
    trainer = Trainer(
        model, nn.CrossEntropyLoss(), optimizer, scheduler, [metrics.Accuracy()], device=args.device
    )

    # Every process makes these calls. Each takes its own share of the batches.
    trainer.fit(DataLoader(train, args.batch_size, shuffle=True), epochs=args.epochs)
    scores = trainer.evaluate(DataLoader(test, args.batch_size))

    if distributed.get_rank() == 0:
        print(f"processes: {distributed.get_world_size()}, updates: {trainer.global_step}")
        print(f"test accuracy: {scores['accuracy']:.2%}")
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
