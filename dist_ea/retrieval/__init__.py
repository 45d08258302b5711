"""The retrieve stage: the nearest targets of every source, in bounded memory."""

# Scores closer than this differ by rounding alone, and count as a tie.
TIE = 2e-6
