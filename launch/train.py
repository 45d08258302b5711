"""`dist-ea align` with RoadEA as the default model, for a launcher such as:

torchrun --nproc_per_node 4 launch/train.py SOURCE TARGET --seeds FILE --out DIR
"""

import sys

from dist_ea.cli import main

if __name__ == "__main__":
    main(["align", *sys.argv[1:]], defaults={"model": "roadea"})
