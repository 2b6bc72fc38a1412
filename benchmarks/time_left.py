"""How far a build's estimates were from the truth. Aim: within 30% from a tenth of the way on.

usage: time_left.py LOG

LOG is what a cold `build:R` printed, away from a terminal, with each line's time in front:

    winwheels build:libtorch 2>&1 | while read -r line; do echo "$(date +%s) $line"; done > LOG

The truth is the time to the end of the compile stage, installing included. Estimates of the last
minute are left out.
"""

import re
import sys
from pathlib import Path

LINE = re.compile(r"(?m)^(\d+) +\d+ of \d+, about (?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s)? left")
END = re.compile(r"(?m)^(\d+) compile [\d,]+ steps in ")

log = Path(sys.argv[1]).read_text()
estimates = {}
for line in LINE.finditer(log):
    when, hours, minutes, seconds = (int(number or 0) for number in line.groups())
    estimates[when] = 3600 * hours + 60 * minutes + seconds
start, end = min(estimates), int(END.findall(log)[-1])
judged = [when for when in estimates if start + (end - start) / 10 <= when <= end - 60]
ratios = [estimates[when] / (end - when) for when in judged]
within = sum(0.7 <= ratio <= 1.3 for ratio in ratios)
print(f"{within} of {len(ratios)} are within 30%; from {min(ratios):.2f} to {max(ratios):.2f}")
