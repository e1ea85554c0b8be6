import argparse
import sys
from collections import Counter

from faults import campaign

parser = argparse.ArgumentParser(prog="faults")
parser.add_argument("seeds", nargs="*", type=int, default=range(1, 133), help="1 to 132 by default; races from 121")
outcomes = campaign.run(parser.parse_args().seeds)

counts = Counter((case.kind, outcome.partition(":")[0]) for case, outcome in outcomes.items())
for (fault, outcome), count in sorted(counts.items()):
    print(f"{fault:<17} {outcome:<16} {count:3}")
sys.exit(any(outcome == "BROKEN" for _, outcome in counts))
