"""Download or export models, and print their paths."""

import argparse

from bench import BenchError, models


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev models", description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        type=models.model_name,
        metavar="NAME",
        help=f"default: {' '.join(models.CATALOG)}",
    )
    parser.add_argument("--ci", action="store_true", help="those that CI tests, and no others")
    args = parser.parse_args()
    try:
        for name in args.names or (models.IN_CI if args.ci else models.CATALOG):
            for file in models.CATALOG[name].companions:
                models.companion(name, file)
            print(models.fetch(name), flush=True)
    except (BenchError, OSError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
