import argparse
import importlib
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
GENERATORS = {
    "crds": "devtools.generate.crds",
    "charts": "devtools.generate.chart_library",
    "reference": "devtools.generate.reference",
    "plan": "devtools.generate.plan_schema",
    "kafka": "devtools.catalogs.kafka",
    "rocketmq": "devtools.catalogs.rocketmq",
    # After the catalogs, which they are made from.
    "keys": "devtools.generate.key_tables",
    "schemas": "devtools.generate.editor_schemas",
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m devtools.generate")
    parser.add_argument("--check", action="store_true", help="write nothing; fail if a file is out of date")
    parser.add_argument("--only", action="append", choices=GENERATORS, help="run this generator alone")
    options = parser.parse_args()

    stale = []
    for name in options.only or GENERATORS:
        for relative, content in importlib.import_module(GENERATORS[name]).generated_files().items():
            path = ROOT / relative
            if path.exists() and path.read_text() == content:
                continue
            stale.append(relative)
            if not options.check:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(content)
    for relative in stale:
        print(f"{relative} is out of date; run `make generate`" if options.check else f"wrote {relative}")
    return int(options.check and bool(stale))


if __name__ == "__main__":
    sys.exit(main())
