import argparse
import sys
from collections import Counter

from faults import campaign

parser = argparse.ArgumentParser(prog="faults")
parser.add_argument(
    "seeds", nargs="*", type=int, default=range(1, 121), help="1 to 120 by default, as a fault may come too late"
)
outcomes = campaign.run(parser.parse_args().seeds)

counts = Counter((case.fault.__name__, outcome.partition(":")[0]) for case, outcome in outcomes.items())
for (fault, outcome), count in sorted(counts.items()):
    print(f"{fault:<17} {outcome:<14} {count:3}")
sys.exit(any(outcome == "BROKEN" for _, outcome in counts))
